"""Place the face model's points in the image. Twin of `kernels/points.cu`."""

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.base.geometry import matrix_entries
from ddfa_rt.base.jit import inlined, kernel
from ddfa_rt.morphable.bending import PINS
from ddfa_rt.morphable.layout import FIRST_IDENTITY, FIRST_IRISES, FIRST_LANDMARKS, SHAPE

MODES = SHAPE.stop - SHAPE.start


@kernel
def place(
    parameters: Float32Array,  # (faces, 257)
    mean: Float32Array,  # (count, 3)
    modes: np.ndarray,  # (251, count * 3) int8, in steps
    steps: Float32Array,  # (251,) mm
    count: int,
    points: Float32Array,  # (faces, count, 3), overwritten: pixels
) -> None:
    for face in range(len(parameters)):
        p, flat, resting = parameters[face], points[face].reshape(-1), mean.reshape(-1)
        for i in range(len(flat)):
            flat[i] = resting[i]
        for mode in range(MODES):
            amount = p[FIRST_IDENTITY + mode] * steps[mode]
            if amount != 0:
                for i in range(len(flat)):
                    flat[i] += amount * np.float32(modes[mode, i])
        m, out = matrix_entries(p[0], p[1], p[2], p[3]), points[face]
        for i in range(count):
            _project(p, m, out[i, 0], out[i, 1], out[i, 2], out, i)


@kernel
def place_one(
    parameters: Float32Array, mean: Float32Array, modes: np.ndarray, steps: Float32Array
) -> tuple[Float32Array, tuple[float, float, float, float]]:
    """One face's (count, 3) pixels, and the box around them. numpy's overheads would be a tenth of a frame."""
    points = np.empty((1, len(mean), 3), np.float32)
    place(parameters.reshape(1, -1), mean, modes, steps, len(mean), points)
    return points[0], _box(points[0])


@kernel
def place_landmarks(fit: Float32Array) -> tuple[Float32Array, tuple[float, float, float, float]]:
    """`place_one` for the landmarks that a fit holds itself. Its irises' centres follow them, as two more rows."""
    points, m = np.empty((PINS, 3), np.float32), matrix_entries(fit[0], fit[1], fit[2], fit[3])
    for i in range(PINS):
        at = FIRST_LANDMARKS + 3 * i if i < 68 else FIRST_IRISES + 4 * (i - 68)
        _project(fit, m, fit[at], fit[at + 1], fit[at + 2], points, i)
    return points, _box(points[:68])


@inlined
def _project(p: Float32Array, m: tuple[float, ...], u: float, v: float, d: float, out: Float32Array, i: int) -> None:
    out[i, 0], out[i, 1] = m[0] * u + m[1] * v + m[2] * d + p[4], m[3] * u + m[4] * v + m[5] * d + p[5]
    out[i, 2] = m[6] * u + m[7] * v + m[8] * d


@kernel
def _box(points: Float32Array) -> tuple[float, float, float, float]:
    x0, y0, x1, y1 = np.inf, np.inf, -np.inf, -np.inf
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
    return x0, y0, x1, y1
