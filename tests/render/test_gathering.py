import dataclasses

import numpy as np
import pytest
import trimesh

import ddfa_rt
from ddfa_rt import maps, outputs
from ddfa_rt.morphable.layout import EXPRESSION

GREEN, GREY = (0, 255, 0), 120


def at_landmark(texture, face, number):
    model = face.face_model
    column, row = (model.landmark_weights[number] @ face.uv[model.landmark_vertices[number]] * len(texture)).astype(int)
    return texture[row, column].astype(float)


def greenest(texture):
    return (texture[..., 1].astype(int) - texture[..., 2]).max()


def gathered(*views):
    texture = maps.GatheredTexture(128)
    for image, face in views:
        texture.add(image, face)
    return texture.image()


@pytest.fixture
def covered(portrait, face, monkeypatch):
    """A green hand below the nose, and a face with id 1, which knows of it."""
    model, image = face.face_model, portrait.copy()
    below_nose = np.vstack([model.landmarks.mean, model.cover_grid.mean])[:, 1] > model.landmarks.mean[33, 1]
    monkeypatch.setattr(ddfa_rt.Face, "_cover", property(lambda face: np.float32(below_nose * face.id)))
    image[round(face.landmarks[51, 1]) + 6 :] = GREEN
    return image, dataclasses.replace(face, id=1)


def test_a_hand_is_left_out_and_a_bare_view_fills_in(portrait, face, covered):
    assert greenest(gathered(covered)) < 20
    bare = at_landmark(gathered((portrait, face)), face, 57)
    for views in ([covered, (portrait, face)], [(portrait, face), covered]):
        assert at_landmark(gathered(*views), face, 57) == pytest.approx(bare, abs=2)


def test_the_background_stays_off_the_cheeks_though_the_fit_is_too_wide(portrait, face):
    on_head = np.isfinite(maps.depth_map([face], portrait.shape, head=True))
    on_head &= np.roll(on_head, 4, 1) & np.roll(on_head, -4, 1)
    assert greenest(maps.uv_texture(np.where(on_head[..., None], GREY, GREEN).astype(np.uint8), face)) < 10


def test_each_side_comes_from_the_view_that_faces_it(aligner, sample_frames):
    faces = [aligner.align(sample_frames[index])[0] for index in (30, 0, 90)]
    texture = gathered(
        *((np.full_like(sample_frames[0], level), face) for level, face in zip((40, 120, 200), faces, strict=True))
    )
    assert [at_landmark(texture, faces[0], number)[0] for number in (1, 27, 15)] == pytest.approx(
        [40, 120, 200], abs=15
    )


def test_a_face_at_rest_is_preferred_and_a_repeat_is_skipped(portrait, face):
    parameters = face.parameters.copy()
    parameters[EXPRESSION] = 0
    resting, texture = dataclasses.replace(face, parameters=parameters), maps.GatheredTexture(128)
    views = [(portrait * 0, face), (portrait * 0 + GREY, resting), (portrait * 0, resting)]
    assert [texture.add(*view) for view in views] == [True, True, False]
    assert at_landmark(texture.image(), face, 29) == pytest.approx(GREY, abs=10)


def test_a_gltf_keeps_gathering_when_a_face_returns(tmp_path, aligner, sample_frames):
    (right,), (left,) = aligner.align_batch([sample_frames[30], sample_frames[90]])
    with outputs.GltfWriter(tmp_path / "a.glb") as writer:
        for index, (level, faces) in enumerate([(40, [right]), (0, []), (200, [left]), (0, [])]):
            writer.write(ddfa_rt.Frame(np.full_like(sample_frames[0], level), index / 30, index), faces)
    (mesh,) = trimesh.load(tmp_path / "a.glb").geometry.values()
    texture = np.asarray(mesh.visual.material.baseColorTexture)
    assert [at_landmark(texture, left, number)[0] for number in (1, 15)] == pytest.approx([40, 200], abs=15)


def test_with_nothing_to_see(portrait, face):
    with pytest.raises(ValueError, match="add"):
        maps.GatheredTexture().image()
    assert maps.uv_texture(portrait[:4, :4], face, 64) / 1 == pytest.approx(128, abs=1)
