"""MediaPipe's 478 points, as fixed points of our mesh."""

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.mesh_data import mesh_data
from ddfa_rt.morphable.regions import EYES

SKIN_POINTS = 468
AROUND_IRIS = np.array([[0, 0, 0], [1, 0, 0], [0, -1, 0], [-1, 0, 0], [0, 1, 0]])  # In the head's frame.
IRIS_BULGE_MM = 1.5  # In front of the lids' middle.


def shape_terms(model: FaceModel, parameters: Float32Array, landmarks: Float32Array) -> FloatArray:
    """(71, 3) pixels: a millimetre along each of the head's axes, then how each landmark differs from the mean face's.

    They turn with the head, so a point that is offset from the mesh by a sum of them holds at any pose.
    """
    unusual = landmarks - geometry.project(parameters, model.landmarks.mean)
    return np.vstack([geometry.scaled_rotation(parameters).T, unusual - unusual.mean(0)])


def mediapipe_points(
    model: FaceModel, parameters: Float32Array, vertices: Float32Array, landmarks: Float32Array, irises: Float32Array
) -> Float32Array:
    """(478, 3) pixels, from `Face`'s arrays of those names."""
    table, terms = mesh_data("mediapipe"), shape_terms(model, parameters, landmarks)
    skin = np.einsum("pkd,pk->pd", vertices[table["vertices"]], table["weights"]) + table["offsets"] @ terms
    depths = landmarks[EYES, 2].mean(1) - IRIS_BULGE_MM * terms[2, 2]
    centres, rim = np.column_stack([irises[:, :2], depths]), AROUND_IRIS @ geometry.rotation(parameters).T
    left, right = centres[:, None] + irises[:, 2, None, None] * rim
    return np.vstack([skin, right, left], dtype=np.float32)
