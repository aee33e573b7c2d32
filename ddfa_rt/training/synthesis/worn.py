"""Masks, glasses and beards, which follow the head's turn."""

from dataclasses import dataclass

import cv2
import numpy as np

from ddfa_rt.base import rasteriser
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.training.synthesis.sprites import Covered, blend, filled, noise, rounded_box, stroke

# Some landmarks of a usual face, in mm from between the eyes: right, down and away from the camera.
_USUAL = {
    17: (-56, -14, 12), 21: (-12, -18, -14), 22: (12, -18, -14), 26: (56, -14, 12),
    36: (-45, 0, 6), 39: (-17, 1, -1), 42: (17, 1, -1), 45: (45, 0, 6),
    27: (0, -2, -15), 30: (0, 31, -33), 31: (-13, 44, -15), 33: (0, 47, -22), 35: (13, 44, -15),
    48: (-26, 68, -7), 51: (0, 60, -23), 54: (26, 68, -7),
}  # fmt: skip
_USUAL_NUMBERS = list(_USUAL)
_FIT = np.linalg.pinv(np.column_stack([list(_USUAL.values()), np.ones(len(_USUAL))]))
CLOTH_SIDE = 112
_COLUMNS, _ROWS = np.linspace(-1, 1, 13), np.linspace(0, 1, 7)
_CELLS = np.arange(len(_ROWS) * len(_COLUMNS)).reshape(len(_ROWS), -1)[:-1, :-1].reshape(-1, 1, 1)
_CELL_CORNERS = np.array([[0, len(_COLUMNS), 1], [1, len(_COLUMNS), len(_COLUMNS) + 1]])
_TRIANGLES = (_CELLS + _CELL_CORNERS).reshape(-1, 3).astype(np.int32)
_CLOTH_PIXELS = np.stack(np.meshgrid((_COLUMNS + 1) / 2, _ROWS), -1).reshape(-1, 2) * (CLOTH_SIDE - 3) + 1


@dataclass(frozen=True)
class Head:
    landmarks: FloatArray  # (68, 2) pixels
    pixels_per_mm: float
    axes: FloatArray  # (3, 2): the pixels of a millimetre to the right, down and backwards
    origin: FloatArray  # (2,) between the eyes
    turn: float  # The sine of the yaw: positive when the nose points to the image's right.

    @classmethod
    def of(cls, landmarks: FloatArray, pixels_per_mm: float) -> "Head":
        left, sizes, right = np.linalg.svd(_FIT[:3] @ landmarks[_USUAL_NUMBERS], full_matrices=False)
        axes = left @ right * (sizes.mean() + pixels_per_mm) / 2
        return cls(landmarks, pixels_per_mm, axes, landmarks[36:48].mean(0), -float(left[2] @ right[:, 0]))

    def place(self, points_mm: np.ndarray) -> FloatArray:
        return np.asarray(points_mm @ self.axes + self.origin)

    def sides(self) -> list[int]:
        """Whose ears can be seen: -1 for the image's left, and 1 for its right."""
        return [side for side in (-1, 1) if side * self.turn < 0.2]


