"""The shipped weights on real photos and video. These skip unless DDFA_DATA is set."""

import eval_sets
import numpy as np
import scoring
from accuracy import TEMPLATE, labelled
from tracking import portraits

import ddfa_rt
from ddfa_rt.base import geometry


def counts(data, clip, order=1):
    tracker, frames = ddfa_rt.Tracker(device="cpu"), list(ddfa_rt.read_video(data / "eval/video" / clip))
    return np.array([len(tracker.update(frame, time_s=order * frame.time_s)) for frame in frames[::order]])[::order]


def test_accuracy_on_aflw2000(data, aligner):
    images, labels = labelled(data / "eval/aflw2000")
    truth = labels["landmarks"]
    points = np.array(
        [face.landmarks for (face,) in aligner.align_batch(images, geometry.bounding_box(truth)[:, None])]
    )
    errors = scoring.errors(scoring.adapted(points, truth, TEMPLATE), truth)
    assert np.mean(scoring.by_yaw(errors, labels["pitch_yaw_roll_deg"][:, 1])) < 3.6


def test_a_webcam_clip_has_its_face(data):
    assert np.mean(counts(data, "webcam.mp4") == 1) >= 0.99


def test_a_head_is_held_to_profile_and_dropped_from_behind(data):
    for order, held_to in ((1, 250), (-1, 240)):
        found = counts(data, "turn_away.mp4", order)
        assert (found[: held_to + 1] == 1).all()
        assert not found[340:].any()


def test_nothing_is_found_after_the_cut(data):
    assert counts(data, "face_then_none.mov").tolist() == [1] * 72 + [0] * 97


def test_two_people_and_a_signer(data):
    assert (counts(data, "two_people.mp4") == 2).all()
    assert (counts(data, "signing.mkv") == 1).all()


def test_an_id_is_not_handed_to_another_person_at_a_cut(data):
    tracker = ddfa_rt.Tracker(device="cpu")
    seen = [[tracker.update(photo) for _ in range(5)][-1][0].id for photo in portraits(data / "eval", 25, 400)]
    assert len(set(seen)) == 25


def test_shut_eyes_shut_the_mesh(data, aligner):
    crops = [ddfa_rt.read_image(path) for path in sorted((data / "eval/closed_eyes").iterdir())]
    faces = [face for (face,) in aligner.align_batch(crops, [[(0, 0, *crop.shape[1::-1])] for crop in crops])]
    blinks = np.array([(face.blendshapes["eyeBlinkLeft"], face.blendshapes["eyeBlinkRight"]) for face in faces])
    assert np.mean(blinks.mean(1) > 0.5) > 0.93
    assert np.median([face.landmarks_mm[47, 1] - face.landmarks_mm[43, 1] for face in faces]) < 2


def test_blendshapes_follow_the_action_units_that_people_coded(data, aligner):
    coded = eval_sets.ckplus(data / "eval")
    crops = [eval_sets.read_crop(face.path) for face in coded]
    read = [face.action_units for (face,) in aligner.align_batch(crops, [[eval_sets.CROP_BOX]] * len(crops))]
    for unit in (1, 2, 4, 5, 6, 7, 9, 12, 17):
        present, strengths = (
            np.array([unit in face.units for face in coded]),
            np.array([r[f"AU{unit:02}"] for r in read]),
        )
        assert np.median(strengths[present]) > 1 > np.quantile(strengths[~present], 0.75), unit


def test_closed_lips_meet(data, aligner):
    faces = [found[0] for found in aligner.align_batch(eval_sets.london_fronts(data / "eval"))]
    gaps = np.array([face.landmarks_mm[66, 1] - face.landmarks_mm[62, 1] for face in faces])
    assert gaps.min() > -0.1
    assert np.median(gaps) < 0.5


def test_a_shaken_head_does_not_blink_and_masks_hide_mouths(data, aligner):
    tracker = ddfa_rt.Tracker(device="cpu")
    shaken = [tracker.update(frame)[0] for frame in ddfa_rt.read_video(data / "eval/faults/shake.mp4")]
    assert max(face.blendshapes["eyeBlinkLeft"] for face in shaken) < 0.5
    masked = aligner.align_batch(map(ddfa_rt.read_image, sorted((data / "eval/masks").glob("*.*"))))
    assert np.mean([faces[0].visible[48:].mean() < 0.5 for faces in masked if faces]) > 0.85
