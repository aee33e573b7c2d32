"""Landmark marching: slide the hidden side of the jaw line round the cheek to the visible outline."""

import math
from functools import lru_cache

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.base.geometry import matrix_entries
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.face_model import FaceModel, Points
from ddfa_rt.morphable.points import place_one

CHIN = 8
JAW = np.array([*range(CHIN), *range(CHIN + 1, 17)])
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
    """(68, 2) pixels. Landmarks that lie off the model's own, as the close look's do, keep that offset."""
    own = place_one(parameters, *model.landmarks.packed)[0]
    return _outermost(parameters, place_one(parameters, *_paths(model).packed)[0], own) + (landmarks - own)[:, :2]


@kernel
def _outermost(p: Float32Array, steps: Float32Array, landmarks: Float32Array) -> Float32Array:
    m = matrix_entries(p[0], p[1], p[2], p[3])
    points, reach = np.empty((len(landmarks), 2), np.float32), np.empty(STEPS)
    for i in range(len(points)):
        points[i, 0], points[i, 1] = landmarks[i, 0], landmarks[i, 1]
    scale = p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + p[3] * p[3]
    gain = 1 / (max(math.hypot(m[1], m[4]), 1e-6 * scale) * scale * SOFTNESS_MM)
    for number, landmark in enumerate(JAW):
        path, furthest = steps[number * STEPS : (number + 1) * STEPS], -np.inf
        for i in range(STEPS):  # Across the head's own down axis, away from the chin.
            reach[i] = (m[4] * float(path[i, 0]) - m[1] * float(path[i, 1])) * (gain if landmark > CHIN else -gain)
            furthest = max(furthest, reach[i])
        x, y, total = 0.0, 0.0, 0.0
        for i in range(STEPS):
            share = math.exp(reach[i] - furthest)
            x, y, total = x + share * path[i, 0], y + share * path[i, 1], total + share
        points[landmark, 0], points[landmark, 1] = x / total, y / total
    return points
