"""Put what the eye network of a format 2 model reads into `p`. Twin of `kernels/eyes.cu`.

Each face has two rows in the eye arrays: the subject's left eye, then the right one in a mirror.
"""

import math

import numpy as np

from ddfa_rt.backends.cpu.crop import clamp
from ddfa_rt.base.arrays import Float32Array, Int64Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.face_model import BLINKS
from ddfa_rt.morphable.layout import FIRST_EXPRESSION

READINGS = 5  # For each eye.
# The eyes' blendshapes lie together in `p`, each as a left and a right.
BLINK, DOWN, IN, OUT, UP, SQUINT, WIDE = range(FIRST_EXPRESSION + BLINKS[0], FIRST_EXPRESSION + BLINKS[0] + 14, 2)
HIDING, HIDDEN = 0.6, 0.8  # Sines of the yaw between which the nose covers the far eye, which then copies the near one.


@kernel
def update_eyes(
    frames: Int64Array,  # (faces, 8)
    readings: Float32Array,  # (2 * faces, READINGS): blink's logit, squint, wide; the look out and down, in -1..1
    fits: Float32Array,  # (faces, FIT_SIZE); the eyes' blendshapes are overwritten
) -> None:
    """The lids are each eye's own. The two eyes share one gaze, taken from whichever show."""
    zero, one = np.float32(0), np.float32(1)
    for face in range(len(frames)):
        if frames[face, 0] == 0:
            continue
        p = fits[face]
        turned = 2 * (p[1] * p[3] - p[0] * p[2]) / (p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + p[3] * p[3])
        leftwards, downwards, total = 0.0, 0.0, 1e-6
        for eye in range(2):
            own, other, side = readings[2 * face + eye], readings[2 * face + 1 - eye], 1 - 2 * eye
            hidden = clamp(np.float32((side * turned - HIDING) / (HIDDEN - HIDING)), zero, one)
            for i, first in enumerate((BLINK, SQUINT, WIDE)):
                value = own[i] + hidden * (other[i] - own[i])
                if first == BLINK:  # Stretched a little, to reach 0 and 1.
                    value = np.float32(1.1 / (1 + math.exp(-value)) - 0.05)
                p[first + eye] = clamp(value, zero, one)
            weight = (1 - hidden) * (1.05 - p[BLINK + eye])
            leftwards, downwards, total = (
                leftwards + weight * side * own[3],
                downwards + weight * own[4],
                total + weight,
            )
        for eye in range(2):
            outwards, down = np.float32((1 - 2 * eye) * leftwards / total), np.float32(downwards / total)
            p[OUT + eye], p[IN + eye] = clamp(outwards, zero, one), clamp(-outwards, zero, one)
            p[DOWN + eye], p[UP + eye] = clamp(down, zero, one), clamp(-down, zero, one)
