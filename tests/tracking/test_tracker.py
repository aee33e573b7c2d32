import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sequences
from helpers import gap

import ddfa_rt
from ddfa_rt.fitting.detection.pyramid import PyramidDetector


@pytest.fixture
def tracker():
    with ddfa_rt.Tracker(device="cpu") as opened:
        yield opened


@pytest.fixture(scope="module")
def head(portrait):
    return portrait[20:290, 60:260]


def ids(faces):
    return [face.id for face in faces]


def test_the_sample_is_followed_to_profile_and_back(tracker, sample_frames):
    results = [tracker.update(image) for image in sample_frames]
    assert all(ids(faces) == [0] for faces in results)
    yaws = np.array([faces[0].pose.yaw_deg for faces in results])
    assert np.abs(yaws - 82 * np.sin(2 * np.pi * np.arange(120) / 120)).mean() < 7


@pytest.mark.parametrize("every", [2, 4])
def test_a_quick_turn_keeps_its_id(tracker, sample_frames, every):
    assert {face.id for image in sample_frames[::every] for face in tracker.update(image)} == {0}


def test_a_still_photo_does_not_drift_and_earlier_faces_do_not_change(tracker, portrait):
    tenth = [tracker.update(portrait) for _ in range(10)][-1][0]
    kept = pickle.dumps((tenth, tenth.landmarks))
    assert gap([tracker.update(portrait) for _ in range(990)][-1][0], tenth) < 0.005
    assert pickle.dumps((tenth, tenth.landmarks)) == kept


@pytest.mark.parametrize("rate", [15, 120])
def test_smoothing_stills_noise_and_does_not_lag(portrait, rate):
    def run(smoothing):
        tracker, random = ddfa_rt.Tracker(device="cpu", smoothing=smoothing), np.random.default_rng(0)
        shifts = np.outer(np.concatenate([np.zeros(2 * rate), np.sin(2 * np.pi * np.arange(rate) / rate)]), [30, 0])
        frames = (sequences.noisy(sequences.shifted(portrait, shift, (320, 320)), 5, random) for shift in shifts)
        points = np.array(
            [tracker.update(image, time_s=index / rate)[0].landmarks[:, :2] for index, image in enumerate(frames)]
        )
        still, moving = np.split(points - shifts[:, None], 3)[1:]
        return still.std(0).mean(), np.mean([gap(frame, still.mean(0)) for frame in moving])

    (raw_jitter, _), (jitter, error) = run(0), run(1)
    assert jitter < 0.6 * raw_jitter
    assert error < 0.005


def test_a_face_that_goes_is_dropped_and_keeps_its_id_only_for_a_while(tracker, portrait):
    def show(image, seconds):
        return [ids(tracker.update(image)) for _ in range(round(30 * seconds))]

    blank = np.full_like(portrait, 90)
    assert show(portrait, 0.2) + show(blank, 1) + show(portrait, 0.1) == [[0]] * 6 + [[]] * 30 + [[0]] * 3
    assert show(blank, 2)[-1] + show(portrait, 0.1)[0] == [1]
    tracker.reset()
    assert show(portrait, 0.1)[0] == [2]


def test_no_mesh_stays_on_the_scenery(tracker, portrait, scenery):
    for left in range(0, 280, 40):
        assert tracker.update(portrait)
        assert tracker.update(scenery[:320, left : left + 320]) == []


def test_a_jump_a_new_size_and_time_running_backwards_keep_the_id(tracker, head):
    here, there = (sequences.crowd([head], np.array([centre]), (800, 400)) for centre in ((130, 200), (650, 190)))
    for image, time_s, x in (
        (here, 5, 130),
        (there, 5.03, 650),
        (there[::2, ::2], 5.06, 325),
        (there, 1, 650),
        (there, 1, 650),
    ):
        (face,) = tracker.update(image, time_s=time_s)
        assert face.id == 0
        assert face.landmarks[30, 0] == pytest.approx(x, abs=6)


def test_a_face_half_out_of_the_frame_is_held(tracker, portrait):
    results = [tracker.update(sequences.shifted(portrait, (-shift, 0), (320, 320))) for shift in range(0, 160, 8)]
    assert all(ids(faces) == [0] for faces in results)


def test_a_newcomer_is_found_within_a_third_of_a_second(head):
    for wait in range(1, 9):
        tracker = ddfa_rt.Tracker(device="cpu")
        alone, both = (
            sequences.crowd([head, head[::2, ::2]], np.array([(200, 300), second]), (1280, 720))
            for second in ((np.nan, 0), (1100, 600))
        )
        assert [ids(tracker.update(image)) for image in [alone] * wait + [both] * 10][-1] == [0, 1]


