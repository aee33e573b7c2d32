import numpy as np
import pytest
from PIL import Image

import ddfa_rt
from ddfa_rt import maps

BLUE = 255, 0, 0


def paint(*regions, size=256, opacity=255):
    alpha = opacity * maps.uv_mask(*regions, size=size)
    return np.dstack([np.full((size, size, 3), BLUE), alpha]).astype(np.uint8)


def at(image, point):
    return image[round(point[1]), round(point[0])].astype(float)


def lower_lip(face):
    return face.landmarks[[57, 66]].mean(0)


@pytest.fixture
def hand_over_mouth(face, monkeypatch):
    model = face.face_model
    below_nose = np.vstack([model.landmarks.mean, model.cover_grid.mean])[:, 1] > model.landmarks.mean[33, 1]
    monkeypatch.setattr(ddfa_rt.Face, "_cover", below_nose.astype(np.float32))


@pytest.mark.parametrize("size", [256, 1000])
def test_lipstick_lies_on_the_lips_and_nothing_else_changes(portrait, face, size):
    painted = ddfa_rt.draw(portrait, [face], texture=paint("lips", size=size))
    assert at(painted, lower_lip(face)) == pytest.approx(BLUE, abs=5)
    rows, columns = np.nonzero((painted != portrait).any(2))
    lips = face.landmarks[48:60, :2]
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx(
        [*lips.min(0), *lips.max(0)], abs=3.5
    )
    teeth = face.landmarks[[62, 66]].mean(0)
    assert (at(painted, teeth) == at(portrait, teeth)).all()


def test_alpha_blends_and_clear_texels_lend_no_colour(portrait, face):
    texture = paint("lips", opacity=128)
    texture[texture[..., 3] == 0, :3] = 0, 255, 0
    painted = ddfa_rt.draw(np.zeros_like(portrait), [face], texture=texture)
    assert painted.max((0, 1)).tolist() == pytest.approx([128, 0, 0], abs=1)


def test_edges_and_fine_patterns_are_antialiased(portrait, face):
    black, texture = np.zeros_like(portrait), np.full((1024, 1024, 4), 255, np.uint8)
    assert set(np.unique(ddfa_rt.draw(black, [face], texture=texture))) == {0, 64, 128, 191, 255}
    texture[:, ::2, :3] = 0
    x, y, _ = face.landmarks[29].astype(int)
    assert ddfa_rt.draw(black, [face], texture=texture)[y - 5 : y + 5, x - 5 : x + 5] / 1 == pytest.approx(127, abs=3)


def test_the_far_side_of_a_profile_is_not_painted(aligner, sample_frames):
    image = sample_frames[30]
    (face,) = aligner.align(image)
    changed = {
        side: (ddfa_rt.draw(image, [face], texture=paint(f"{side}_cheek", f"{side}_eyeball")) != image).any(2).sum()
        for side in ("left", "right")
    }
    assert changed["left"] < changed["right"] / 20


def test_a_face_may_leave_the_image(portrait, face):
    whole = ddfa_rt.draw(portrait, [face], texture=paint("skin"))
    for rows, columns in ((171, 163), (3, 3)):
        part = ddfa_rt.draw(portrait[:rows, :columns], [face], texture=paint("skin"))
        assert np.array_equal(part, whole[:rows, :columns])
        assert maps.visibility_map([face], part.shape).shape == (rows, columns)


def test_what_covers_the_face_is_not_painted(portrait, face, hand_over_mouth):
    painted, shown = ddfa_rt.draw(portrait, [face], texture=paint("skin")), maps.visibility_map([face], portrait.shape)
    assert (at(painted, lower_lip(face)) == at(portrait, lower_lip(face))).all()
    assert at(painted, face.landmarks[27]) == pytest.approx(BLUE, abs=1)
    assert [at(shown, face.landmarks[27]), at(shown, lower_lip(face)), shown[0, 0]] == pytest.approx(
        [1, 0, 0], abs=0.01
    )


def test_a_pillow_image_is_rgba_and_a_texture_needs_alpha(portrait, face):
    texture = paint("nose")
    picture = Image.fromarray(texture[..., [2, 1, 0, 3]])
    assert np.array_equal(*(ddfa_rt.draw(portrait, [face], texture=each) for each in (texture, picture)))
    with pytest.raises(ValueError, match="BGRA"):
        ddfa_rt.draw(portrait, [face], texture=texture[..., :3])


@pytest.mark.parametrize(
    ("name", "landmarks"),
    [("lips", range(48, 68)), ("left_eye", range(42, 48)), ("right_brow", range(17, 22)), ("nose", range(27, 36))],
)
def test_a_region_holds_its_landmarks(model, face, name, landmarks):
    region, points = model.face_model.mean[face.regions[name]], model.face_model.landmarks.mean[landmarks]
    gaps = np.linalg.norm(region[:, None] - points, axis=2)
    assert gaps.min(0).max() < 5
    assert gaps.min(1).max() < 25


def test_the_template_shows_the_lips_where_the_mask_does():
    blue, _, red = np.median(maps.uv_template(512)[maps.uv_mask("lips") == 1], axis=0)
    assert red > blue + 30
    with pytest.raises(ValueError, match="left_brow"):
        maps.uv_mask("eyebrow")
