"""Aim close crops at points of a fitted face. Twin of `kernels/aim.cu`."""

import math

import numpy as np

from ddfa_rt.base.arrays import Float32Array, Int64Array
from ddfa_rt.base.geometry import matrix_entries
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.layout import FIRST_IDENTITY


@kernel
def aim(
    frames: Int64Array,  # (faces, 8), see `crop`
    fits: Float32Array,  # (faces, FIT_SIZE)
    centres: Float32Array,  # (1 + modes, squares, 3): on the mean face, then each leading mode's move, in mm
    mode_count: int,
    squares: int,  # 1 or 2
    square_frames: Int64Array,  # (squares * faces, 8), overwritten
    transforms: Float32Array,  # (squares * faces, 4), overwritten
) -> None:
    """Each square stands upright with the face. A second square sees the frame in a mirror."""
    for face in range(len(frames)):
        frame, p = frames[face], fits[face]
        m = matrix_entries(p[0], p[1], p[2], p[3])
        scale, roll = p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + p[3] * p[3], math.atan2(-m[1], m[4])
        for square in range(squares):
            u, v, d = centres[0, square, 0], centres[0, square, 1], centres[0, square, 2]
            for mode in range(mode_count):
                amount = p[FIRST_IDENTITY + mode]
                u += amount * centres[1 + mode, square, 0]
                v += amount * centres[1 + mode, square, 1]
                d += amount * centres[1 + mode, square, 2]
            record, transform = square_frames[squares * face + square], transforms[squares * face + square]
            for i in range(len(frame)):
                record[i] = frame[i]
            transform[0], transform[1] = scale * math.cos(roll), scale * math.sin(roll)
            transform[2], transform[3] = m[0] * u + m[1] * v + m[2] * d + p[4], m[3] * u + m[4] * v + m[5] * d + p[5]
            if square and frame[0] != 0:
                across = frame[4] + frame[6]
                record[0], record[2] = frame[0] + across * frame[2], -frame[2]
                transform[1], transform[2] = -transform[1], np.float32(across) - transform[2]
