"""Our landmarks and irises from the teacher's 478 points."""

import numpy as np
from scipy.spatial.distance import cdist

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import EXPRESSION, IDENTITY, PARAMETER_COUNT
from ddfa_rt.training.labels.correspondence import SKIN_POINTS, TEACHER_IRISES, Correspondence
from ddfa_rt.training.run import Run

NEAREST = 5
RIGID_MM = 3


class TeacherPoints:
    def __init__(self, run: Run) -> None:
        base = run.base
        arrays = base.arrays("fitter") if base else run.workspace.load("fitter.npz", "fit")
        match = Correspondence(*(arrays[name] for name in Correspondence._fields))
        self.mirror, self._blend = match.mirror, _landmark_blend(run.face_model, match)
        surface = run.face_model.surface_points(match.vertices, match.weights)
        moves = np.linalg.norm(surface.basis[-len(BLENDSHAPES) :].reshape(len(BLENDSHAPES), -1, 3), axis=-1).max(0)
        self._rigid, self._rigid_mm = match.numbers[moves < RIGID_MM], surface.mean[moves < RIGID_MM]

    def upright_turn(self, points: FloatArray) -> FloatArray:
        """The (..., 4) quaternion of the head's yaw and pitch, from the rigid ones of (..., 478, 3) points."""
        matrix, _ = geometry.similarity(self._rigid_mm, points[..., self._rigid, :])
        yaw, pitch, _ = np.radians(geometry.euler_degrees(matrix / np.linalg.norm(matrix, axis=-1, keepdims=True)))[
            ..., None
        ]
        return geometry.multiply(geometry.turn(pitch * [-1, 0, 0]), geometry.turn(yaw * [0, -1, 0]))

    def landmarks(self, points: FloatArray) -> FloatArray:
        """(..., 68, 2) for (..., 478, 2)."""
        return np.asarray(self._blend @ points)

    def irises(self, points: FloatArray) -> FloatArray:
        """(..., 2, 3) x, y and radius. Four points ring each centre, and a turn shortens only some of their spokes."""
        centres = points[..., TEACHER_IRISES, :]
        rings = points[..., np.add.outer(TEACHER_IRISES, range(1, 5)), :]
        return np.concatenate([centres, np.linalg.norm(rings - centres[..., None, :], axis=-1).max(-1)[..., None]], -1)


def _landmark_blend(model: FaceModel, match: Correspondence) -> FloatArray:
    """(68, 478): each landmark as a mix of the teacher's points near it, which holds for any person and expression."""
    random, skin = np.random.default_rng(0), match.numbers < SKIN_POINTS
    shapes = np.zeros((60, PARAMETER_COUNT), np.float32)
    shapes[:, IDENTITY] = random.normal(0, 1, shapes[:, IDENTITY].shape)
    shapes[:, EXPRESSION] = 0.5 * random.random(shapes[:, EXPRESSION].shape) ** 4
    points = model.surface_points(match.vertices[skin], match.weights[skin]).in_head(shapes)[..., :2]
    points, wanted = (
        np.moveaxis(x, 1, 0).reshape(x.shape[1], -1) for x in (points, model.landmarks.in_head(shapes)[..., :2])
    )
    blend = np.zeros((len(wanted), len(match.mirror)))
    for row, landmark, distances in zip(blend, wanted, cdist(wanted, points) / np.sqrt(len(shapes)), strict=True):
        near = distances.argsort()[:NEAREST]
        gaps = (points[near] - landmark).astype(float)
        weights = np.linalg.solve(
            gaps @ gaps.T / len(shapes) + np.diag(0.01 * distances[near] ** 2 + 1e-6), np.ones(NEAREST)
        )
        row[match.numbers[skin][near]] = weights / weights.sum()
    return blend
