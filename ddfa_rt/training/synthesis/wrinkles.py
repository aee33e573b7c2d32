"""The furrows that each action raises, as height fields over the resting face seen from the front."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.morphable.regions import channels

# One pixel a millimetre. In the head's frame, the eyes are at y = -38, the nose's tip at 0 and the lips' seam at 33.
TOP, HALF_WIDTH, HEIGHT = -105, 75, 185

Furrow = tuple[FloatArray, float, float]
"""(N, 2) points on the subject's left, its width in millimetres, and its depth. A negative depth is a bulge."""
Furrows = Callable[[np.random.Generator], Iterator[Furrow]]


def _line(*points: float) -> FloatArray:
    return np.array(points, float).reshape(-1, 2)


def _forehead(inner: bool) -> Furrows:
    def furrows(random: np.random.Generator) -> Iterator[Furrow]:
        for y in np.arange(random.uniform(-72, -66), random.uniform(-100, -84), -random.uniform(5, 9)):
            shape = _line(-8, 0, 0, 0, 12, 0, 28, 3) if inner else _line(2, 1, 18, -1, 36, -3, 54, 4)
            yield shape + np.array([0, y]), random.uniform(0.8, 1.4), random.uniform(0.4, 1)

    return furrows


def _frown_lines(random: np.random.Generator) -> Iterator[Furrow]:
    x = random.uniform(2, 8)
    yield _line(x + random.uniform(-1, 5), -70, x, -58, x + 1, -46), random.uniform(0.8, 1.6), 1.2
    yield _line(x + 8, -67, x + 7, -57, x + 6, -50), 3, -0.6
    yield _line(x + 13, -70, x + 18, -66, x + 26, -67), 2.5, random.uniform(0, 0.8)
    yield _line(-8, -41, 0, -43, 9, -41), 1, max(random.uniform(-0.7, 1), 0)
    yield _line(12, -44, 26, -48, 44, -45), 3, 0.5  # The lowered brow's shadow.


def _sneer_lines(random: np.random.Generator) -> Iterator[Furrow]:
    yield _line(-8, -41, 0, -43, 9, -41), 1, random.uniform(0.4, 1.2)
    for step in range(random.integers(2, 5)):
        yield _line(2, -37, 7, -32, 12, -25) + step * np.array([0.8, 5]), 0.8, random.uniform(0.5, 1.1)
    yield _line(12, -14, 19, -6, 24, 5, 27, 18), random.uniform(1.2, 2.2), 1.3
    yield _line(14, -33, 24, -26, 38, -25), 1.2, 0.7
    yield _line(21, -18, 28, -8, 33, 4), 4, -0.6


def _fold(*points: float, depth: float = 1.2) -> Furrows:
    """One fold, with the flesh bulging on its outer side."""

    def furrows(random: np.random.Generator) -> Iterator[Furrow]:
        yield _line(*points), random.uniform(0.9, 2.2), depth
        yield _line(*points) + np.array([6, -2]), 3.5, -0.4 * depth
        yield _line(*points)[1:] + np.array([random.uniform(5, 10), 2]), 1.2, max(random.uniform(-1, 0.6), 0)

    return furrows


def _crows_feet(random: np.random.Generator) -> Iterator[Furrow]:
    for slope in np.linspace(-0.4, 1, random.integers(2, 5)):
        yield _line(46, -37, 53, -37, 61, -37) + np.outer([2, 8, 17], [0, slope]), 0.7, random.uniform(0.4, 1)
    yield _line(17, -30, 30, -23, 42, -24, 51, -30), random.uniform(1, 2), 0.9
    yield _line(26, -13, 38, -13, 50, -18), 5, -0.6


def _lid_bag(random: np.random.Generator) -> Iterator[Furrow]:
    yield _line(18, -32, 30, -27, 44, -31), random.uniform(0.7, 1.2), 0.9
    yield _line(20, -34, 31, -31, 42, -33), 1.2, -0.4


def _chin_boss(random: np.random.Generator) -> Iterator[Furrow]:
    yield _line(-8, 46, 0, 45, 11, 47, 22, 55), random.uniform(1, 2), 1.1
    for pit in random.uniform([0, 54], [15, 70], (7, 2)):
        yield pit + _line(0, -1, 0, 0, 0, 1), 1, random.uniform(0.3, 1)