def cloth(random: np.random.Generator) -> UInt8Array:
    """A mask laid flat, with 128 for its own tone: pleated, moulded or sewn, plain or printed."""
    shape = CLOTH_SIDE, CLOTH_SIDE
    y, x = np.meshgrid(np.linspace(0, 1, CLOTH_SIDE), np.linspace(-1, 1, CLOTH_SIDE), indexing="ij")
    light = 1 + random.uniform(0.01, 0.06) * noise(shape, (10, 35), random) + 0.012 * noise(shape, 1.5, random)
    if random.random() < 0.55:
        pleat = (y - 0.5) * (1 + random.uniform(0, 0.7) * x * x) * random.uniform(4, 7) + random.random()
        pleat += 0.07 * noise(shape, 30, random)
        depth = random.uniform(0.1, 0.35) * (np.abs(y - 0.52) < 0.36)
        light *= 1 + depth * (0.35 - (1 - pleat % 1) ** 2.5)
    else:
        light *= 1 + random.normal(0, 0.08) * np.tanh(x * 14) + random.normal(0, 0.12) * np.exp(-((x * 45) ** 2))
        pitch, angle = random.uniform(15, 50), random.uniform(0, np.pi)
        u, v = (pitch * (x * np.cos(a) + 1.2 * y * np.sin(a)) for a in (angle, angle + np.pi / 2))
        valve = np.hypot(x - random.choice([-0.35, 0, 0.35]), 1.4 * (y - 0.5))
        prints = (
            np.sin(u) * np.sin(v) > 0.5,
            np.sin(u) > 0,
            ((np.sin(u) > 0) * 1.0 + (np.sin(v) > 0)) / 2,
            noise(shape, random.uniform(3, 12), random) > 0.4,
            (valve < 0.18) * (0.6 + 0.4 * np.sin(valve * 70)),
        )
        if random.random() < 0.55:
            light *= 1 + random.choice([-0.6, -0.3, 0.9]) * prints[random.integers(len(prints))]
    hem = (y < 0.06) | (y > 0.94) | (np.abs(x) > 0.92)
    light = np.where(hem, random.uniform(0.85, 1.2), light)
    light *= 1 + random.uniform(0, 0.2) * np.exp(-((x * 4) ** 2) - ((y - 0.22) * 5) ** 2)
    light *= 1.05 - random.uniform(0.05, 0.45) * y**2 - random.uniform(0.05, 0.3) * x**2
    return np.asarray(cv2.GaussianBlur(cv2.convertScaleAbs(128 * light), (3, 3), 0.7), np.uint8)


