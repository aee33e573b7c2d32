import dataclasses
import pickle

import cv2
import numpy as np
import pytest

import ddfa_rt
from ddfa_rt import maps
from ddfa_rt.base import geometry


def tracked(image, **options):
    (face,) = ddfa_rt.Tracker(device="cpu", **options).update(image)
    return face


def test_a_face_is_immutable_and_small_when_pickled(face):
    for array in (
        face.landmarks,
        face.parameters,
        face.vertices,
        face.vertices_mm,
        face.triangles,
        face.uv,
        face.pose.rotation,
        face.gaze,
    ):
        assert not array.flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        face.id = 5
    face.blendshapes["jawOpen"] = 7
    assert face.blendshapes["jawOpen"] < 1
    packed = pickle.dumps(face)
    assert len(packed) < 3500
    np.testing.assert_array_equal(pickle.loads(packed).vertices_mm, face.vertices_mm)


def test_the_mesh_holds_the_landmarks_and_faces_outwards(face):
    assert np.linalg.norm(face.landmarks[:, None] - face.vertices, axis=-1).min(1).max() < 7
    assert geometry.vertex_normals(face.vertices, face.triangles)[:, 2].mean() < -0.3
    assert face.uv.shape == (len(face.vertices), 2)
    assert 0 <= face.uv.min() < face.uv.max() <= 1
    assert face.box == pytest.approx(geometry.bounding_box(face.landmarks))
    assert face.landmarks_mm[[0, 16]].mean(0) == pytest.approx([0, -18, -18], abs=12)  # Just before and above the ears.


def test_a_turned_face_hides_its_far_side_and_its_outline_moves_forward(aligner, turned_face):
    (face,) = aligner.align(turned_face)
    assert face.visible[[0, 3, 30, 36]].all()
    assert not face.visible[12:17].any()
    assert (face.landmarks_2d[13:17, 0] > face.landmarks[13:17, 0] + 8).all()
    np.testing.assert_array_equal(face.landmarks_2d[17:], face.landmarks[17:, :2])


def test_landmarks_outside_the_frame_are_not_visible(aligner, portrait, face):
    (cut,) = aligner.align(portrait[:225], [face.box])
    assert cut.visible[30]
    assert not cut.visible[8]


@pytest.mark.parametrize("corner", [(0, 0), (200, 480), (400, 960)])
def test_the_metric_mesh_projects_onto_the_face(portrait, corner):
    top, left = corner
    face = tracked(np.pad(portrait, ((top, 400 - top), (left, 960 - left), (0, 0))), camera=ddfa_rt.Camera(fov_deg=80))
    pixels = (
        np.column_stack([face.vertices_mm, np.ones(len(face.vertices))])
        @ (face.camera.projection_matrix() @ face.pose.matrix).T
    )
    assert pixels[:, :2] / pixels[:, 2:] == pytest.approx(face.vertices[:, :2], abs=0.01)
    assert 120 < np.ptp(face.vertices_mm[:, 0]) < 175


@pytest.mark.parametrize("turn", [(0, 0.42, 0), (0.2, -0.35, 0)])
def test_turning_the_camera_turns_the_pose_by_as_much(portrait, turn):
    # A camera that turns about its centre sees an exact homography of what it saw, so the truth is known.
    camera = ddfa_rt.Camera(fov_deg=75, width=1280, height=720)
    lens, rotation = camera.projection_matrix()[:, :3], geometry.rotation(geometry.turn(turn))
    ahead = np.pad(portrait, ((200, 200), (480, 480), (0, 0)), mode="edge")
    aside = cv2.warpPerspective(
        ahead, lens @ rotation @ np.linalg.inv(lens), (1280, 720), borderMode=cv2.BORDER_REPLICATE
    )
    before, after = tracked(ahead, camera=camera).pose, tracked(aside, camera=camera).pose
    assert np.degrees(2 * np.arccos(geometry.quaternion(after.rotation.T @ rotation @ before.rotation)[0])) < 3
    assert np.linalg.norm(after.position_mm - rotation @ before.position_mm) < 0.04 * before.position_mm[2]


def test_an_aligner_corrects_for_perspective_only_with_a_camera(aligner, portrait, face):
    aside = np.pad(portrait, ((0, 0), (900, 0), (0, 0)), mode="edge")
    assert aligner.align(aside)[0].pose.yaw_deg == pytest.approx(face.pose.yaw_deg, abs=2)
    (corrected,) = ddfa_rt.Aligner(camera=ddfa_rt.Camera(fov_deg=60), device="cpu").align(aside)
    assert corrected.pose.yaw_deg == pytest.approx(
        face.pose.yaw_deg - 23, abs=3
    )  # Looking at the camera from its right.


def test_distance_follows_focal_length_and_real_width(portrait):
    narrow, wide = (tracked(portrait, camera=ddfa_rt.Camera(fx=1000), face_width_mm=width) for width in (120, 150))
    assert wide.pose.position_mm[2] == pytest.approx(
        1000 * 150 / np.linalg.norm(wide.landmarks[16] - wide.landmarks[0]), rel=0.08
    )
    assert narrow.pose.position_mm == pytest.approx(wide.pose.position_mm * 0.8)


def test_intrinsics_follow_a_change_of_size():
    halved = ddfa_rt.Camera(fx=800, fy=820, cx=649.5, cy=359.5, width=1280, height=720).for_image(640, 360)
    assert halved.projection_matrix().tolist() == [[400, 0, 324.5, 0], [0, 410, 179.5, 0], [0, 0, 1, 0]]


def test_relative_pose(aligner, face, turned_face):
    (turned,) = aligner.align(turned_face)
    assert face.pose.matrix @ turned.pose.relative_to(face.pose).matrix == pytest.approx(turned.pose.matrix)


def test_gaze_is_two_unit_vectors_towards_the_camera(face):
    assert np.linalg.norm(face.gaze, axis=1) == pytest.approx([1, 1])
    assert (face.gaze[:, 2] < -0.95).all()


@pytest.mark.parametrize("style", ["landmarks", "wireframe", "mesh", "axes", "pncc", "depth"])
def test_drawing_changes_a_copy_and_only_near_the_face(portrait, face, style):
    rows, columns = np.nonzero((ddfa_rt.draw(portrait, [face], style=style) != portrait).any(-1))
    assert len(rows) > 200
    assert 70 < columns.min() < columns.max() < 250
    assert ddfa_rt.draw(portrait[:150, :140, 0], [face], style=style).shape == (150, 140, 3)
    assert not ddfa_rt.draw(np.zeros((9, 9), np.uint8), [face], style=style).any()


def test_maps(portrait, face):
    x, y = face.landmarks[30, :2].round().astype(int)
    depth, codes = maps.depth_map([face], portrait.shape), maps.pncc_map([face], portrait.shape)
    assert np.isnan(depth[0, 0])
    assert face.pose.position_mm[2] - depth[y, x] == pytest.approx(120, abs=20)
    assert codes[y, x, [0, 2]] == pytest.approx([0.5, 0], abs=0.03)
    cheek = np.linalg.norm(face.vertices[:, :2] - [130, 170], axis=1).argmin()
    column, row = (face.uv[cheek] * 512).astype(int)
    assert maps.uv_texture(portrait, face)[row, column].astype(int) == pytest.approx(portrait[170, 130], abs=25)
