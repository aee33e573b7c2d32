"""The parts of a face: which landmarks outline them, and which blendshapes move them."""

import numpy as np

from ddfa_rt.morphable.face_model import BLENDSHAPES

SIDES = ("Left", "Right")
EYES = np.array([range(42, 48), range(36, 42)])  # The subject's left, then right, as below.
BROWS = np.array([range(22, 27), range(17, 22)])
NOSE, MOUTH = np.arange(27, 36), np.arange(48, 68)
LIDS = np.array([[[43, 44], [47, 46]], [[37, 38], [41, 40]]])  # Each eye's upper landmarks, then those below them.
INNER_LIPS = np.array([[61, 62, 63], [67, 66, 65]])  # Likewise.


def channels(action: str) -> list[int]:
    """The number of the blendshape of that name, or else those of its left and right."""
    return [BLENDSHAPES.index(name) for name in ([action] if action in BLENDSHAPES else [action + s for s in SIDES])]


def _showing(name: str) -> np.ndarray:
    side = [number for number, word in enumerate(SIDES) if name.endswith(word)] or [0, 1]
    if name.startswith(("eye", "cheekSquint")):
        return EYES[side]
    if name.startswith("brow"):  # A fringe can hide a brow whose movement still shows around the eye.
        return np.hstack([BROWS[side], EYES[side]])
    return NOSE if name.startswith("nose") else MOUTH


# (52, 68): for each blendshape, a mean over the landmarks where it shows.
ACTION_LANDMARKS = np.array(
    [np.isin(np.arange(68), part := _showing(name)) / part.size for name in BLENDSHAPES], np.float32
)