def test_over_max_faces_the_tracked_stay_and_then_the_largest_come(head):
    tracker, heads = ddfa_rt.Tracker(device="cpu", max_faces=2), [head[::3, ::3], head[::2, ::2], head]
    centres = np.array([(100, 200), (300, 200), (600, 200)], float)
    tracker.update(sequences.crowd(heads[:1], centres[:1], (800, 400)))
    faces = tracker.update(sequences.crowd(heads, centres, (800, 400)), time_s=0) and tracker.update(
        sequences.crowd(heads, centres, (800, 400)), time_s=1
    )
    assert [round(face.landmarks[30, 0], -2) for face in faces] == [100, 600]


@pytest.mark.parametrize(("other_size", "covered_s", "ends_on"), [(2, 0.5, 150), (2, 60, 150), (1, 0.5, 500)])
def test_a_smaller_face_gives_the_place_back_and_an_equal_one_keeps_it(head, other_size, covered_s, ends_on):
    tracker, other = ddfa_rt.Tracker(device="cpu", max_faces=1), head[::other_size, ::-other_size]
    user_alone, other_alone, both = (
        sequences.crowd([head, other], np.array([(user_x, 200), (other_x, 200)]), (640, 400))
        for user_x, other_x in ((150, np.nan), (np.nan, 500), (150, 500))
    )

    def show(image, times_s):
        return [round(tracker.update(image, time_s=each)[0].landmarks[30, 0] / 50) * 50 for each in times_s]

    assert show(user_alone, [0]) + show(both, [0.1, 0.6]) == [150] * 3
    assert show(other_alone, np.linspace(0.7, 0.7 + covered_s, 5)) == [500] * 5
    assert show(both, 0.7 + covered_s + np.arange(1, 20) / 10)[6:] == [ends_on] * 13


def test_one_held_face_costs_no_search(portrait, monkeypatch):
    tracker = ddfa_rt.Tracker(device="cpu", max_faces=1)
    tracker.update(portrait)
    monkeypatch.setattr(PyramidDetector, "find", lambda *_: pytest.fail("searched"))
    assert all(tracker.update(portrait, time_s=index / 10) for index in range(20))


def test_ids_survive_crossing(tracker, head, turned_face):
    for x in np.linspace(130, 570, 70):
        faces = tracker.update(
            sequences.crowd([turned_face[30:300, 80:280], head], np.array([(x, 200), (700 - x, 210)]), (700, 400))
        )
        assert len(faces) < 2 or abs(faces[0].landmarks[30, 0] - faces[1].landmarks[30, 0]) > 20
        if x == 130:
            mover = min(faces, key=lambda face: face.box[0]).id
    assert sorted(ids(faces)) == [0, 1]
    assert max(faces, key=lambda face: face.box[0]).id == mover


def test_a_bad_frame_does_not_poison_the_track(tracker, portrait):
    (before,) = tracker.update(portrait)
    for frame, time_s in ((np.full((320, 320), np.nan), None), (portrait[0, 0], None), (portrait, np.inf)):
        with pytest.raises(ValueError, match=r"NaN|shape|time_s"):
            tracker.update(frame, time_s=time_s)
    (after,) = tracker.update(portrait)
    assert after.id == before.id
    assert gap(after, before) < 0.005


def test_streams_together_or_in_threads_give_what_they_give_alone(sample_frames):
    clips = [sample_frames[:12], sample_frames[60:72], [None] * 6 + sample_frames[100:106]]

    def alone(clip):
        tracker = ddfa_rt.Tracker(device="cpu")
        return [tracker.update(image) for image in clip if image is not None][-1][0]

    trackers = [ddfa_rt.Tracker(device="cpu") for _ in clips]
    together = [ddfa_rt.update_many(trackers, frames) for frames in zip(*clips, strict=True)]
    assert together[0][2] == []
    with ThreadPoolExecutor(3) as threads:
        for clip, (batched,), threaded in zip(clips, together[-1], threads.map(alone, clips), strict=True):
            assert gap(batched, alone(clip)) < 0.005
            assert gap(threaded, alone(clip)) == 0


def test_a_closed_tracker_refuses_and_its_faces_live_on(tracker, portrait):
    (face,) = tracker.update(portrait)
    tracker.close()
    assert face.vertices.shape[1] == 3
    with pytest.raises(ValueError, match="closed"):
        tracker.update(portrait)
