"""The one place where a track's fit is smoothed: a low-pass filter that opens as soon as the face really moves."""

import math

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.layout import (
    CONFIDENCE,
    FIRST_COVER,
    FIRST_EXPRESSION,
    FIRST_IDENTITY,
    FIRST_LANDMARKS,
    PARAMETER_COUNT,
)

POSE_SETTLES_S, EXPRESSION_SETTLES_S, IDENTITY_SETTLES_S = 0.3, 0.15, 1.5
# How far the raw fit strays from a still face. Anything well beyond is movement, and passes at once.
SHIFT_NOISE_MM, TURN_NOISE_MM, EXPRESSION_NOISE = 0.28, 0.65, 0.04
# Where each feature starts in a fit: the jaw, the brows, the nose, the lids, the lips and the irises.
POINT_GROUPS = (*(FIRST_LANDMARKS + 3 * first for first in (0, 17, 27, 36, 48, 68)), FIRST_COVER)
POINT_NOISES_MM, POINTS_SETTLE_S, COVER_NOISE = (0.9, 0.6, 0.6, 0.4, 0.5, 0.45), 0.3, 0.25
LEVER_MM = 65  # The typical distance of a landmark from the pivot.


@kernel
def passing_share(gap: float, noise: float, settles_s: float, elapsed_s: float) -> float:
    """How much of a gap to close now."""
    return elapsed_s / (elapsed_s + settles_s / (1 + (gap / noise) ** 4))


@kernel
def smooth(smoothed: Float32Array, raw: Float32Array, elapsed_s: float, age_s: float, strength: float) -> None:
    """Move a smoothed fit towards the raw one. `age_s` counts from the track's start."""
    scale, agreement = 0.0, 0.0
    for i in range(4):
        scale += raw[i] * raw[i]
        agreement += raw[i] * smoothed[i]
    sign = 1 if agreement >= 0 else -1
    turn = 0.0
    for i in range(4):
        turn += (sign * raw[i] - smoothed[i]) ** 2
    turn = 2 * LEVER_MM * math.sqrt(turn / scale)
    shift = math.hypot(raw[4] - smoothed[4], raw[5] - smoothed[5]) / scale
    width = np.sqrt(strength)

    share = passing_share(turn, TURN_NOISE_MM * width, POSE_SETTLES_S * strength, elapsed_s)
    for i in range(4):
        smoothed[i] += share * (sign * raw[i] - smoothed[i])
    share = passing_share(shift, SHIFT_NOISE_MM * width, POSE_SETTLES_S * strength, elapsed_s)
    for i in range(4, FIRST_IDENTITY):
        smoothed[i] += share * (raw[i] - smoothed[i])
    share = elapsed_s / (elapsed_s + min(age_s, IDENTITY_SETTLES_S * strength))  # At first, the plain mean.
    for i in range(FIRST_IDENTITY, FIRST_EXPRESSION):
        smoothed[i] += share * (raw[i] - smoothed[i])
    for i in range(FIRST_EXPRESSION, PARAMETER_COUNT):
        gap = raw[i] - smoothed[i]
        smoothed[i] += gap * passing_share(gap, EXPRESSION_NOISE * width, EXPRESSION_SETTLES_S * strength, elapsed_s)
        if smoothed[i] < 1e-4:  # Else it decays into denormal numbers, which are slow.
            smoothed[i] = 0
    smoothed[CONFIDENCE] = raw[CONFIDENCE]
    for group in range(len(POINT_GROUPS) - 1):  # A feature is smoothed as a whole, so that it keeps its shape.
        first, end, squares = POINT_GROUPS[group], POINT_GROUPS[group + 1], 0.0
        for i in range(first, end):
            squares += (raw[i] - smoothed[i]) ** 2
        gap = math.sqrt(3 * squares / (end - first))
        share = passing_share(gap, POINT_NOISES_MM[group] * width, POINTS_SETTLE_S * strength, elapsed_s)
        for i in range(first, end):
            smoothed[i] += share * (raw[i] - smoothed[i])
    for i in range(FIRST_COVER, len(raw)):
        gap = raw[i] - smoothed[i]
        smoothed[i] += gap * passing_share(gap, COVER_NOISE * width, EXPRESSION_SETTLES_S * strength, elapsed_s)
