"""A face as the numbers in a row of OpenFace's table, with its names, units and signs."""

import math
from collections.abc import Callable

import numpy as np

from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.face import Face
from ddfa_rt.morphable.action_units import ACTION_UNITS, ALL_UNITS, PRESENT, intensities
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.outputs.calibration import Head
from ddfa_rt.outputs.eye_landmarks import eye_landmarks
from ddfa_rt.outputs.parts import PARTS, part_visibility

# Each group of columns after the first five, with its number of decimals. New ones go last.
GROUPS = (
    ([*(f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"), "gaze_angle_x", "gaze_angle_y"], 4),
    ([f"pose_T{axis}" for axis in "xyz"], 1),
    ([f"pose_R{axis}" for axis in "xyz"], 4),
    ([f"{axis}_{number}" for axis in "xy" for number in range(68)], 2),
    ([f"{axis}_{number}" for axis in "XYZ" for number in range(68)], 1),
    (list(BLENDSHAPES), 3),
    ([f"{unit}_r" for unit in ACTION_UNITS], 2),
    ([f"{unit}_c" for unit in sorted(ALL_UNITS)], 0),
    ([f"eye_lmk_{axis}_{number}" for axis in "xy" for number in range(56)], 2),
    ([f"eye_lmk_{axis}_{number}" for axis in "XYZ" for number in range(56)], 1),
    ([f"{part}_visibility" for part in PARTS], 2),
    (["person"], 0),
)
MEASURES = [name for names, _ in GROUPS for name in names]
DECIMALS = np.array([decimals for names, decimals in GROUPS for _ in names], np.uint8)
_BY_NUMBER = np.argsort(ALL_UNITS)
_MEAN_OF_68 = np.full(68, 1 / 68)


def measures(face: Face, adjusted: Callable[[Head], Head]) -> FloatArray:
    """The values of `MEASURES`. The pose and the expression go through `adjusted` first."""
    pose, gaze = face.pose, face.gaze[::-1]  # OpenFace's eye 0 is the one on the image's left.
    in_camera = face.landmarks_mm @ pose.rotation.T + pose.position_mm
    # OpenFace's position is that of its shape model's origin, which is the middle of the landmarks.
    head = adjusted(Head(pose.rotation, _MEAN_OF_68 @ in_camera, face.parameters[EXPRESSION]))
    x, y, z = (gaze[0] + gaze[1]).tolist()
    (r00, r01, r02), (_, _, r12), (_, _, r22) = head.rotation.tolist()
    angles = math.atan2(-r12, r22), math.asin(min(max(r02, -1), 1)), math.atan2(-r01, r00)  # R = Rx Ry Rz
    units = intensities(head.blendshapes).round(2)  # So that presence agrees with the intensity as it is written.
    parts = (
        gaze,
        (math.atan2(x, -z), math.atan2(y, -z)),
        head.position_mm,
        angles,
        face.landmarks_2d.T,
        in_camera.T,
        head.blendshapes,
        units[: len(ACTION_UNITS)],
        units[_BY_NUMBER] >= PRESENT,
        eye_landmarks(face, in_camera),
        part_visibility(face),
        face.person,
    )
    return np.concatenate(parts, axis=None)
