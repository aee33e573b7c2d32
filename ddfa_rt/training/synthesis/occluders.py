"""Put something in front of a face, and say exactly what it hides."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.training.synthesis import objects, worn
from ddfa_rt.training.synthesis.hands import Hand
from ddfa_rt.training.synthesis.settings import OccluderSettings
from ddfa_rt.training.synthesis.sprites import SPRITE_MM, Covered, Sprite
from ddfa_rt.training.synthesis.worn import Head

Item = TypeVar("Item")

USUAL = OccluderSettings()
MOUTH, CHIN, EYES, CHEEKS, BROW = [62, 66], [8], ([36, 39], [42, 45]), ([2, 31], [14, 35]), [19, 24]
BESIDE = [1], [15], [4], [12]
# The landmarks whose middle a thing is aimed at, and how often.
HAND_TARGETS = [MOUTH] * 7 + [CHIN] * 3 + [*EYES] * 2 + [*CHEEKS, BROW, *BESIDE]
HELD_TARGETS = [MOUTH] * 4 + [CHIN] * 2
ANY_TARGETS = [MOUTH, MOUTH, CHIN, *EYES, *CHEEKS, BROW, *BESIDE[:2]]


class Occluders:
    def __init__(
        self,
        hands_folder: Path | None,
        backdrop: Callable[[int, np.random.Generator], UInt8Array],
        random: np.random.Generator,
        settings: OccluderSettings = USUAL,
    ) -> None:
        """`hands_folder` holds rigged `.glb` hands; with None there are no hands. `backdrop(side, random)` gives a
        square piece of a grey scene."""
        files = sorted(hands_folder.glob("*.glb")) if hands_folder else []
        if hands_folder and not files:
            raise FileNotFoundError(f"{hands_folder} holds no .glb hands.")
        each = -(-settings.hand_sprites // max(len(files), 1))
        count = range(settings.other_sprites)
        self._backdrop = backdrop
        self._sprites = {"hand": [sprite for file in files for sprite in Hand.load(file).sprites(each, random)]}
        for paint in (objects.microphone, objects.cup, objects.phone, objects.hair, objects.outline):
            self._sprites[paint.__name__] = [paint(random) for _ in count]
        self._cloths = [worn.cloth(random) for _ in range(4) for _ in count]
        self._bristles = [worn.bristles(random) for _ in count]
        self._reflections = [cv2.GaussianBlur(backdrop(96, random), (0, 0), random.uniform(0.5, 3)) for _ in count]
        shares = {kind: share for kind, share in asdict(settings).items() if not kind.endswith("_sprites")}
        shares["hand"] *= bool(files)
        if not any(shares.values()):
            raise ValueError("No kind of occluder has a share, or only hands do and no folder of them was given.")
        self._kinds, self._bounds = list(shares), np.cumsum(list(shares.values()))

    def cover(
        self, image: UInt8Array, landmarks: FloatArray, pixels_per_mm: float, random: np.random.Generator
    ) -> Covered:
        """A new grey image of the roughly upright face with these (68, 2) landmarks, and 0..255 for what is hidden."""
        kind = self._kinds[np.searchsorted(self._bounds, random.random() * self._bounds[-1], "right")]
        head = Head.of(landmarks, pixels_per_mm)
        skin = _skin_tone(image, landmarks)
        white = min(max(skin * random.uniform(1.3, 2), 120), 235)
        if kind == "mask":
            return worn.mask(image, head, _any(self._cloths, random), white, random)
        if kind in ("sunglasses", "glasses"):
            reflection = _stretched(_any(self._reflections, random), image)
            return worn.glasses(image, head, reflection, random, opaque=kind == "sunglasses")
        if kind == "beard":
            hairs = _stretched(_any(self._bristles, random), image)
            return worn.beard(image, head, hairs, _hair_tone(skin, random), random), np.zeros_like(image)
        if kind == "hair":
            return self._hair(image, head, _hair_tone(skin, random), random)
        if kind in ("scene", "shadow"):
            return self._outline(image, head, random, shadow=kind == "shadow")
        targets = {"hand": HAND_TARGETS, "phone": ANY_TARGETS}.get(kind, HELD_TARGETS)
        tone = min(skin * random.uniform(0.85, 1.35), 245)
        return _hold(image, head, _any(self._sprites[kind], random), _any(targets, random), tone, 0.55, random)

    def _hair(self, image: UInt8Array, head: Head, tone: float, random: np.random.Generator) -> Covered:
        sprite, (_, down, back) = _any(self._sprites["hair"], random), head.axes
        # On a turned head, the sprite's long side falls over the nearer cheek.
        side = -np.sign(head.turn) if abs(head.turn) > 0.4 else _any([-1, 1], random)
        across = np.array([down[1], -down[0]]) * side * (1 - 0.3 * head.turn**2)
        linear = np.column_stack([across, down]) * SPRITE_MM * random.uniform(0.9, 1.1)
        at = head.origin + 22 * back + random.normal(0, 4, 2) * head.pixels_per_mm
        return sprite.paste(image, linear, sprite.anchors[0], at, tone)

    def _outline(self, image: UInt8Array, head: Head, random: np.random.Generator, *, shadow: bool) -> Covered:
        sprite, target = _any(self._sprites["outline"], random), _any(ANY_TARGETS, random)
        behind, inside = _hold(image, head, sprite, target, 0, np.pi, random)
        if shadow:
            light = cv2.convertScaleAbs(cv2.blur(inside, (3, 3)), alpha=-random.uniform(0.3, 0.68), beta=255)
            return np.asarray(cv2.multiply(image, light, scale=1 / 255), np.uint8), np.zeros_like(image)
        scene = self._backdrop(max(image.shape), random)[: image.shape[0], : image.shape[1]]
        return np.asarray(cv2.add(behind, cv2.multiply(scene, inside, scale=1 / 255)), np.uint8), inside


def _hold(
    image: UInt8Array,
    head: Head,
    sprite: Sprite,
    target: list[int],
    tone: float,
    lean_rad: float,
    random: np.random.Generator,
) -> Covered:
    """Hold the sprite over the target's landmarks, reaching in from below and from their side of the face."""
    at = head.landmarks[target].mean(0) + random.normal(0, 9, 2) * head.pixels_per_mm
    outwards = (at[0] - head.landmarks[30, 0]) / (70 * head.pixels_per_mm)
    angle = random.normal(-0.3 * outwards, lean_rad * (2.2 if random.random() < 0.25 else 1))
    scale = SPRITE_MM * head.pixels_per_mm * random.uniform(0.92, 1.3)
    cos, sin, mirror = scale * np.cos(angle), scale * np.sin(angle), _any([-1, 1], random)
    linear = np.array([[mirror * cos, -sin], [mirror * sin, cos]])
    return sprite.paste(image, linear, _any(sprite.anchors, random), at, tone)


def _skin_tone(image: UInt8Array, landmarks: FloatArray) -> float:
    """The median grey of the nose and cheeks."""
    x, y = ((landmarks[[28, 29, 30, 41, 40, 47, 46, 48, 54]] + landmarks[[29, 30, 29, 48, 31, 35, 54, 31, 35]]) / 2).T
    greys = image[y.astype(int).clip(0, image.shape[0] - 1), x.astype(int).clip(0, image.shape[1] - 1)]
    return float(np.sort(greys)[len(greys) // 2])


def _hair_tone(skin: float, random: np.random.Generator) -> float:
    return min(skin, 150) * (random.uniform(0.1, 0.45) if random.random() < 0.72 else random.uniform(0.45, 1.25))


def _any(choices: Sequence[Item] | np.ndarray, random: np.random.Generator) -> Item:
    return choices[int(random.integers(len(choices)))]


def _stretched(texture: np.ndarray, image: UInt8Array) -> UInt8Array:
    return np.asarray(cv2.resize(texture, image.shape[::-1]), np.uint8)
