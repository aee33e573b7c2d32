import pickle
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from PIL import Image

import ddfa_rt
from ddfa_rt.model_folder import write_model
from ddfa_rt.tracking.people import MOST_REMEMBERED, VIEWS_A_PERSON, People, Person


@pytest.fixture(scope="module")
def stranger(portrait, aligner):
    """Another's face in the portrait's place, and nothing else changed."""
    photo = skimage.data.lfw_subset()[0] * np.float32(255)
    image = portrait.copy()
    image[100:250, 86:236] = np.clip(
        Image.fromarray(photo.astype(np.float32)).resize((150, 150), Image.BICUBIC), 0, 255
    )[..., None]
    assert aligner.align(image)[0].confidence > 0.9
    return image


def watch(tracker, shots):
    """Each shot's ids and people. A shot is an image and the times at which it shows."""
    return [
        sorted({(face.id, face.person) for time_s in times_s for face in tracker.update(image, time_s=time_s)})
        for image, *times_s in shots
    ]


def test_someone_who_returns_after_a_minute_is_the_same_person_until_a_reset(portrait):
    tracker, blank, moved = ddfa_rt.Tracker(device="cpu"), 0 * portrait, np.roll(portrait, 40, 1) // 2
    assert watch(tracker, [(portrait, 0, 0.1), (blank, 0.2, 60), (moved, 61)]) == [[(0, 0)], [], [(1, 0)]]
    assert pickle.loads(pickle.dumps(tracker.update(moved)[0])).person == 0
    tracker.reset()
    assert watch(tracker, [(portrait, 0)]) == [[(2, 2)]]


@pytest.mark.parametrize("away_s", [0, 0.5])
def test_neither_id_nor_person_passes_to_another_in_the_same_place(portrait, stranger, away_s):
    shots = [(portrait, 0, 0.1), (0 * portrait, *[0.15] * bool(away_s)), (stranger, 0.2 + away_s, 5), (portrait, 5.1)]
    tracker = ddfa_rt.Tracker(device="cpu", forget_after_s=60)
    assert watch(tracker, shots) == [[(0, 0)], [], [(1, 1)], [(0, 0)]]


def test_someone_who_comes_back_in_profile_is_recognised_once_they_turn(sample_frames):
    tracker = ddfa_rt.Tracker(device="cpu")
    watch(tracker, [(sample_frames[0], 0), (0 * sample_frames[0], 1, 10)])
    seen = [(face.id, face.person) for image in sample_frames[30:61] for face in tracker.update(image)]
    assert (seen[0], seen[-1]) == ((1, 1), (1, 0))


def test_two_faces_in_view_are_never_one_person(portrait):
    tracker, twins = ddfa_rt.Tracker(device="cpu"), np.hstack([portrait, portrait])
    shots = [(np.hstack([portrait, 0 * portrait]), 0), (0 * twins, 1, 10), (twins, 11, 11.6, 12.2)]
    assert watch(tracker, shots)[2] == [(1, 0), (2, 2)]


def test_with_no_descriptor_and_on_a_photo_the_person_is_the_id(aligner, model, portrait, tmp_path):
    write_model(tmp_path, replace(model.architecture, person=None), model.files())
    shots = [(portrait, 0), (0 * portrait, 1, 10), (portrait, 11)]
    assert watch(ddfa_rt.Tracker(device="cpu", model=tmp_path), shots) == [[(0, 0)], [], [(1, 1)]]
    assert [face.person for face in aligner.align(np.hstack([portrait, portrait]))] == [0, 1]


def test_a_held_face_is_described_only_now_and_then(portrait, monkeypatch):
    calls, describe = [], People.describe
    monkeypatch.setattr(People, "describe", lambda *arguments: calls.append(1) or describe(*arguments))
    tracker = ddfa_rt.Tracker(device="cpu", max_faces=1)
    for shift in range(60):
        tracker.update(np.roll(portrait, shift, 1))
    assert 3 <= len(calls) <= 5


def test_memory_is_bounded_and_keeps_the_latest(model):
    people, descriptors = People(model), np.eye(3 * MOST_REMEMBERED, dtype=np.float32)
    for number, descriptor in enumerate(descriptors):
        person = Person(number)
        person.seen_s = number
        person.learn(descriptor)
        people.remember(person)
    assert people.recognise(descriptors[0], Person(-1), np.inf) is None
    assert people.recognise(descriptors[-1], Person(-1), np.inf) is person
    for descriptor in descriptors:
        person.learn(descriptor)
    assert len(person.views) == VIEWS_A_PERSON
