import numpy as np
import pytest
import trimesh

import ddfa_rt
from ddfa_rt import maps, outputs
from ddfa_rt.base.rasteriser import FAR, render
from ddfa_rt.morphable.head import head_points, head_vertices
from ddfa_rt.morphable.layout import EXPRESSION, PARAMETER_COUNT
from ddfa_rt.morphable.mesh_data import mesh_data


def shaped(model, **blendshapes):
    parameters = np.zeros(PARAMETER_COUNT, np.float32)
    for name, value in blendshapes.items():
        parameters[EXPRESSION][ddfa_rt.BLENDSHAPES.index(name)] = value
    return head_points(model.face_model).in_head(parameters)


def parts_seen(head, points):
    numbers = np.zeros((len(points), len(head.parts)))
    for column, vertices in enumerate(head.parts.values()):
        numbers[vertices, column] = 1
    shares, depth = render(2 * points + [100, 0, 0], head.triangles, numbers, (200, 200))
    assert (depth[:150, 50:150] < FAR).all(), "the head is see-through"
    return {name for name, pixels in zip(head.parts, (shares > 0.9).sum((0, 1)), strict=True) if pixels > 10}


def test_the_face_comes_first_and_the_skull_lies_behind(face):
    head, count = face.head, len(face.vertices)
    assert np.array_equal(head.vertices[:count], face.vertices)
    assert np.array_equal(head.triangles[: len(face.triangles)], face.triangles)
    assert head.vertices_mm[:count] == pytest.approx(face.vertices_mm, abs=1e-3)
    assert 190 < np.ptp(head.vertices_mm[:, 2]) < 250
    assert head.uv.shape == (head.triangles.max() + 1, 2)


def test_a_near_head_keeps_its_shape_and_projects_onto_its_pixels(portrait, face):
    (near,) = ddfa_rt.Aligner(camera=ddfa_rt.Camera(fov_deg=80)).align(portrait)
    head = near.head
    back = face.head.vertices_mm[:, 2] > 60
    assert np.ptp(head.vertices_mm[back], axis=0) == pytest.approx(np.ptp(face.head.vertices_mm[back], axis=0), rel=0.1)
    projected = np.insert(head.vertices_mm, 3, 1, axis=1) @ (near.camera.projection_matrix() @ near.pose.matrix).T
    assert projected[:, :2] / projected[:, 2:] == pytest.approx(head.vertices[:, :2], abs=0.01)


def test_the_faces_edge_is_a_smooth_line(face):
    edge = face.vertices_mm[mesh_data("head")["edge"]]
    steps = np.roll(edge, 1, 0) - edge
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    assert np.degrees(np.arccos((steps * np.roll(steps, 1, 0)).sum(1))).max() < 40


def test_only_an_open_mouth_shows_teeth_and_tongue(model, face):
    assert parts_seen(face.head, shaped(model)) == {"skin"}
    assert parts_seen(face.head, shaped(model, jawOpen=1)) >= {"teeth", "tongue"}
    tongue = face.head.parts["tongue"]
    assert shaped(model, tongueOut=1)[tongue, 2].min() < shaped(model)[tongue, 2].min() - 15


def test_the_jaw_carries_the_lower_teeth_alone(model, face):
    drops = (shaped(model, jawOpen=1) - shaped(model))[face.head.parts["teeth"], 1]
    upper, lower = np.split(np.sort(drops), 2)
    assert not upper.any()
    assert lower.min() > 5


def test_the_skin_beside_a_bent_face_follows_it(face):
    moves = head_vertices(face.face_model, face.parameters, face.vertices + np.float32([5, 0, 0])) - face.head.vertices
    assert np.ptp(moves[face.head.triangles, 0], axis=1).max() < 3.5
    assert np.abs(moves[face.head.vertices_mm[:, 2].argmax()]).max() < 1


def test_the_skin_lies_flat_without_a_fold(face):
    head = face.head
    a, b, c = head.uv[head.triangles[np.isin(head.triangles, head.parts["skin"]).all(1)].T]
    assert ((b - a)[:, 1] * (c - a)[:, 0] > (b - a)[:, 0] * (c - a)[:, 1]).all()


def test_the_heads_depth_reaches_above_the_face(portrait, face):
    mask, whole = (maps.depth_map([face], portrait.shape, head=head) for head in (False, True))
    assert np.isfinite(whole).sum() > 1.25 * np.isfinite(mask).sum()
    x, y, _ = face.landmarks[30].astype(int)
    assert whole[y, x] == pytest.approx(mask[y, x])


@pytest.mark.parametrize(("name", "unit_mm"), [("a.obj", 1), ("a.ply", 1), ("a.glb", 1000)])
def test_exports_hold_the_whole_head(tmp_path, portrait, face, name, unit_mm):
    if name == "a.glb":
        with outputs.GltfWriter(tmp_path / name, head=True) as writer:
            writer.write(ddfa_rt.Frame(portrait, 0.0, 0), [face])
    else:
        outputs.save_mesh(tmp_path / name, face, portrait, head=True)
    (mesh,) = trimesh.load_scene(tmp_path / name, process=False).geometry.values()
    assert len(mesh.faces) == len(face.head.triangles)
    assert mesh.extents * unit_mm == pytest.approx(np.ptp(face.head.vertices_mm, axis=0), rel=0.15)
    colours = mesh.visual.to_color().vertex_colors[:, :3].astype(int)
    assert colours[face.head.parts["teeth"]].min() > 130
    assert colours[face.head.parts["mouth"]].max() < 90
