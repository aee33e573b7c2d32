"""Blendshapes as FACS action units, under OpenFace's names and on its scale of 0 to 5.

The weights follow from what FACS says each unit is. None is fitted to labelled faces.
"""

from itertools import accumulate

import numpy as np

from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.morphable.face_model import BLENDSHAPES

STRONGEST, PRESENT = 5.0, 1.0
_Sum = dict[str, float]  # Weights of blendshapes. The name "" stands for a constant.


def _either(action: str) -> list[_Sum]:
    """FACS scores an uneven action by its stronger side."""
    return [{f"{action}Left": 1}, {f"{action}Right": 1}]


def _both(action: str, weight: float) -> _Sum:
    return {f"{action}Left": weight / 2, f"{action}Right": weight / 2}


# A unit's strength, in 0..1, is the largest of its sums.
_SUMS: dict[str, list[_Sum]] = {
    "AU01": [{"browInnerUp": 1}],  # Inner brow raiser
    "AU02": _either("browOuterUp"),  # Outer brow raiser
    "AU04": _either("browDown"),  # Brow lowerer
    "AU05": _either("eyeWide"),  # Upper lid raiser
    "AU06": _either("cheekSquint"),  # Cheek raiser
    "AU07": _either("eyeSquint"),  # Lid tightener
    "AU09": _either("noseSneer"),  # Nose wrinkler
    "AU10": _either("mouthUpperUp"),  # Upper lip raiser
    "AU12": _either("mouthSmile"),  # Lip corner puller
    "AU14": _either("mouthDimple"),  # Dimpler
    "AU15": _either("mouthFrown"),  # Lip corner depressor
    "AU17": [{"mouthShrugLower": 1}],  # Chin raiser
    "AU20": _either("mouthStretch"),  # Lip stretcher
    # Lip tightener. ARKit has no shape for it; pressing the lips and rolling them in narrow them likewise.
    "AU23": [_both("mouthPress", 1), {"mouthRollLower": 0.5, "mouthRollUpper": 0.5}],
    # Lips part, by the jaw or by their own muscles. It is at its strongest long before the jaw is wide open.
    "AU25": [
        {
            "jawOpen": 2,
            "mouthClose": -2,
            "mouthFunnel": 0.6,
            **_both("mouthUpperUp", 0.7),
            **_both("mouthLowerDown", 0.7),
        }
    ],
    "AU26": [{"jawOpen": 1.5}],  # Jaw drop. The last third of the jaw's travel is AU27, which OpenFace lacks.
    # Blink. Lids that are merely lowered are none, so it becomes present where they are half shut.
    "AU45": [_both("eyeBlink", 0.4), {**_both("eyeBlink", 1.6), "": -0.6}],
    "AU28": [{"mouthRollLower": 0.25, "mouthRollUpper": 0.25}],  # Lip suck, of which OpenFace gives only the presence.
}
ALL_UNITS = tuple(_SUMS)
ACTION_UNITS = ALL_UNITS[:-1]

_EACH = [weights for sums in _SUMS.values() for weights in sums]
_WEIGHTS = STRONGEST * np.array([[weights.get(name, 0) for weights in _EACH] for name in BLENDSHAPES])
_CONSTANTS = STRONGEST * np.array([weights.get("", 0) for weights in _EACH])
_FIRSTS = np.array([0, *accumulate(map(len, _SUMS.values()))][:-1])


def intensities(expression: FloatArray) -> FloatArray:
    """(..., 18) in the order of `ALL_UNITS`, from (..., 52) blendshapes."""
    strongest = np.maximum.reduceat(expression @ _WEIGHTS + _CONSTANTS, _FIRSTS, axis=-1)
    return np.asarray(np.minimum(np.maximum(strongest, 0), STRONGEST))


def action_units(expression: FloatArray) -> dict[str, float]:
    """OpenFace's 17 units, "AU01" to "AU45", from (52,) blendshapes. A unit is present at 1 or more."""
    return dict(zip(ACTION_UNITS, intensities(expression).tolist(), strict=False))
