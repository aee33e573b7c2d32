"""How well the eyes and the mouth can be seen."""

import numpy as np

from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.face import Face
from ddfa_rt.morphable.regions import EYES, MOUTH

PARTS = {"left_eye": EYES[0], "right_eye": EYES[1], "mouth": MOUTH}
_MEANS = np.array([np.isin(np.arange(68), part) / len(part) for part in PARTS.values()])


def part_visibility(face: Face) -> FloatArray:
    """(3,) the mean of `Face.visibility` over each of `PARTS`."""
    return np.asarray((_MEANS @ face.visibility).round(2))  # As the table has it, so that its events agree with it.