def _purse_lines(random: np.random.Generator) -> Iterator[Furrow]:
    for angle in random.uniform(-1.5, 1.5, 9):
        ray = np.array([21 * np.cos(angle), 10 * np.sin(angle)])
        yield np.outer([0.5, 1, 1.6], ray) + np.array([0, 32]), 0.6, random.uniform(0.2, 0.7)
    yield _line(-8, 48, 0, 48, 14, 46), 2.2, 0.9


def _pressed_lips(random: np.random.Generator) -> Iterator[Furrow]:
    yield _line(-10, 33, 8, 33, 28, 33), 0.8, 0.7
    yield _line(-8, 43, 8, 43, 23, 40), 3, -0.6
    yield _line(-8, 52, 6, 52, 22, 49), 2, random.uniform(0.2, 0.8)


FURROWS: dict[str, Furrows] = {
    "browInnerUp": _forehead(inner=True),
    "browOuterUp": _forehead(inner=False),
    "browDown": _frown_lines,
    "noseSneer": _sneer_lines,
    "cheekSquint": _crows_feet,
    "eyeSquint": _lid_bag,
    "mouthUpperUp": _fold(15, -5, 24, 3, 29, 17, 31, 31),
    "mouthSmile": _fold(17, 1, 25, 13, 30, 28, 28, 46),
    "mouthStretch": _fold(22, 10, 30, 26, 32, 42, 27, 58, depth=0.9),
    "mouthDimple": _fold(27, 26, 29, 33, 27, 40),
    "mouthFrown": _fold(22, 31, 28, 39, 29, 54),
    "mouthShrugLower": _chin_boss,
    "mouthPucker": _purse_lines,
    "mouthPress": _pressed_lips,
}


class Wrinkles:
    def __init__(self, variants: int, random: np.random.Generator) -> None:
        self._banks = [
            (channels(action), [_height_field(furrows(random), random) for _ in range(variants)])
            for action, furrows in FURROWS.items()
        ]

    def shading(self, expression: Float32Array, light: FloatArray, random: np.random.Generator) -> Float32Array:
        """(HEIGHT, 2 * HALF_WIDTH + 1) changes of log brightness, for a (3,) direction to the lamp."""
        sides = np.zeros((2, HEIGHT, 2 * HALF_WIDTH + 1), np.float32)
        for where, bank in self._banks:
            if expression[where].any():
                strength, variant = random.uniform(0.5, 1.3), random.integers(len(bank))
                for side, channel in zip(sides, (where[0], where[-1]), strict=True):
                    variant = random.integers(len(bank)) if random.random() < 0.4 else variant
                    cv2.scaleAdd(bank[variant], float(strength * expression[channel]), side, side)
        depth = sides[0] + cv2.flip(sides[1], 1)
        x, y = 0.45 * light[:2]
        return np.asarray(cv2.filter2D(depth, -1, np.array([[0, -y, 0], [-x, -0.3, x], [0, y, 0]])), np.float32)


def _height_field(furrows: Iterator[Furrow], random: np.random.Generator) -> Float32Array:
    """Each furrow is a smooth curve that wanders a little from its points, and fades out at both ends."""
    field, along = np.zeros((HEIGHT, 2 * HALF_WIDTH + 1), np.float32), np.linspace(0, 1, 40)
    shift = random.normal(0, 1.2, 2) + np.array([HALF_WIDTH, -TOP])
    for points, width, depth in furrows:
        knots = np.linspace(0, 1, len(points))
        wandering = points + shift + random.normal(0, 0.8, points.shape)
        curve = np.polyval(np.polyfit(knots, wandering, len(points) - 1), along[:, None])
        step = np.linalg.norm(np.diff(curve, axis=0), axis=1).mean()
        weights = depth * np.sin(np.pi * along) ** 0.7 * min(step / (2.5 * width), 0.06 + step / (4 * width))
        across, down = (
            np.exp(-(((np.arange(size) - curve[:, axis, None]) / width) ** 2) / 2)
            for axis, size in enumerate(field.shape[::-1])
        )
        field += (down.T * np.nan_to_num(weights)) @ across
    return field
