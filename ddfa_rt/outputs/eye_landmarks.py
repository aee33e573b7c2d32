"""OpenFace's 56 eye landmarks, from the lids and irises.

Each eye has 28, and the one on the image's left comes first. 0 to 7 ring the iris and 8 to 19 the lids, both clockwise
from the left. 20 to 27 ring the pupil, anticlockwise from its lower left.
"""

import numpy as np

from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.base.jit import kernel
from ddfa_rt.face import Face

PUPIL = 0.4  # Of the iris's radius. The pupil is not seen, so only its centre means anything.
FIRST_LID_LANDMARK = 36

_ANGLES = np.radians(np.concatenate([180 + 45 * np.arange(8), 135 - 45 * np.arange(8)]))
_RINGS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) * np.repeat([1, PUPIL], 8)[:, None]
# Each lid is a cubic through its four landmarks, corners included, with a new point between each two.
_ONE_LID = np.vander(np.arange(6) / 2, 4) @ np.linalg.inv(np.vander(np.arange(4), 4))
_LIDS = np.zeros((12, 6))
_LIDS[:6, :4], _LIDS[6:, [3, 4, 5, 0]] = _ONE_LID, _ONE_LID


def eye_landmarks(face: Face, in_camera: FloatArray) -> FloatArray:
    """(5, 56): x and y in pixels, then X, Y and Z in the frame of `in_camera`, the (68, 3) landmarks in millimetres."""
    return _place(face.landmarks_2d, in_camera, face.irises, face.pose.rotation, float(face.camera.fx or 0))


@kernel
def _place(
    pixels: Float32Array, in_camera: FloatArray, irises: Float32Array, rotation: FloatArray, focal: float
) -> FloatArray:
    points = np.zeros((5, 56))
    for eye in range(2):
        first, centre = 28 * eye, np.zeros(5)
        for axis in range(5):
            for k in range(6):
                landmark = FIRST_LID_LANDMARK + 6 * eye + k
                value = pixels[landmark, axis] if axis < 2 else in_camera[landmark, axis - 2]
                centre[axis] += value / 6
                for i in range(12):
                    points[axis, first + 8 + i] += _LIDS[i, k] * value
        iris, mm_a_pixel = irises[1 - eye], centre[4] / focal  # The iris is as far away as the lids.
        for i in range(16):
            number = first + i + 12 * (i // 8)
            for axis in range(3):
                offset = iris[2] * (rotation[axis, 0] * _RINGS[i, 0] + rotation[axis, 1] * _RINGS[i, 1])
                if axis < 2:
                    points[axis, number] = iris[axis] + offset
                    offset += iris[axis] - centre[axis]
                points[2 + axis, number] = centre[2 + axis] + offset * mm_a_pixel
    return points
