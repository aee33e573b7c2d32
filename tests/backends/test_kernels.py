"""What the features mean. tests/backends/cuda shows that the CUDA twins give the same."""

import numpy as np
import pytest

from ddfa_rt.backends.buffers import Buffers, Guide, frame_record
from ddfa_rt.backends.cpu.kernels import CpuKernels
from ddfa_rt.base import geometry
from ddfa_rt.base.rasteriser import render
from ddfa_rt.networks.architecture import Architecture

ARCHITECTURE = Architecture()


def features(model, image, turn=(0, 0, 0), scale=1.0, centre=(200, 150)):
    kernels = CpuKernels()
    buffers = Buffers(kernels, Guide(kernels, model.face_model, ARCHITECTURE), ARCHITECTURE, 1)
    buffers.frames[0], buffers.fits[0, :4], buffers.fits[0, 4:6] = (
        frame_record(image),
        geometry.turn(turn) * scale**0.5,
        centre,
    )
    for step in buffers.features.values():
        step()
    return buffers


@pytest.mark.parametrize("scale", [0.5, 1, 3])
def test_crop_is_centred_scaled_and_turned_upright(model, scale):
    # A head rolled a quarter turn clockwise has its chin towards the image's left. Put a spot 40 mm that way.
    y, x = np.mgrid[:800, :900]
    image = (250 * np.exp(-((x - 450.3 + 40 * scale) ** 2 + (y - 400.6) ** 2) / (2 * (7 * scale) ** 2))).astype(
        np.uint8
    )
    grey = features(model, image, (0, 0, np.pi / 2), scale, (450.3, 400.6)).greys[0]
    spot = grey - grey.min()
    centre = [(spot * axis).sum() / spot.sum() for axis in np.mgrid[:96, :96]]
    assert centre == pytest.approx([47.5 + 40 * 96 / 205, 47.5], abs=0.05)


def test_crop_ignores_exposure(model, portrait):
    bright, dim = (features(model, image).greys for image in (portrait, portrait // 2 + 9))
    assert np.abs(bright - dim).mean() < 0.5


def test_pncc_codes_the_mean_face_where_it_lies(model, portrait):
    codes = (features(model, portrait).inputs["stack"][0, ..., 5:] - 128.0) / 126
    for point in model.face_model.landmarks.mean[[21, 30, 36, 54, 57]]:
        column, row = np.round(point[:2] * 48 / 205 + 23.5).astype(int)
        assert codes[row, column] == pytest.approx(model.face_model.codes(point), abs=0.06)
    assert not codes[0].any()


def test_the_nearer_surface_wins_and_back_faces_are_skipped():
    corners = np.array([[0, 0], [0, 9], [9, 0]])
    vertices = np.concatenate([np.column_stack([corners, np.full(3, depth)]) for depth in (5, 2, 7, 1)])
    triangles = np.array([[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 11, 10]], np.int32)
    values, depth = render(vertices, triangles, vertices, (10, 10))
    assert depth[2, 3] == pytest.approx(2)
    assert values[2, 3] == pytest.approx([3, 2, 2])
    assert not values[8, 8].any()


def test_paf_takes_patches_at_the_anchors_and_halves_the_hidden_ones(model):
    ramp = np.tile(np.linspace(0, 255, 400), (300, 1)).astype(np.uint8)
    buffers = features(
        model, ramp, (0, -1, 0)
    )  # The nose points to the right, so the face's right-hand columns are hidden.
    at_anchors = np.interp(2 * buffers.anchors[0, 0] + 0.5, np.arange(96), buffers.greys[0, 40]).reshape(24, 24)
    means = buffers.inputs["patches"][0].mean(-1) - 128
    assert means[4, :10] == pytest.approx(at_anchors[4, :10], abs=1)
    assert means[4, -4:] == pytest.approx(at_anchors[4, -4:] / 2, abs=1)
    assert np.abs(at_anchors[4, -4:]).max() > 15


def test_update_moves_in_the_crops_frame(model, portrait):
    buffers = features(model, portrait, (0, 0, np.pi / 2), 2)
    before = buffers.fits[0].copy()
    buffers.changes[0, [4, 205, 206]] = 0.1, 2, -1
    buffers.update()
    assert buffers.fits[0, :4] == pytest.approx(before[:4], abs=1e-6)
    assert buffers.fits[0, 4:6] - before[4:6] == pytest.approx([0, 0.1 * 205 * 2], abs=1e-3)
    assert buffers.fits[0, [205, 206, 257]].tolist() == [1, 0, 0.5]
