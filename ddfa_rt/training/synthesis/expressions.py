"""Expressions that people really make, as blendshapes: FACS's combinations, at random strengths and with variations."""

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.morphable.regions import channels

# Each line is how often it is drawn, then actions with their strength at the peak. An action stands for both its sides.
UPPER_FACE = """
    9
    1 browInnerUp 1
    4 browInnerUp 1 browOuterUp 1
    3 browInnerUp 1 browOuterUp 1 eyeWide 1
    1.2 browOuterUp 1
    3 browDown 1
    2 browDown 1 eyeSquint 0.9
    2 browInnerUp 1 browDown 0.7
    1 browDown 1 eyeWide 0.8
    1.5 eyeWide 1
    1.2 eyeSquint 1
    1 cheekSquint 1 eyeSquint 0.7
    0.7 browDown 1 cheekSquint 1 eyeSquint 1 eyeBlink 1
    0.7 noseSneer 1
    0.7 noseSneer 1 browDown 0.8 eyeSquint 0.8
"""
LOWER_FACE = """
    8
    1.5 mouthSmile 1
    1.5 mouthSmile 1 mouthUpperUp 0.35 mouthLowerDown 0.6 jawOpen 0.1
    3 jawOpen 0.4
    1.5 jawOpen 1
    1 jawOpen 0.6 mouthLowerDown 0.9
    1.2 jawOpen 0.15 mouthLowerDown 1
    1 jawOpen 0.1 mouthLowerDown 0.9 mouthUpperUp 0.9
    1.3 mouthUpperUp 1
    2.5 mouthPucker 1
    0.8 mouthPucker 1 jawOpen 0.25 mouthFunnel 0.25
    0.6 mouthPucker 0.9 mouthShrugLower 0.7
    2 mouthFunnel 1 jawOpen 0.15
    1 mouthFunnel 0.8 jawOpen 0.55 mouthPucker 0.4
    1.5 mouthFrown 1
    1.8 mouthFrown 1 mouthShrugLower 0.9
    1.2 mouthShrugLower 1
    0.6 mouthShrugUpper 1 mouthShrugLower 0.6
    2 mouthPress 1
    1 mouthPress 1 mouthShrugLower 0.6
    0.7 mouthPress 0.9 mouthDimple 0.9
    1.2 mouthDimple 1
    1.2 mouthStretch 1
    1.5 mouthStretch 1 mouthLowerDown 0.7 jawOpen 0.15
    1.1 mouthRollLower 1 mouthRollUpper 1 jawOpen 0.1 mouthClose 0.1
    0.9 mouthRollLower 1
    0.5 mouthRollUpper 1
    1.8 cheekPuff 1 mouthPucker 0.2
    1 mouthLeft 1
    1 mouthRight 1
    0.3 mouthLeft 0.8 mouthPucker 0.8
    0.3 mouthRight 0.8 mouthPucker 0.8
    0.8 jawLeft 1 jawOpen 0.2
    0.8 jawRight 1 jawOpen 0.2
    1 jawForward 1 jawOpen 0.1 mouthLowerDown 0.3
    1 jawOpen 0.85 mouthClose 0.85
    1.1 tongueOut 1 jawOpen 0.25
    0.8 tongueOut 1 jawOpen 0.65 mouthSmile 0.3
"""
WHOLE_FACE = """
    1.5 mouthSmile 1 cheekSquint 0.8 eyeSquint 0.4 mouthUpperUp 0.35 mouthLowerDown 0.6 jawOpen 0.12
    1 mouthSmile 1 cheekSquint 1 eyeSquint 0.7 mouthUpperUp 0.5 mouthLowerDown 0.6 jawOpen 0.55
    1 mouthSmile 0.8 browInnerUp 0.9 browOuterUp 0.9 eyeWide 0.8 jawOpen 0.6 mouthLowerDown 0.3
    2.5 browInnerUp 1 browOuterUp 1 eyeWide 1 jawOpen 0.8
    1 browInnerUp 1 browOuterUp 1 eyeWide 1 jawOpen 0.35 mouthFunnel 0.5 mouthPucker 0.5
    2 browInnerUp 1 browOuterUp 0.4 browDown 0.6 eyeWide 0.9 mouthStretch 1 mouthLowerDown 0.6 jawOpen 0.25
    1 browInnerUp 0.9 browDown 0.5 eyeWide 0.8 mouthStretch 0.7 mouthLowerDown 0.7 mouthUpperUp 0.4 jawOpen 0.9
    2.5 browInnerUp 0.9 browDown 0.8 mouthFrown 1 mouthShrugLower 0.8
    1.5 browInnerUp 0.6 browDown 1 cheekSquint 0.9 eyeSquint 0.9 mouthStretch 0.9 mouthFrown 0.6 mouthUpperUp 0.6 mouthLowerDown 0.5 jawOpen 0.3
    2 browDown 1 eyeSquint 0.8 mouthPress 1 mouthShrugLower 0.6
    1.5 browDown 1 noseSneer 0.9 eyeSquint 0.6 mouthUpperUp 0.9 mouthLowerDown 0.9 jawOpen 0.85
    1 browDown 1 noseSneer 0.7 mouthUpperUp 0.9 mouthLowerDown 0.9 jawOpen 0.08
    0.8 browDown 0.9 eyeWide 0.5 mouthUpperUp 0.5 mouthLowerDown 0.5 mouthFunnel 0.9 jawOpen 0.35
    2 noseSneer 1 browDown 0.8 eyeSquint 0.8 cheekSquint 0.6 mouthShrugLower 0.6 mouthFrown 0.4
    1.5 noseSneer 0.9 browDown 0.7 eyeSquint 0.7 mouthUpperUp 1 jawOpen 0.1
    1.2 browDown 0.6 mouthUpperUp 0.9 mouthShrugLower 0.8 mouthFrown 0.6
"""  # noqa: E501
# Actions that people can do on one side alone, and how often they do.
ONE_SIDED = {"browOuterUp": 0.15, "mouthSmile": 0.25, "mouthDimple": 0.35, "mouthUpperUp": 0.15, "noseSneer": 0.12}
ONE_SIDED_OTHERWISE = 0.06


