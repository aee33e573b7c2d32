"""By default every face counts, and a frame with few of them pays nothing for that."""

import numpy as np
import pytest
from PIL import Image

import ddfa_rt
from ddfa_rt.fitting.cascade import Cascade

CELL = 112


def crowd(portrait, rows, columns):
    return np.tile(np.array(Image.fromarray(portrait).resize((CELL, CELL))), (rows, columns, 1))


def cells(faces):
    return sorted(tuple(face.landmarks[30, 1::-1] // CELL) for face in faces)


@pytest.fixture
def fitted(monkeypatch):
    """How many faces each run of the cascade was given."""
    counts, run = [], Cascade.run
    monkeypatch.setattr(
        Cascade, "run", lambda self, images, starts: counts.append(len(images)) or run(self, images, starts)
    )
    return counts


@pytest.mark.parametrize("grid", [(3, 4), (5, 8)])
def test_every_face_of_a_crowd_is_given_in_a_photo_and_in_video(aligner, portrait, grid):
    image, tracker = crowd(portrait, *grid), ddfa_rt.Tracker(device="cpu")
    assert cells(aligner.align(image)) == list(np.ndindex(grid))
    for shift in range(5):
        faces = tracker.update(np.roll(image, 2 * shift, axis=1))
        assert cells(faces) == list(np.ndindex(grid))
        assert [face.id for face in faces] == list(range(len(faces)))


def test_a_crowd_that_the_detector_doubts_is_given_whole(portrait):
    image, aligner = crowd(portrait, 5, 8), ddfa_rt.Aligner(device="cpu")
    detector = aligner._components.finder.detector
    find = detector.find
    detector.find = lambda *arguments: find(*arguments) * [1, 1, 1, 1, 0.58]
    assert len(aligner.align(image)) == 40


def test_clutter_costs_no_more_than_it_would_with_a_limit_of_eight(scenery, fitted):
    clutter = np.array([(x, y, 40, 0, 0.4) for x in range(30, 570, 50) for y in range(30, 370, 50)], float)
    for options in ({}, {"max_faces": 8}):
        aligner = ddfa_rt.Aligner(device="cpu", **options)
        aligner._components.finder.detector.find = lambda *_: clutter
        assert aligner.align(scenery) == []
    assert fitted[: len(fitted) // 2] == fitted[len(fitted) // 2 :]
    assert fitted[0] < len(clutter) / 3


def test_a_crowd_that_has_left_is_not_paid_for_and_gets_its_ids_back(portrait, fitted):
    full, tracker = crowd(portrait, 5, 8), ddfa_rt.Tracker(device="cpu")
    alone = np.full_like(full, 150)
    alone[:CELL, :CELL] = full[:CELL, :CELL]
    before = tracker.update(full)
    tracker.update(alone)
    fitted.clear()
    assert len(tracker.update(alone)) == 1
    assert sum(fitted) <= 8
    after = [tracker.update(full) for _ in range(6)][-1]
    assert {face.id: cells([face]) for face in after} == {face.id: cells([face]) for face in before}