def mask(image: UInt8Array, head: Head, fabric: UInt8Array, white: float, random: np.random.Generator) -> Covered:
    """`fabric` is stretched from the nose, or from under it, round the chin and back to the jaw on each side."""
    points, (_, down, back) = head.landmarks, head.axes
    stand_off, height = random.uniform(2, 9), random.uniform(0.15, 0.8)
    if random.random() < 0.82:
        top, peak = points[27] + height * (points[30] - points[27]) - 2 * back, points[30] - 5 * back + 2 * down
        corner = random.uniform(0.8, 2.2)
    else:
        top, peak, corner = points[33] - 2 * back, points[51] - 7 * back, random.uniform(2, 3)
    chin = points[8] + random.uniform(0, 6) * down - stand_off * back
    middle = [top, peak, *(peak + share * (chin - peak) - stand_off * back for share in (0.25, 0.5, 0.75)), chin]
    centre = np.array([*middle, points[8] + random.uniform(6, 13) * down + 12 * back])
    jaw = points[:17, 0] + 1j * points[:17, 1]
    places, inset = corner + (6 - corner) * _ROWS**1.4, random.uniform(-0.03, 0.2) * (1 - _ROWS[:, None]) - 0.02
    grid = np.empty((len(_ROWS), len(_COLUMNS), 2))
    out = np.abs(_COLUMNS[6:, None])
    for side, half in ((-1, grid[:, 6::-1]), (1, grid[:, 6:])):
        found = np.interp(8 + side * (8 - places), np.arange(17), jaw)
        edge = np.column_stack([found.real, found.imag]) + 5 * _ROWS[:, None] * down
        edge += inset * (centre - edge)
        bulge = out * (1 - out) * (random.uniform(0, 22) * down - 38 * back)
        half[:] = centre[:, None] + out * (edge - centre)[:, None] + bulge * (1 - 0.5 * _ROWS[:, None, None])
    depth = np.tile(_COLUMNS * head.turn, len(_ROWS))
    light = np.tile(1 + random.normal(0, 0.12) * np.tanh(3 * _COLUMNS), len(_ROWS))
    values = np.column_stack([_CLOTH_PIXELS, light])
    drawn = rasteriser.render(np.column_stack([grid.reshape(-1, 2), depth]), _TRIANGLES, values, image.shape)[0]
    x, y, lit = cv2.split(drawn)
    tone = white * (random.uniform(0.65, 1.05) if random.random() < 0.6 else random.uniform(0.07, 0.6))
    over = cv2.multiply(cv2.remap(fabric, x, y, cv2.INTER_LINEAR), lit, scale=tone / 128, dtype=cv2.CV_8U)
    hidden = np.asarray(cv2.GaussianBlur(cv2.convertScaleAbs(lit, alpha=1e3), (3, 3), 0.7), np.uint8)
    behind = cv2.multiply(image, 255 - cv2.blur(hidden, (7, 7)) // int(random.integers(2, 6)), scale=1 / 255)
    strap = tone if random.random() < 0.5 else white
    for side in head.sides():
        ear, edge = points[8 + 8 * side] + 10 * back, grid[:, 6 + 6 * side]
        loops = [np.array([edge[0], ear - 5 * down]), np.array([edge[4], ear + 35 * down])]
        stroke(behind, loops, strap, random.uniform(1, 2.5) * head.pixels_per_mm)
    soft = cv2.GaussianBlur(over, (3, 3), 0.7)  # Dark off the mask, so already multiplied by its opacity.
    return np.asarray(cv2.add(cv2.multiply(behind, 255 - hidden, scale=1 / 255), soft), np.uint8), hidden


def glasses(
    image: UInt8Array, head: Head, reflection: UInt8Array, random: np.random.Generator, *, opaque: bool
) -> Covered:
    """Round, square, cat's-eye, aviator or wrap-around. `reflection` is a scene of the image's shape."""
    size = random.uniform([25, 17], [31, 26]) if opaque else random.uniform([23, 13], [29, 23])
    x, y = rounded_box(random.uniform(0, 0.6)).T
    x, y = x * (1 - random.uniform(0, 0.18) * y), y + random.uniform(-0.15, 0.25) * x * (y > 0) * y
    y = np.maximum(y, -random.uniform(0.7, 1)) - random.uniform(0, 0.12) * x
    x, y = size[0] * (x + 1) + random.uniform(4, 8), size[1] * y + random.uniform(2, 7)
    z = -random.uniform(15, 20) + random.uniform(0.002, 0.006) * x * x + 0.12 * y
    lenses = {side: head.place(np.column_stack([side * x, y, z])) for side in (-1, 1)}
    glass, frame = filled(image.shape, *lenses.values()), np.zeros_like(image)
    rim = head.pixels_per_mm * (1 if random.random() < 0.4 else random.uniform(2, 4.5))
    inner, hinge = 18, 29  # Points of the outline.
    bridge = np.array([lenses[-1][inner], head.place(np.array([0, y[inner] - 3, z[inner] - 2])), lenses[1][inner]])
    whole = opaque or random.random() < 0.75
    stroke(frame, [bridge, *(lens if whole else lens[15:] for lens in lenses.values())], 255, rim)
    if abs(head.turn) > 0.45:
        nose = filled(image.shape, head.landmarks[[27, 28, 29, 30, 33, *((31, 39) if head.turn > 0 else (35, 42))]])
        near = filled(image.shape, lenses[-1 if head.turn > 0 else 1])
        nose = np.asarray(cv2.subtract(nose, cv2.dilate(near, np.ones((5, 5), np.uint8))), np.uint8)
        glass, frame = (np.asarray(cv2.subtract(layer, nose), np.uint8) for layer in (glass, frame))
    arms = [np.array([lenses[side][hinge], head.landmarks[8 + 8 * side] - 6 * head.axes[1]]) for side in head.sides()]
    stroke(frame, arms, 255, rim * random.uniform(1, 1.8))
    frame = np.asarray(cv2.GaussianBlur(frame, (3, 3), 0.6), np.uint8)

    drop = np.array([[1, 0, random.normal(0, 2)], [0, 1, random.uniform(1, 6) * head.pixels_per_mm]])
    shadow = cv2.blur(cv2.warpAffine(glass if opaque else frame, drop, image.shape[::-1]), (5, 5))
    behind = cv2.multiply(image, cv2.convertScaleAbs(shadow, alpha=-random.uniform(0, 0.45), beta=255), scale=1 / 255)
    glare = cv2.blur(cv2.threshold(reflection, random.uniform(120, 255), 0, cv2.THRESH_TOZERO)[1], (3, 3))
    if opaque:
        mirror = random.uniform(0.3, 0.9) if random.random() < 0.2 else random.uniform(0, 0.18)
        lower = np.clip((np.arange(len(image)) - head.origin[1]) / (25 * head.pixels_per_mm) + 0.3, 0, 1)
        ramp = (random.uniform(3, 30) + 55 * random.random() ** 3 * lower).astype(np.uint8)
        lens = cv2.addWeighted(reflection, mirror, np.repeat(ramp[:, None], image.shape[1], 1), 1, 0)
        lens = cv2.addWeighted(lens, 1, behind, random.uniform(0, 0.05), 0)
    else:
        tint = random.uniform(0.5, 0.85) if random.random() < 0.25 else random.uniform(0.85, 1)
        lens = cv2.addWeighted(behind, tint, reflection, random.uniform(0, 0.15) * tint, 0)
    lens = cv2.addWeighted(lens, 1, glare, (0.6 if opaque else 0.3) * random.random() ** 2, 0)
    paint = cv2.convertScaleAbs(reflection, alpha=random.uniform(0, 0.25), beta=5 + 190 * random.random() ** 4)
    out = blend(blend(np.asarray(behind, np.uint8), lens, glass), paint, frame)
    return out, np.maximum(glass, frame) if opaque else np.zeros_like(image)


def bristles(random: np.random.Generator) -> UInt8Array:
    """Short hairs that hang down, with 128 for their own tone."""
    shape = 160, 160
    grain = noise(shape, (random.uniform(1.5, 6), 1.3), random) + 0.5 * noise(shape, 9, random)
    return np.asarray(cv2.convertScaleAbs(np.maximum(128 + random.uniform(20, 40) * grain, 0)), np.uint8)


def beard(image: UInt8Array, head: Head, hairs: UInt8Array, tone: float, random: np.random.Generator) -> UInt8Array:
    """Stubble, a moustache, a goatee or a full beard, which leaves the lips bare. `hairs` has the image's shape."""
    points, (right, down, _) = head.landmarks, head.axes
    corners = points[[48, 54]] + np.array([-7 * right, 7 * right]) + random.uniform(0, 8) * down
    parts = [np.vstack([corners[0], points[31:36] + 3 * down, corners[1], points[54:47:-1]])]
    hang = random.uniform(0, 22) * np.sin(np.linspace(0, np.pi, 17))[:, None] ** 4 * down
    jaw, style = points[:17] + hang, random.random()
    if style < 0.55:
        for side, corner in zip((slice(1, 9), slice(15, 7, -1)), corners, strict=True):
            if (side.start - 8) * head.turn < 4:
                cheek = (jaw[side][1] + corner) / 2 + random.uniform(-4, 8) * down
                parts.append(np.vstack([jaw[side], points[57] + 6 * down, corner - 6 * down, cheek]))
    if style < 0.8:
        parts.append(np.vstack([corners[0], jaw[6:11], corners[1], points[55:60] + 7 * down]))
    softness = 2 * round(random.uniform(2, 5) * head.pixels_per_mm) + 1
    region = cv2.blur(filled(image.shape, *parts), (softness, softness))
    region = cv2.subtract(region, cv2.blur(filled(image.shape, points[48:60]), (3, 3)))
    opacity = cv2.multiply(region, cv2.flip(hairs, 0), scale=random.uniform(0.35, 1.1) / 128)
    return blend(image, cv2.convertScaleAbs(hairs, alpha=tone / 128), opacity)
