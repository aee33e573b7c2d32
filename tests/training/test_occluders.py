from dataclasses import fields

import cv2
import numpy as np
import pytest

from ddfa_rt.base import geometry
from ddfa_rt.training.synthesis.occluders import Occluders, OccluderSettings

MOUTH, EYES = [62, 66], [37, 40, 43, 46]


def backdrop(side, random):
    return random.integers(256, size=(side, side), dtype=np.uint8)


def only(kind, hands=None):
    shares = {field.name: float(field.name == kind) for field in fields(OccluderSettings)}
    settings = OccluderSettings(**shares | {"hand_sprites": 8, "other_sprites": 4})
    return Occluders(hands, backdrop, np.random.default_rng(0), settings)


@pytest.fixture(scope="module", params=[0, 12], ids=["frontal", "turned"])
def subject(request, aligner, sample_frames):
    image = sample_frames[request.param]
    (face,) = aligner.align(image)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    grey.flags.writeable = False
    return grey, face.landmarks[:, :2], float(geometry.pixels_per_mm(face.parameters))


def hidden_at(occluders, subject, points):
    """For each of some draws, the share of these landmarks that is hidden."""
    x, y = subject[1][points].round().astype(int).T
    random = np.random.default_rng(1)
    return np.array([occluders.cover(*subject, random)[1][y, x].mean() / 255 for _ in range(30)])


def test_masks_hide_the_mouth_and_sunglasses_the_eyes(subject):
    masks, sunglasses = only("mask"), only("sunglasses")
    assert hidden_at(masks, subject, MOUTH).min() > 0.95
    assert hidden_at(masks, subject, EYES).max() == 0
    assert hidden_at(sunglasses, subject, EYES).mean() > 0.9
    assert hidden_at(sunglasses, subject, MOUTH).max() == 0


@pytest.mark.parametrize("kind", ["hand", "mask", "hair", "microphone", "cup", "phone", "scene"])
def test_nothing_shows_through_what_is_called_hidden(request, monkeypatch, subject, kind):
    # A thing is lit like the skin, whose tone the speckles would change.
    monkeypatch.setattr("ddfa_rt.training.synthesis.occluders._skin_tone", lambda image, landmarks: 170.0)
    occluders = only(kind, request.getfixturevalue("data") / "train/hands" if kind == "hand" else None)
    image, landmarks, scale = subject
    speckled = image.copy()
    speckled[::3, ::3] = 255 - image[::3, ::3]
    speckled = np.where(np.abs(speckled.astype(int) - image) > 60, speckled, image)
    hidden_pixels = 0
    for seed in range(8):
        covered, hidden = occluders.cover(image, landmarks, scale, np.random.default_rng(seed))
        other, same = occluders.cover(speckled, landmarks, scale, np.random.default_rng(seed))
        np.testing.assert_array_equal(hidden, same)
        shows = np.abs(covered.astype(int) - other)[speckled != image] > 12
        cover = hidden[speckled != image]
        assert shows[cover == 255].sum() <= 0.1 * (cover == 255).sum()
        assert shows[cover == 0].mean() > 0.9
        hidden_pixels += (cover == 255).sum()
    assert hidden_pixels > 100


@pytest.mark.parametrize("kind", ["glasses", "shadow", "beard"])
def test_oddities_change_the_face_and_hide_nothing(subject, kind):
    covered, hidden = only(kind).cover(*subject, np.random.default_rng(0))
    assert (np.abs(covered.astype(int) - subject[0]) > 15).sum() > 50
    assert not hidden.any()


def test_a_folder_without_hands_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no \.glb hands"):
        only("hand", tmp_path)
