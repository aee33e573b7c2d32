"""Tie the teacher's points to the surface of the face model."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, Int32Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import EXPRESSION, PARAMETER_COUNT
from ddfa_rt.training.shape import anatomy, surface

# The teacher's numbers for the chains in `anatomy.CHAINS`, and for single iBUG points on the subject's left.
TEACHER_CHAINS = {
    "upper_lid": (362, 398, 384, 385, 386, 387, 388, 466, 263),
    "lower_lid": (362, 382, 381, 380, 374, 373, 390, 249, 263),
    "upper_lip": (0, 267, 269, 270, 409, 291),
    "lower_lip": (17, 314, 405, 321, 375, 291),
    "upper_seam": (13, 312, 311, 310, 415, 308),
    "lower_seam": (14, 317, 402, 318, 324, 308),
}
TEACHER_LANDMARKS = {168: 27, 4: 30, 2: 33, 152: 8}
TEACHER_IRISES = 473, 468  # The subject's left, then right.
SKIN_POINTS = 468


class Correspondence(NamedTuple):
    numbers: Int32Array  # (P,) the teacher's points that are used
    vertices: Int32Array  # (P, 3) and
    weights: FloatArray  # (P, 3): where each lies on the surface
    on_contour: FloatArray  # (P,) 1 on the lids, irises and lips, which the teacher places most exactly
    lids: (
        Int32Array  # (2, 2, 9): the teacher's numbers along the upper and lower lid, of the left eye and then the right
    )
    mirror: Int32Array  # (478,) each of the teacher's points' twin


def teacher_mirror(views: Float32Array) -> Int32Array:
    """Each point's twin on the other side of the face, from (N, 2, 478, 3) labels."""
    both = views[np.isfinite(views).all((1, 2, 3))][:300]
    return np.asarray(linear_sum_assignment(sum(cdist(plain, flipped) for plain, flipped in both))[1], np.int32)


def correspond(
    model: FaceModel, resting_labels: Float32Array, mirror: Int32Array, clearance_mm: float
) -> Correspondence:
    """Bend the teacher's mean resting face onto ours by the features, and drop its other points onto our skin."""
    number = np.zeros(model.source_vertices.max() + 1, np.int32)
    number[model.source_vertices] = np.arange(len(model.source_vertices))
    landmarks = surface.Binding(model.landmark_vertices, model.landmark_weights)
    resting = _aligned(resting_labels, model)[0].mean(0)
    resting = (resting + resting[mirror] * [-1, 1, 1]) / 2

    numbers = [*TEACHER_LANDMARKS, TEACHER_IRISES[0]]
    parts = [
        landmarks.rows(list(TEACHER_LANDMARKS.values())),
        surface.Binding(number[[anatomy.IRIS[0]]], np.array([anatomy.IRIS[1]])),
    ]
    for name, chain in TEACHER_CHAINS.items():
        parts.append(
            surface.along(model.mean, number[list(anatomy.CHAINS[name])], surface.length_shares(resting[list(chain)]))
        )
        numbers += chain
    left = surface.join(*parts)
    known, rows = np.unique([*numbers, *mirror[numbers]], return_index=True)
    features = surface.join(left, left.renumbered(surface.mirror_vertices(model.mean))).rows(rows)

    # No linear term: the outline, far from every feature, should stay where the rigid fit put it.
    bend = RBFInterpolator(
        resting[known],
        features.on(model.mean) - resting[known],
        kernel="gaussian",
        epsilon=1 / 22,
        smoothing=0.05,
        degree=-1,
    )
    others = np.setdiff1d(np.arange(SKIN_POINTS), known)
    skin_triangles = model.triangles[model.source_vertices[model.triangles[:, 0]] < min(anatomy.IRIS[0])]
    skin = surface.nearest(model.mean, skin_triangles, resting[others] + bend(resting[others]))
    on_contour = ~np.isin(known, list(TEACHER_LANDMARKS))
    clear = cdist(skin.on(model.mean), features.on(model.mean)[on_contour]).min(1) > clearance_mm

    binding = surface.join(features, skin.rows(clear))
    lids = np.array([TEACHER_CHAINS["upper_lid"], TEACHER_CHAINS["lower_lid"]], np.int32)
    return Correspondence(
        np.concatenate([known, others[clear]]),
        *binding,
        np.concatenate([on_contour, np.zeros(clear.sum())]),
        np.stack([lids, mirror[lids]]),
        mirror,
    )


def landmark_blend(model: FaceModel, match: Correspondence) -> FloatArray:
    """(68, P): each landmark as a mean of the teacher's nearest points, found with the lips apart."""
    agape = np.zeros(PARAMETER_COUNT)
    agape[EXPRESSION][BLENDSHAPES.index("jawOpen")] = 0.5
    weights = (
        cdist(model.landmarks.in_head(agape), model.surface_points(match.vertices, match.weights).in_head(agape)) + 1
    ) ** -4
    return np.asarray(weights / weights.sum(1, keepdims=True))


def at_rest(labels: Float32Array, model: FaceModel) -> Float32Array:
    """Those of (N, 478, 3) labels that face the camera with open eyes, shut lips and no smile."""
    faces, rotations = _aligned(labels, model)
    x, y = faces[..., 0].T, faces[..., 1].T
    smile = x[291] - x[61] + 2 * y[13] - y[291] - y[61]
    signs = [y[14] - y[13], smile, y[374] + y[145] - y[386] - y[159], rotations[:, 2, 2]]
    gap, smile, eyes, frontal = (rankdata(sign) / len(sign) for sign in signs)
    return labels[(gap < 0.35) & (smile < 0.55) & (eyes > 0.45) & (frontal > 0.5)]


def _aligned(labels: Float32Array, model: FaceModel) -> tuple[FloatArray, FloatArray]:
    """The labels in the model's frame, and the rotations that took them there."""
    pairs = {**TEACHER_LANDMARKS, 263: 45, 33: 36, 362: 42, 133: 39, 291: 54, 61: 48, 454: 15, 234: 1}
    matrix, shift = geometry.similarity(labels[:, list(pairs)], model.landmarks.mean[list(pairs.values())])
    return labels @ np.swapaxes(matrix, 1, 2) + shift, matrix / np.linalg.norm(matrix, axis=2, keepdims=True)
