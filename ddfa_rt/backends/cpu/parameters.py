"""Move `p` into the crop's frame and back. Twin of `kernels/parameters.cu`.

A crop is centred on the face's pivot and turned so that the head's projected up axis points up. Its frame counts
millimetres of the face; its transform (a, b, x, y) takes (u, v) to the pixel (x + a u - b v, y + b u + a v).
"""

import math

import numpy as np

from ddfa_rt.base.arrays import Float32Array, Int64Array
from ddfa_rt.base.geometry import matrix_entries
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.layout import CONFIDENCE, FIRST_EXPRESSION, FIRST_IDENTITY, PARAMETER_COUNT

IDENTITY_LIMIT = np.float32(5)


@kernel
def project(
    frames: Int64Array,  # (faces, 8), see `crop`
    fits: Float32Array,  # (faces, FIT_SIZE)
    guide: Float32Array,  # (1 + modes, 3, anchors): the anchors' mean, leading identity modes and blendshapes, in mm
    mode_count: int,
    anchor_count: int,
    half_size: int,
    crop_mm: float,
    transforms: Float32Array,  # (faces, 4), overwritten
    states: Float32Array,  # (faces, 257), overwritten: p in the crop's frame
    anchors: Float32Array,  # (faces, 3, anchors), overwritten: pixels of the half-size crop
) -> None:
    """Choose each face's crop, and project its anchors into it."""
    for face in range(len(frames)):
        if frames[face, 0] == 0:
            continue
        p, state, points = fits[face], states[face], anchors[face]
        w, x, y, z = p[0], p[1], p[2], p[3]
        scale = w * w + x * x + y * y + z * z
        matrix = matrix_entries(w, x, y, z)
        roll = math.atan2(-matrix[1], matrix[4])
        transforms[face, 0], transforms[face, 1] = scale * math.cos(roll), scale * math.sin(roll)
        transforms[face, 2], transforms[face, 3] = p[4], p[5]

        c, s = math.cos(roll / 2) / math.sqrt(scale), math.sin(roll / 2) / math.sqrt(scale)
        if c * w + s * z < 0:
            c, s = -c, -s
        state[0], state[1], state[2], state[3] = c * w + s * z, c * x + s * y, c * y - s * x, c * z - s * w
        state[4] = state[5] = 0
        for i in range(FIRST_IDENTITY, PARAMETER_COUNT):
            state[i] = p[i]

        flat, modes = points.reshape(-1), guide.reshape(1 + mode_count, -1)
        for i in range(len(flat)):
            flat[i] = modes[0, i]
        identity_count = mode_count - (PARAMETER_COUNT - FIRST_EXPRESSION)
        for mode in range(mode_count):
            amount = p[FIRST_IDENTITY + mode if mode < identity_count else FIRST_EXPRESSION + mode - identity_count]
            if amount != 0:
                for i in range(len(flat)):
                    flat[i] += amount * modes[1 + mode, i]

        m = matrix_entries(state[0], state[1], state[2], state[3])
        zoom, centre = np.float32(half_size / crop_mm), np.float32((half_size - 1) / 2)
        for i in range(anchor_count):
            u, v, d = points[0, i] * zoom, points[1, i] * zoom, points[2, i] * zoom
            points[0, i] = m[0] * u + m[1] * v + m[2] * d + centre
            points[1, i] = m[3] * u + m[4] * v + m[5] * d + centre
            points[2, i] = m[6] * u + m[7] * v + m[8] * d


@kernel
def update(
    frames: Int64Array,  # (faces, 8)
    transforms: Float32Array,  # (faces, 4)
    states: Float32Array,  # (faces, 257)
    changes: Float32Array,  # (faces, CHANGE_SIZE): Δp in the crop's frame, its shift in crop widths; then a logit
    crop_mm: float,
    fits: Float32Array,  # (faces, FIT_SIZE); the parameters and the confidence are overwritten
) -> None:
    """Add Δp and move `p` back into the image. A fit that is no longer finite gets a confidence of 0."""
    for face in range(len(frames)):
        if frames[face, 0] == 0:
            continue
        p, state, change = fits[face], states[face], changes[face]
        a, b = transforms[face, 0], transforms[face, 1]
        roll, root = math.atan2(b, a), math.sqrt(math.hypot(a, b))
        c, s = root * math.cos(roll / 2), root * math.sin(roll / 2)
        w, x, y, z = state[0] + change[0], state[1] + change[1], state[2] + change[2], state[3] + change[3]
        p[0], p[1], p[2], p[3] = c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w
        p[4] = transforms[face, 2] + crop_mm * (a * change[4] - b * change[5])
        p[5] = transforms[face, 3] + crop_mm * (b * change[4] + a * change[5])
        for i in range(FIRST_IDENTITY, FIRST_EXPRESSION):
            p[i] = min(max(state[i] + change[i], -IDENTITY_LIMIT), IDENTITY_LIMIT)
        for i in range(FIRST_EXPRESSION, PARAMETER_COUNT):
            p[i] = min(max(state[i] + change[i], np.float32(0)), np.float32(1))
        # Not math.isfinite, which fast arithmetic folds away.
        finite = abs(p[0] + p[1] + p[2] + p[3] + p[4] + p[5] + change[CONFIDENCE]) <= 3.4e38
        p[CONFIDENCE] = 1 / (1 + math.exp(-change[CONFIDENCE])) if finite else 0
