"""Cut-outs that are painted once, and then laid over many grey images."""

from dataclasses import dataclass

import cv2
import numpy as np

from ddfa_rt.base.arrays import Float32Array, FloatArray, UInt8Array

SPRITE_MM = 1.1  # The width of a sprite's pixel.
SUBPIXEL_BITS = 4

Covered = tuple[UInt8Array, UInt8Array]  # A new image, and 0..255 for how far each of its pixels is hidden.


@dataclass(frozen=True)
class Sprite:
    layers: UInt8Array  # (H, W, 4): light that takes a tone, with 128 for the tone itself; other light; opacity; hidden
    anchors: FloatArray  # (N, 2) pixels that are worth putting over a part of a face

    @classmethod
    def of(
        cls,
        opacity: np.ndarray,  # (H, W) in 0..1
        anchors: np.ndarray,
        random: np.random.Generator,
        *,
        toned: np.ndarray | float = 0,  # multiples of the tone that it is later given
        grey: np.ndarray | float = 0,  # 0..255
        hidden: np.ndarray | None = None,  # 0..1; the opacity by default
        smear: int = 1,  # pixels of motion blur
        shadow_reach: float = 7,  # pixels
    ) -> "Sprite":
        """Adds a soft shadow, and trims the empty border."""
        shift = np.column_stack([np.eye(2), random.normal([0, 0.6], 0.7) * shadow_reach])
        softness = 3 + round(shadow_reach * random.uniform(0.4, 1.8))
        shadow = cv2.warpAffine(opacity.astype(np.float32), shift, opacity.shape[::-1])
        shadow = cv2.blur(cv2.blur(shadow, (softness, softness)), (softness, softness)) * random.uniform(0.1, 0.6)
        planes = (
            128 * toned * opacity,
            grey * opacity,
            255 * (opacity + shadow * (1 - opacity)),
            255 * (opacity if hidden is None else hidden),
        )
        layers = cv2.merge([cv2.convertScaleAbs(np.maximum(plane, 0)) for plane in planes])
        layers = cv2.GaussianBlur(layers, (3, 3), random.uniform(0.45, 0.8))
        if smear > 1:
            layers = cv2.blur(layers, (smear, 2) if random.random() < 0.6 else (2, smear))
        x, y, width, height = cv2.boundingRect(cv2.extractChannel(layers, 2))
        return cls(np.array(layers[y : y + height, x : x + width], np.uint8), anchors - [x, y])

    def paste(self, image: UInt8Array, linear: FloatArray, anchor: FloatArray, at: FloatArray, tone: float) -> Covered:
        """Map the sprite by the (2, 2) `linear`, so that its pixel `anchor` falls on the image's pixel `at`."""
        warped = cv2.warpAffine(self.layers, np.column_stack([linear, at - linear @ anchor]), image.shape[::-1])
        toned, grey, opacity, hidden = cv2.split(warped)
        behind = cv2.add(cv2.multiply(image, cv2.bitwise_not(opacity), scale=1 / 255), grey)
        return np.asarray(cv2.addWeighted(behind, 1, toned, tone / 128, 0), np.uint8), np.asarray(hidden, np.uint8)


def noise(shape: tuple[int, ...], cell: float | tuple[float, float], random: np.random.Generator) -> Float32Array:
    """Smooth noise of about unit spread, whose blotches are `cell` pixels (or rows and columns) across."""
    cells = (np.array(shape) / cell).astype(int) + 2
    coarse = random.standard_normal(cells, np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def fixed(points: np.ndarray) -> np.ndarray:
    """Pixels as OpenCV's drawing takes them, with `shift=SUBPIXEL_BITS`."""
    return np.rint(points * 2**SUBPIXEL_BITS).astype(np.int32)


def filled(shape: tuple[int, ...], *outlines: np.ndarray) -> UInt8Array:
    """255 inside any of the (N, 2) outlines."""
    out = np.zeros(shape, np.uint8)
    for outline in outlines:
        cv2.fillPoly(out, [fixed(outline)], (255,), cv2.LINE_AA, SUBPIXEL_BITS)
    return out


def stroke(image: np.ndarray, lines: list[np.ndarray], grey: float, width: float) -> None:
    thickness = max(round(width), 1)
    cv2.polylines(image, [fixed(line) for line in lines], False, (float(grey),), thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def rounded_box(squareness: float, count: int = 32) -> FloatArray:
    """A closed (count, 2) outline within ±1: a circle at a squareness of 0, and a square at 1."""
    angles = np.linspace(0, 2 * np.pi, count)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    power = 2 / max(1 - squareness, 0.05)
    return np.asarray(circle / (np.abs(circle) ** power).sum(1, keepdims=True) ** (1 / power))


def blend(image: UInt8Array, over: np.ndarray, opacity: np.ndarray) -> UInt8Array:
    """All three are uint8."""
    behind = cv2.multiply(image, cv2.bitwise_not(opacity), scale=1 / 255)
    return np.asarray(cv2.add(behind, cv2.multiply(over, opacity, scale=1 / 255)), np.uint8)
