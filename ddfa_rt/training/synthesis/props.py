"""What is drawn on a face from its (68, 2) landmarks: masks, glasses, make-up, and an infrared lamp's light."""

import cv2
import numpy as np

from ddfa_rt.base.arrays import FloatArray, UInt8Array

EYES = slice(36, 42), slice(42, 48)
SUBPIXEL_BITS = 4


def mask(image: UInt8Array, points: FloatArray, pixels_per_mm: float, random: np.random.Generator) -> UInt8Array:
    """A pleated mask over the nose and mouth, with straps to the ears."""
    top, side = random.choice([28, 29, 29, 33]), int(random.integers(2, 5))
    covered = points[[top, 30 if top < 33 else 33, *range(side, 17 - side), 51, 57]]
    covered = covered + (covered - covered.mean(0)) * random.uniform(0.02, 0.14)
    cover = np.zeros_like(image)
    cv2.fillConvexPoly(cover, cv2.convexHull(_fixed(covered)), (255,), cv2.LINE_AA, SUBPIXEL_BITS)
    for corner, ear in ((side, 0), (16 - side, 16)):
        cv2.polylines(cover, [_fixed(points[[corner, ear]])], False, (255,), 1, cv2.LINE_AA, SUBPIXEL_BITS)
    rows = np.arange(len(image), dtype=np.float32)[:, None] / pixels_per_mm
    pleats = 1 + random.uniform(0, 0.15) * np.sin(rows / random.uniform(1.5, 4))
    folds = cv2.resize(random.normal(1, 0.12, (7, 7)).astype(np.float32), image.shape[::-1])
    return _blend(random.uniform(15, 240) * pleats * folds, image, cover / np.float32(255))


def glasses(image: UInt8Array, points: FloatArray, pixels_per_mm: float, random: np.random.Generator) -> UInt8Array:
    """Rims of any weight around lenses that may be tinted or glare."""
    centres = np.array([points[eye].mean(0) for eye in EYES]) + random.normal([0, 3], [1, 3]) * pixels_per_mm
    half = np.array([np.ptp(centres[:, 0]) * random.uniform(0.36, 0.46), random.uniform(11, 22) * pixels_per_mm])
    angles, squareness = np.linspace(0, 2 * np.pi, 24), random.uniform(0.4, 1)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    lenses = [_fixed(centre + half * np.sign(circle) * np.abs(circle) ** squareness) for centre in centres]
    bridge = _fixed(centres + half * [[1, -0.3], [-1, -0.3]])
    glass, rims = np.zeros_like(image), np.zeros_like(image)
    cv2.fillPoly(glass, lenses, (255,), cv2.LINE_AA, SUBPIXEL_BITS)
    width = max(round(random.uniform(0.5, 5) * pixels_per_mm), 1)
    cv2.polylines(rims, [*lenses, bridge], False, (255,), width, cv2.LINE_AA, SUBPIXEL_BITS)
    glare = cv2.resize(random.uniform(0, 255, (14, 14)).astype(np.float32), image.shape[::-1])
    image = _blend(glare * random.random(), image, glass * np.float32(random.uniform(0, 0.45) / 255))
    return _blend(255 * random.random() ** 3, image, cv2.blur(rims, (2, 2)) / np.float32(255))


def glare(image: UInt8Array, points: FloatArray, pixels_per_mm: float, random: np.random.Generator) -> UInt8Array:
    """A screen or a window, mirrored in both lenses."""
    light, shift = np.zeros_like(image), random.normal(0, 6, 2)
    half, level = random.uniform(2, [13, 9]) * pixels_per_mm, random.uniform(15, 110)
    for eye in EYES:
        centre = points[eye].mean(0) + (shift + random.normal(0, [4, 1])) * pixels_per_mm
        first, last = np.round([centre - half, centre + half]).astype(int).tolist()
        cv2.rectangle(light, first, last, (level * random.uniform(0.5, 1),), -1)
    return np.asarray(cv2.add(image, cv2.blur(light, (int(random.integers(2, 6)),) * 2)), np.uint8)


def eye_shadow(image: UInt8Array, points: FloatArray, pixels_per_mm: float, random: np.random.Generator) -> UInt8Array:
    """Make-up, deep sockets or heavy lashes, any of which can make a shut eye look open."""
    paint, width = np.zeros(image.shape, np.float32), max(round(random.uniform(1, 11) * pixels_per_mm), 1)
    lids = _fixed(points[[range(36, 40), range(42, 46)]] - [0, width / 2 - 0.5])
    cv2.polylines(paint, list(lids), False, (-random.uniform(0.2, 1.3),), width, shift=SUBPIXEL_BITS)
    return np.asarray(image * np.exp(cv2.blur(paint, (3, 3) if width < 4 else (5, 5))), np.uint8)


def lashes(image: UInt8Array, points: FloatArray, pixels_per_mm: float, random: np.random.Generator) -> UInt8Array:
    """Crisp lashes, which small photos lack. They rise from an open lid, and hang from a shut one."""
    paint, length = np.zeros_like(image), random.uniform(1.5, 7) * pixels_per_mm
    count, places = int(random.integers(8, 26)), np.arange(4) / 3
    for eye in (points[EYES[0]], points[EYES[1]]):
        shut = np.linalg.norm(eye[1:3] - eye[[5, 4]], axis=1).mean() < 2 * pixels_per_mm
        shares = np.sort(random.random(count))
        roots = np.polyval(np.polyfit(places, eye[:4], 2), shares[:, None])
        reach = (
            length * random.uniform(0.5, 1, (count, 1)) * np.column_stack([shares - 0.5, np.full(count, shut - 0.4)])
        )
        strokes = [_fixed(roots), *_fixed(np.stack([roots, roots + 1.6 * reach], 1))]
        cv2.polylines(paint, strokes, False, (255,), 1, cv2.LINE_AA, SUBPIXEL_BITS)
    return _blend(0, image, paint * np.float32(random.uniform(0.2, 0.8) / 255))


def infrared(image: UInt8Array, points: FloatArray, pixels_per_mm: float, random: np.random.Generator) -> UInt8Array:
    """A lamp beside the lens: pale flat skin, a dark room, and pupils that shine."""
    x, y = (np.arange(size, dtype=np.float32) - points[30, axis] for axis, size in enumerate(image.shape[::-1]))
    reach = random.uniform(80, 150) * pixels_per_mm
    lit = 255 * (image / np.float32(255)) ** random.uniform(0.4, 0.8) / (1 + (np.hypot(x, y[:, None]) / reach) ** 4)
    out = np.asarray(cv2.convertScaleAbs(cv2.blur(lit, (2, 2))), np.uint8)
    for eye in EYES if random.random() < 0.6 else ():
        if np.ptp(points[eye, 1]) > 6 * pixels_per_mm:
            radius = round(2**SUBPIXEL_BITS * random.uniform(0.8, 2.2) * pixels_per_mm)
            cv2.circle(out, _fixed(points[eye].mean(0)).tolist(), radius, (240,), -1, cv2.LINE_AA, SUBPIXEL_BITS)
    return out


def _fixed(points: FloatArray) -> np.ndarray:
    return np.round(points * 2**SUBPIXEL_BITS).astype(np.int32)


def _blend(over: FloatArray | float, image: UInt8Array, weight: np.ndarray) -> UInt8Array:
    return np.asarray(np.clip(image + weight * (over - image.astype(np.float32)), 0, 255), np.uint8)