class Repertoire:
    def __init__(self, table: str) -> None:
        rows = [line.split() for line in table.strip().splitlines()]
        self._cumulative = np.cumsum([float(row[0]) for row in rows])
        self._peaks = [dict(zip(row[1::2], map(float, row[2::2]), strict=True)) for row in rows]

    def draw(self, random: np.random.Generator) -> dict[str, float]:
        """One combination, weakened as a whole and in each part. Some parts of a long one are left out."""
        peaks = self._peaks[np.searchsorted(self._cumulative, random.random() * self._cumulative[-1])]
        strength, left_out = min(random.uniform(0.2, 1.4), 1), 0.05 * min(len(peaks) - 1, 4)
        return {
            action: min(peak * strength * random.uniform(0.65, 1.25), 1)
            for action, peak in peaks.items()
            if random.random() >= left_out
        }


_UPPER, _LOWER, _WHOLE = map(Repertoire, (UPPER_FACE, LOWER_FACE, WHOLE_FACE))
_CHANNELS = {action: channels(action) for name in BLENDSHAPES for action in (name, name.removesuffix("Left"))
             if action not in ("jaw", "mouth")}  # fmt: skip
SOLOS = [
    name.removesuffix("Left") if name.removesuffix("Left") in _CHANNELS else name
    for name in BLENDSHAPES
    if not name.startswith(("eyeLook", "eyeBlink")) and name.removesuffix("Right") in (name, "jaw", "mouth")
]


def any_expression(random: np.random.Generator, whole_face_share: float, solo_share: float) -> Float32Array:
    """(52,) blendshapes, with the lids and the gaze."""
    actions = _WHOLE.draw(random) if random.random() < whole_face_share else _UPPER.draw(random) | _LOWER.draw(random)
    if random.random() < solo_share:  # As someone does who tries out an avatar.
        actions = {SOLOS[random.integers(len(SOLOS))]: min(random.uniform(0.6, 1.5), 1)}
        if actions.keys() & {"mouthClose", "jawLeft", "jawRight", "jawForward"}:
            actions["jawOpen"] = actions.get("mouthClose", random.uniform(0, 0.25))
    elif random.random() < 0.2:
        actions = {action: 0.45 * value for action, value in _LOWER.draw(random).items()} | actions
    if "mouthClose" in actions:  # It undoes the lips' share of the jaw's opening, and can do no more.
        actions["mouthClose"] = actions.get("jawOpen", 0) * random.uniform(0.8, 0.95) * (actions["mouthClose"] > 0)
    if "tongueOut" in actions:
        actions["jawOpen"] = max(actions.get("jawOpen", 0), 0.18)
    expression, weak_side = np.zeros(len(BLENDSHAPES), np.float32), random.integers(2)
    for action, value in actions.items():
        where = _CHANNELS[action]
        expression[where] = value
        if len(where) == 2 and action != "eyeBlink":
            one_sided = random.random() < ONE_SIDED.get(action, ONE_SIDED_OTHERWISE)
            expression[where[weak_side]] *= 0.3 * random.random() ** 2 if one_sided else random.uniform(0.85, 1)
    _add_lids_and_gaze(expression, random)
    return expression


def _add_lids_and_gaze(expression: Float32Array, random: np.random.Generator) -> None:
    blinks, wide = _CHANNELS["eyeBlink"], _CHANNELS["eyeWide"]
    chance = random.random()
    if chance < 0.2 and not expression[wide].any():
        expression[blinks] = min(random.uniform(0.1, 1.35), 1)
    elif chance < 0.235:
        side = int(random.integers(2))
        expression[blinks[side]], expression[wide[side]] = min(random.uniform(0.8, 1.5), 1), 0
        expression[_CHANNELS["cheekSquint"][side]] = expression[_CHANNELS["eyeSquint"][side]] = random.random()
    leftwards, downwards = (random.normal([0, 0.03], 1) * random.choice([0.15, 0.4, 0.7])).clip(-1, 1)
    if expression[wide].any():
        downwards = min(downwards, 0.3)
    for side, outwards in enumerate((leftwards, -leftwards)):
        for action, value in (("Out", outwards), ("In", -outwards), ("Down", downwards), ("Up", -downwards)):
            expression[_CHANNELS[f"eyeLook{action}"][side]] = max(value, 0)
