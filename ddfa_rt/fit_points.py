"""Place one face's points in the image. numba, since numpy's overheads would be a tenth of a frame."""

import numpy as np

from ddfa_rt.architecture import SHAPE
from ddfa_rt.arrays import Float32Array
from ddfa_rt.geometry import matrix_entries
from ddfa_rt.jit import kernel

FIRST_SHAPE = SHAPE.start


@kernel
def place_points(
    parameters: Float32Array,  # (257 or more,)
    mean: Float32Array,  # (P, 3)
    basis: np.ndarray,  # (251, P * 3)
) -> tuple[Float32Array, tuple[float, float, float, float]]:
    """(P, 3) pixels, and the box around them."""
    points = mean.copy()
    flat = points.reshape(-1)
    for mode in range(len(basis)):
        amount = parameters[FIRST_SHAPE + mode]
        if amount != 0:
            for i in range(len(flat)):
                flat[i] += amount * np.float32(basis[mode, i])
    m = matrix_entries(parameters[0], parameters[1], parameters[2], parameters[3])
    x0, y0, x1, y1 = np.inf, np.inf, -np.inf, -np.inf
    for i in range(len(points)):
        u, v, d = points[i, 0], points[i, 1], points[i, 2]
        x, y = m[0] * u + m[1] * v + m[2] * d + parameters[4], m[3] * u + m[4] * v + m[5] * d + parameters[5]
        points[i, 0], points[i, 1], points[i, 2] = x, y, m[6] * u + m[7] * v + m[8] * d
        x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
    return points, (x0, y0, x1, y1)
