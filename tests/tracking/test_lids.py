"""Blinks graded against a person's own usual opening."""

import numpy as np
import pytest

from ddfa_rt.morphable.layout import COVER, EXPRESSION, FIT_SIZE, LANDMARKS
from ddfa_rt.morphable.regions import LIDS, channels
from ddfa_rt.tracking.lids import grade_blinks


def blinks_after(usual_mm, gap_mm, moved_px=0.0, cover=0, **actions):
    """A second of open eyes, then one frame with the left lids this far apart."""
    usual = np.zeros(2, np.float32)
    for frame in range(31):
        fit = np.zeros(FIT_SIZE, np.float32)
        fit[0], last = 1, frame == 30
        fit[LANDMARKS].reshape(68, 3)[LIDS[:, 1], 1] = [[gap_mm if last else usual_mm], [usual_mm]]
        fit[COVER] = cover * last
        for action, value in actions.items():
            fit[EXPRESSION][channels(action)] = value * last
        grade_blinks(fit, usual, moved_px * last, 1 / 30)
    return fit[EXPRESSION][channels("eyeBlink")]


def test_one_gap_is_half_shut_for_a_wide_eye_and_open_for_a_narrow_one():
    assert blinks_after(10, 5) == pytest.approx([0.55, 0], abs=0.05)
    assert blinks_after(5, 5) == pytest.approx([0, 0], abs=0.01)


@pytest.mark.parametrize(
    "cause", [{"eyeLookDown": 1}, {"eyeSquint": 1, "cheekSquint": 1}, {"cover": 1}, {"moved_px": 25.0}]
)
def test_lids_that_are_narrowed_by_something_else_are_no_blink(cause):
    assert blinks_after(10, 5, **cause)[0] < 0.05


def test_a_sure_blink_stands_in_a_smeared_frame_and_a_hedged_one_does_not():
    assert blinks_after(10, 0, moved_px=25.0, eyeBlink=1)[0] == 1
    assert blinks_after(10, 3, moved_px=25.0, eyeBlink=0.6)[0] < 0.5


def test_a_fit_with_no_lids_of_its_own_keeps_its_blink():
    assert blinks_after(0, 0, eyeBlink=0.2) == pytest.approx([0.2, 0.2])
