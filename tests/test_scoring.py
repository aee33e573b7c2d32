"""The benchmarks' measures, on cases small enough to work out on paper."""

import eval_sets
import numpy as np
import pytest
import scoring


def flags(marks):
    return np.array([mark != "." for mark in marks])


def ids(marks):
    return np.array([-1 if mark == "." else int(mark) for mark in marks])


def test_auc_is_the_share_of_pairs_in_order_with_ties_as_half():
    random = np.random.default_rng(0)
    positive = random.random(200) < 0.2
    values = random.integers(0, 4, 200) + 1.0 * positive
    gaps = values[positive, None] - values[~positive]
    assert scoring.auc(values, positive) == pytest.approx(np.mean(gaps > 0) + np.mean(gaps == 0) / 2)


def test_a_dead_channel_scores_a_half_wherever_its_positives_lie():
    assert scoring.auc(np.zeros(5), flags("xx...")) == scoring.auc(np.zeros(5), flags("...xx")) == 0.5


def test_auc_leaves_out_faces_that_were_not_found():
    assert scoring.auc(np.array([np.nan, 0.9, 0.2, np.nan, 0.1, 0.5]), flags("xxx...")) == 0.75


@pytest.mark.parametrize(
    ("closed", "labels", "right", "runs"),
    [
        ("...x....", "..000...", [True], [1]),
        (".x......", "..000...", [True], [1]),
        (".....x..", "..000...", [True], [1]),
        ("x.....x.", "..000...", [False, False], [0]),
        ("..x.x...", "..000...", [True, True], [2]),
        (".xxxxx..", "00..11.2", [True], [1, 1, 0]),
        ("x......x", "0......1", [True, True], [1, 1]),
        ("x.......", ".......0", [False], [0]),
        ("........", "..000...", [], [0]),
    ],
)
def test_a_blink_is_right_within_a_frame_of_a_labelled_one(closed, labels, right, runs):
    assert scoring.blink_matches(flags(closed), ids(labels)) == (right, runs)


def test_f1_is_the_harmonic_mean_and_nothing_when_no_blink_is_read():
    assert scoring.f1(1, 0.25) == pytest.approx(0.4)
    assert scoring.f1(np.nan, 0) == 0


def test_an_offset_between_sittings_does_not_count_in_a_correlation():
    truth = np.tile([0.0, 1, 2, 3], 2)
    values = np.array([0, 1, np.nan, 3, 50, 52, 54, 56])
    assert scoring.correlation_within(np.repeat(["a", "b"], 4), values, truth) == pytest.approx(1)
    assert scoring.correlation_within(np.repeat(["a", "b"], 4), -values, truth) == pytest.approx(-1)


def test_the_slope_of_mouth_width_does_not_depend_on_a_faces_size():
    truth = np.tile(scoring.TEMPLATE[:, :2].astype(float), (4, 1, 1))
    truth[:, 54, 1] = truth[:, 48, 1]
    read, smiles, sizes = truth.copy(), np.array([0, 4, 8, 12]), np.array([1, 5, 2, 9])[:, None, None]
    truth[:, 54, 0] += smiles
    read[:, 54, 0] += smiles / 2
    assert scoring.mouth_width_slope(read * sizes, truth * sizes) == pytest.approx(0.5)


def test_a_unit_counts_on_either_side():
    assert eval_sets.units_in("1+L12+B22+L12L+AD19") == {1, 12, 22, 19}
