"""Video with known motion, and hard light, composed from portraits."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ddfa_rt.base.arrays import FloatArray, UInt8Array

GAMMA = 2.2


def noisy(image: np.ndarray, deviation: float, random: np.random.Generator) -> UInt8Array:
    return np.asarray(
        np.clip(image + deviation * random.standard_normal(image.shape, np.float32) + 0.5, 0, 255), np.uint8
    )


def shifted(image: UInt8Array, shift: Sequence[float] | FloatArray, size: tuple[int, int] = (640, 480)) -> np.ndarray:
    """The image in the middle of a frame, moved by a shift in pixels."""
    move = np.column_stack([np.eye(2), np.add(shift, (np.array(size) - image.shape[1::-1]) / 2)])
    return cv2.warpAffine(image, move, size, borderMode=cv2.BORDER_REPLICATE)


def pan(image: UInt8Array, frames: int) -> Iterator[UInt8Array]:
    return (shifted(image, (1.3 * index, 0)) for index in range(frames))


def crowd(portraits: Sequence[UInt8Array], centres: FloatArray, size: tuple[int, int]) -> UInt8Array:
    """Portraits pasted at (N, 2) centres, later ones in front. One whose centre is NaN is left out."""
    frame = np.full((size[1], size[0], 3), 150, np.uint8)
    for portrait, centre in zip(portraits, centres, strict=True):
        if np.isfinite(centre).all():
            move = np.column_stack([np.eye(2), centre - np.array(portrait.shape[1::-1]) / 2])
            cv2.warpAffine(portrait, move, size, frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frame


def wandering(count: int, frames: int, spacing: float) -> Iterator[FloatArray]:
    """(count, 2) centres for each frame: each circles its own cell of a grid with two rows."""
    cells = spacing * (0.5 + np.array([divmod(number, 2) for number in range(count)]))
    for index in range(frames):
        phase = index / 9 + np.arange(count)
        yield cells + 0.1 * spacing * np.column_stack([np.sin(phase), np.cos(1.3 * phase)])


def backlit(portrait: UInt8Array, stops: float, glare: float = 0.01) -> UInt8Array:
    """A person before a plain wall, under-exposed by some stops, with the wall white and a share of it as glare."""
    height, width = portrait.shape[:2]
    wall = np.zeros((height + 2, width + 2), np.uint8)
    smooth = cv2.GaussianBlur(portrait, (3, 3), 0)
    for corner in ((0, 0), (width - 1, 0)):
        cv2.floodFill(smooth, wall, corner, (0,), (2, 2, 2), (2, 2, 2), 4 | cv2.FLOODFILL_MASK_ONLY)
    share = cv2.GaussianBlur(cv2.dilate(wall[1:-1, 1:-1], np.ones((3, 3))).astype(np.float32), (3, 3), 0)[..., None]
    person = ((portrait / 255) ** GAMMA / 2**stops + glare) ** (1 / GAMMA)
    return np.asarray(255 * np.minimum(share + (1 - share) * person, 1) + 0.5, np.uint8)


def with_hand(image: UInt8Array, box: Sequence[float], side: str) -> UInt8Array:
    """A flat, skin-coloured shape over half of the face in the box."""
    x0, y0, x1, y1 = box
    width, height = x1 - x0, y1 - y0
    across, down = {"left": (0.15, 0.55), "right": (0.85, 0.55), "lower": (0.5, 0.88)}[side]
    axes = (1.1 * width, 0.72 * height) if side == "lower" else (0.7 * width, 1.25 * height)
    skin = 0.9 * np.median(
        image[int(y0 + height / 3) : int(y1 - height / 3), int(x0 + width / 4) : int(x1 - width / 4)], axis=(0, 1)
    )
    return np.asarray(
        cv2.ellipse(image.copy(), ((x0 + across * width, y0 + down * height), axes, 0), skin.tolist(), -1), np.uint8
    )
