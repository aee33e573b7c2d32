import pickle
from itertools import permutations

import numpy as np
import pytest

from ddfa_rt.morphable.layout import FIT_SIZE
from ddfa_rt.tracking.appearance import FACE_SIDE, SCENE_SIDE
from ddfa_rt.tracking.association import best_assignment, match
from ddfa_rt.tracking.track import Observation, Track


def observed(x, time_s, person=0, scene_level=0):
    """A face 100 pixels across."""
    appearance = np.random.default_rng(person).standard_normal(2 * (FACE_SIDE - 2) ** 2, np.float32)
    scene = np.full(SCENE_SIDE**2, scene_level, np.float32)
    return Observation(
        np.ones(FIT_SIZE, np.float32), (x, 0, 100), appearance / np.linalg.norm(appearance), scene, time_s
    )


@pytest.mark.parametrize("shape", [(1, 4), (4, 1), (3, 5), (5, 5)])
def test_the_assignment_is_the_best_of_all(shape):
    random = np.random.default_rng(0)
    for _ in range(20):
        worths = {pair: random.uniform(0.01, 4) for pair in np.ndindex(shape) if random.random() < 0.6}
        pairs = best_assignment(worths)
        best = max(sum(worths.get(pair, 0) for pair in enumerate(order)) for order in permutations(range(5)))
        assert sum(worths[pair] for pair in pairs) == pytest.approx(best)
        assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == len(pairs)


def test_the_nearest_pair_is_not_taken_when_that_strands_another():
    left, right = Track(0, observed(0, 0), 0), Track(1, observed(140, 0), 0)
    blurred = observed(0, 0).appearance * np.float32(0.6)  # Too unlike to be matched from any distance.
    moved = [observed(x, 0.03)._replace(appearance=blurred) for x in (100, 240)]
    assert match([left, right], moved)[0] == {0: left, 1: right}


def test_a_plain_match_is_not_given_up_for_two_poor_ones():
    known, other = Track(0, observed(0, 0), 0), Track(1, observed(140, 0, person=1), 0)
    assert match([known, other], [observed(5, 0.03), observed(-130, 0.03, person=2)])[0] == {0: known}


def test_asking_whether_a_track_could_be_a_face_changes_nothing():
    track = Track(0, observed(0, 0), 0)
    before = pickle.dumps(track)
    assert not track.could_be(observed(0, 0.03, person=1, scene_level=200))
    assert pickle.dumps(track) == before
