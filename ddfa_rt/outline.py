"""Landmark marching: slide the hidden side of the jaw line round the cheek to the visible outline."""

from functools import lru_cache

import numpy as np

from ddfa_rt import geometry
from ddfa_rt.arrays import Float32Array
from ddfa_rt.backends.cpu.points import place_one
from ddfa_rt.face_model import FaceModel, Points

JAW = np.array([*range(8), *range(9, 17)])
STEPS = 14
SOFTNESS_MM = 0.5  # Steps that are nearly as far out share the landmark, so that it slides and never jumps.
INNER_END = 0.45  # A path stops at this share of its landmark's distance from the midline, short of the nose and lips.


@lru_cache(maxsize=4)
def _paths(model: FaceModel) -> Points:
    """For each jaw landmark, level steps over the skin towards the front."""
    skin, jaw = model.face.mean, model.landmarks.mean[JAW]
    axis = model.origin[2] * np.array([0, 0, 1], np.float32)
    start = np.arctan2(jaw[:, 0], axis[2] - jaw[:, 2])
    wanted = start[:, None] * np.linspace(1, INNER_END * 0.8, STEPS)
    gaps = np.hypot(
        70 * (np.arctan2(skin[:, 0], axis[2] - skin[:, 2]) - wanted.reshape(-1, 1)),
        skin[:, 1] - jaw[:, 1].repeat(STEPS)[:, None],
    )
    vertices = np.argsort(gaps)[:, :3].astype(np.int32)
    weights = 1 / (np.take_along_axis(gaps, vertices, 1) + 0.5)
    weights /= weights.sum(1, keepdims=True)
    vertices[::STEPS], weights[::STEPS] = model.landmark_vertices[JAW], model.landmark_weights[JAW]
    return model.surface_points(vertices, weights)


def march_jaw(model: FaceModel, parameters: Float32Array, landmarks: Float32Array) -> Float32Array:
    """(68, 2) pixels."""
    paths = _paths(model)
    steps = place_one(parameters, *paths.packed)[0][:, :2].reshape(len(JAW), STEPS, 2)
    down = geometry.rotation(parameters)[:2, 1]
    sideways = np.array([down[1], -down[0]]) / max(float(np.linalg.norm(down)), 1e-6)
    reach = steps @ sideways * np.sign(JAW - 8)[:, None] / geometry.pixels_per_mm(parameters)
    shares = np.exp((reach - reach.max(1, keepdims=True)) / SOFTNESS_MM)
    points = landmarks[:, :2].copy()
    points[JAW] = np.einsum("js,jsd->jd", shares / shares.sum(1, keepdims=True), steps)
    return points
