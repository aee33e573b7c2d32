"""Quadratic programming within the unit box."""

import numpy as np

from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.base.jit import kernel


@kernel
def minimise_in_unit_box(curvature: FloatArray, pull: FloatArray, sweeps: int) -> FloatArray:
    """The x in 0..1 that minimises x·curvature·x / 2 - pull·x, by coordinate descent."""
    x = np.zeros_like(pull)
    slope = -pull
    for _ in range(sweeps):
        for i in range(len(x)):
            if curvature[i, i] > 0:
                step = min(max(x[i] - slope[i] / curvature[i, i], 0.0), 1.0) - x[i]
                if step != 0:
                    x[i] += step
                    for j in range(len(x)):
                        slope[j] += step * curvature[i, j]
    return x
