"""Bend the mesh through a fit's landmarks and irises, which the face model only comes near.

Twin of `kernels/bend.cu`.
"""

from typing import NamedTuple

import numpy as np

from ddfa_rt.base.arrays import Float32Array, Int32Array
from ddfa_rt.base.jit import kernel

PINS = 70  # The landmarks, then the left iris and the right.
BENDING_STEP = 1 / 100


class Bending(NamedTuple):
    pins: Int32Array  # (PINS, 3) vertices, and
    pin_weights: Float32Array  # (PINS, 3): where each lies on the mesh
    reach: np.ndarray  # (PINS, V) int8, in BENDING_STEPs: the share of a pin's move that each vertex makes


@kernel
def bend(
    targets: Float32Array,  # (faces, PINS, 3) pixels; a face whose first is NaN is left as it is
    pins: Int32Array,
    pin_weights: Float32Array,
    reach: np.ndarray,
    count: int,
    points: Float32Array,  # (faces, count, 3) pixels, updated
) -> None:
    moves = np.empty((3, count), np.float32)
    for face in range(len(targets)):
        if not abs(targets[face, 0, 0]) >= 0:
            continue
        mesh = points[face]
        moves[:] = 0
        for pin in range(PINS):
            for axis in range(3):
                miss = targets[face, pin, axis]
                for corner in range(3):
                    miss -= pin_weights[pin, corner] * mesh[pins[pin, corner], axis]
                miss *= np.float32(BENDING_STEP)
                for i in range(count):
                    moves[axis, i] += miss * np.float32(reach[pin, i])
        for i in range(count):
            for axis in range(3):
                mesh[i, axis] += moves[axis, i]
