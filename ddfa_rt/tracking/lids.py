"""Grade a blink by how far the lids have come from this person's own usual opening.

One picture cannot tell a narrow eye from a half-shut one, so the network hedges between open and shut. A track can.
"""

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.layout import FIRST_COVER, FIRST_EXPRESSION, FIRST_LANDMARKS
from ddfa_rt.morphable.regions import LIDS, channels

BLINK = FIRST_EXPRESSION + channels("eyeBlink")[0]
# What else moves the lids, and the share of the opening that a value of 1 adds. Each right side follows its left.
OTHERS = {"eyeLookDown": -0.55, "eyeLookUp": 0.2, "eyeSquint": -0.3, "cheekSquint": -0.2, "eyeWide": 0.4}
OTHER_PLACES = np.array([FIRST_EXPRESSION + channels(action)[0] for action in OTHERS])
OTHER_SHARES = np.array(list(OTHERS.values()))
SLIGHT = 0.2  # Lids that are on their way down read as a little of each, so this much is not counted.
WIDENS_S, NARROWS_S = 0.7, 3.0  # How quickly the usual opening follows an open eye.
OPEN = 0.25  # The network's blink under which an eye is open.
TRAVEL = 0.85  # The share of the usual opening that the lids' landmarks close in a blink.
LEAST_OPENING_MM = 3.0
TURNED = 0.55, 0.75  # Between these sines of the yaw, the lids' measure fades out.
SMEARED = 200.0, 600.0  # Likewise for the head's speed in mm/s, since motion blur makes an open eye a slit.


@kernel
def _fading(value: float, ends: tuple[float, float]) -> float:
    return min(max((ends[1] - value) / (ends[1] - ends[0]), 0), 1)


@kernel
def grade_blinks(fit: Float32Array, usual_mm: Float32Array, moved_px: float, elapsed_s: float) -> None:
    """Raise a fit's blinks where its own lids say so, and update the (2,) usual openings, which start at 0."""
    w, x, y, z = fit[0], fit[1], fit[2], fit[3]
    scale = w * w + x * x + y * y + z * z
    facing, sharp = _fading(abs(2 * (x * z - w * y)) / scale, TURNED), _fading(moved_px / scale / elapsed_s, SMEARED)
    for eye in range(2):
        gap, cover, expected = 0.0, 0.0, 1.0
        for i in range(2):
            upper, lower = LIDS[eye, 0, i], LIDS[eye, 1, i]
            gap += (fit[FIRST_LANDMARKS + 3 * lower + 1] - fit[FIRST_LANDMARKS + 3 * upper + 1]) / 2
            cover += (fit[FIRST_COVER + lower] + fit[FIRST_COVER + upper]) / 4
        for i in range(len(OTHER_PLACES)):
            expected += OTHER_SHARES[i] * max(fit[OTHER_PLACES[i] + eye] - SLIGHT, 0) / (1 - SLIGHT)
        gap /= max(expected, 0.3)
        trust = facing * sharp * max(1 - 3 * cover, 0)
        fit[BLINK + eye] *= sharp + (1 - sharp) * fit[BLINK + eye]  # Of a smeared eye, only a sure reading stands.
        if fit[BLINK + eye] < OPEN and trust > 0.5:
            settles_s = 0 if usual_mm[eye] == 0 else WIDENS_S if gap > usual_mm[eye] else NARROWS_S
            usual_mm[eye] += (gap - usual_mm[eye]) * elapsed_s / (elapsed_s + settles_s)
        if usual_mm[eye] > LEAST_OPENING_MM:
            closure = (1 - gap / usual_mm[eye]) / TRAVEL
            fit[BLINK + eye] = max(fit[BLINK + eye], trust * min(closure, 1))
