import numpy as np
import peer
import pytest
from helpers import gap


def test_its_features_lie_on_ours_from_the_front_and_in_profile(aligner, face, sample_frames):
    for each in (face, *aligner.align(sample_frames[30]), *aligner.align(sample_frames[90])):
        assert each.mediapipe_landmarks.shape == (478, 3)
        assert gap(each.mediapipe_landmarks[peer.LANDMARKS[27:]], each.landmarks[27:]) < 0.04


def test_irises_are_in_its_order(face):
    points = face.mediapipe_landmarks[:, :2]
    for first, (x, y, radius) in zip((473, 468), face.irises, strict=True):
        around = np.array([(0, 0), (1, 0), (0, -1), (-1, 0), (0, 1)])
        assert points[first : first + 5] == pytest.approx([x, y] + radius * around, abs=0.25 * float(radius))
    assert points[33, 0] < points[468, 0] < points[133, 0] < points[362, 0] < points[473, 0] < points[263, 0]


def test_its_oval_runs_round_the_face_and_the_nose_is_nearest(face):
    points = face.mediapipe_landmarks
    assert [points[10, 1], points[152, 1]] == pytest.approx([points[:, 1].min(), points[:, 1].max()], abs=3)
    assert points[:, 2].argmin() in (1, 4, 5)
