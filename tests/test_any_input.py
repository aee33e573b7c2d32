"""Seeded property tests: whatever comes in, the answer is sound faces or an error that names the cause."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from helpers import WILD, gap, seeded
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.base.rasteriser import render
from ddfa_rt.camera import view_of
from ddfa_rt.face import make_face
from ddfa_rt.render import strokes
from ddfa_rt.render.drawing import PAINTERS

IMAGE_SHAPES = st.tuples(st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 3, 4]))
ARRAYS = arrays(np.uint8, IMAGE_SHAPES) | arrays(
    scalar_dtypes(), IMAGE_SHAPES | array_shapes(min_dims=0, max_dims=4, min_side=0)
)
TURNS = arrays(float, 3, elements=st.floats(-3, 3))

pytestmark = pytest.mark.filterwarnings("error")


def is_sound(face):
    arrays = (face.landmarks, face.landmarks_2d, face.vertices_mm, face.pose.matrix, face.gaze)
    return all(np.isfinite(array).all() for array in arrays) and 0 <= face.confidence <= 1


@seeded(120)
@given(frame=ARRAYS, step=st.sampled_from([1, -1, 2]))
def test_one_odd_frame_never_poisons_a_track(aligner, portrait, frame, step):
    tracker = ddfa_rt.Tracker(device="cpu")
    tracker.update(portrait)
    (before,) = tracker.update(portrait)
    try:
        assert all(map(is_sound, tracker.update(frame[::step] if frame.ndim else frame)))
    except (ValueError, TypeError) as error:
        assert str(error).startswith("image ")
    (after,) = tracker.update(portrait)
    assert after.id == before.id
    assert gap(after, before) < 0.01


@seeded(150)
@given(corner=st.tuples(WILD, WILD), sides=st.tuples(WILD, WILD).map(np.abs), init=st.sampled_from(["box", "nose"]))
def test_any_box_gives_one_sound_face_or_is_named(aligner, portrait, corner, sides, init):
    box = (*corner, corner[0] + float(sides[0]), corner[1] + float(sides[1]))
    try:
        (face,) = ddfa_rt.Aligner(device="cpu", init=init, refine=True).align(portrait, [box])
    except ValueError as error:
        assert str(error).startswith("box (")
    else:
        assert is_sound(face)


@seeded(60)
@given(vertices=arrays(np.float32, (6, 3), elements=WILD))
def test_no_triangle_is_drawn_outside_its_image(vertices):
    triangles = np.array(list(itertools.permutations(range(6), 3)), np.int32)
    guarded = np.zeros((3, 20, 30, 3), np.uint8)
    strokes.wireframe(guarded[1], vertices, triangles, (255, 255, 255), 1.0)
    strokes.dots(guarded[1], vertices, 3.0, (255, 255, 255))
    assert not guarded[[0, 2]].any()
    values, _ = render(vertices, triangles, np.ones((6, 3)), (20, 30))
    assert ((values == 0) | (np.abs(values - 1) < 0.01)).all()


@seeded(30)
@given(x=st.floats(-5000, 5000), y=st.floats(-5000, 5000), scale=st.floats(0.01, 300), turn=TURNS)
def test_a_face_anywhere_is_drawn_and_projects_back_onto_its_pixels(model, face, x, y, scale, turn):
    parameters = face.parameters.copy()
    parameters[:6] = *geometry.turn(turn) * scale**0.5, x, y
    view = view_of(ddfa_rt.Camera(fx=1e5), 64, 48, True, None)
    moved = make_face(0, 1, parameters, model, view, None)
    points = (moved.camera.projection_matrix() @ moved.pose.matrix @ np.c_[moved.landmarks_mm, np.ones(68)].T).T
    assert points[:, :2] / points[:, 2:] == pytest.approx(moved.landmarks[:, :2], abs=0.02 * max(scale, 1))
    assert ddfa_rt.draw(np.zeros((48, 64), np.uint8), [moved], style=list(PAINTERS)).shape == (48, 64, 3)


@seeded(100)
@given(first=TURNS, second=TURNS)
def test_rotations_round_trip_and_compose(first, second):
    turns = geometry.turn([first, second])
    matrices = geometry.rotation(turns)
    assert abs(geometry.quaternion(matrices[0]) @ turns[0]) == pytest.approx(1)
    assert geometry.rotation(geometry.multiply(*turns)) == pytest.approx(matrices[0] @ matrices[1])
    yaw, pitch, roll = np.radians(geometry.euler_degrees(matrices[0]))
    about_z, about_x, about_y = geometry.rotation(geometry.turn([[0, 0, roll], [-pitch, 0, 0], [0, -yaw, 0]]))
    assert abs(pitch) > 1.57 or about_z @ about_x @ about_y == pytest.approx(matrices[0], abs=1e-6)


BEYOND_THE_LIMITS = """
import itertools, resource, numpy as np, psutil, ddfa_rt

aligner = ddfa_rt.Aligner(device="cpu")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 300_000_000,) * 2)
for call in (
    lambda: aligner.align(np.broadcast_to(0.5, (30_000, 30_000, 3))),
    lambda: aligner.align(np.broadcast_to(0.5, (1, 10**9))),
    lambda: aligner.align(np.zeros((9, 9)), itertools.repeat((0, 0, 9, 9))),
    lambda: ddfa_rt.Tracker(max_faces=10**9),
):
    try:
        call()
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
def test_the_limits_refuse_before_any_memory_is_spent():
    lines = subprocess.check_output([sys.executable, "-c", BEYOND_THE_LIMITS], text=True).splitlines()
    assert all(limit in line for line, limit in zip(lines, ("300,000,000", "32,768", "10,000", "1024"), strict=True))
