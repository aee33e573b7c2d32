"""How much of an expression the stages mistake for pose and identity."""

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import EXPRESSION, IDENTITY
from ddfa_rt.training.labels.close_ups import mirrored
from ddfa_rt.training.learners.settings import LeakageSettings

USED = np.tile([not name.startswith("eye") for name in BLENDSHAPES], 2)  # The eyes move nothing else.


def corrections(real: np.ndarray, takes: np.ndarray, model: FaceModel, settings: LeakageSettings) -> Float32Array:
    """The `update_close_look` kernel's linear map, from both readings of the expression to the stages' error.

    Only re-expressed faces show a person's resting shape. But a real open mouth tilts the fit and a drawn one does not,
    so the turn is measured on real photos, against the part of the teacher's mesh that no expression moves.
    """
    turns, rest = (_regression(labels, model, settings) for labels in (real, takes))
    return np.column_stack([turns[:, :3], rest[:, 3:]]).astype(np.float32)


def _regression(labels: np.ndarray, model: FaceModel, settings: LeakageSettings) -> FloatArray:
    yaws = geometry.euler_degrees(geometry.rotation(labels["resting_fit"]))[0]  # NaN where it is unknown.
    labels = labels[(np.abs(yaws) < settings.yaw_limit_deg) & ~(labels["doubt_mm"] > settings.most_doubt_mm)]
    if not len(labels):
        raise ValueError("No close-up faces the camera with a known resting pose. Train on more photos.")
    labels = np.concatenate([labels, mirrored(labels, model)])
    fit, rest = labels["fit"], labels["resting_fit"]
    scale = geometry.pixels_per_mm(fit)[:, None]
    turn = geometry.multiply(fit[:, :4] * [1, -1, -1, -1], rest[:, :4]) / scale
    turn *= np.sign(turn[:, :1])
    shift = np.einsum("nij,ni->nj", geometry.rotation(fit)[:, :2, :2], rest[:, 4:6] - fit[:, 4:6]) / scale
    errors = np.column_stack([2 * turn[:, 1:], 2 * turn[:, :1] - 2, shift, (rest - fit)[:, IDENTITY]])
    # What depends on the head's direction, or is shared by all, is no expression's doing.
    facing = 3 * (geometry.rotation(fit) + geometry.rotation(rest))[:, 2, :2]
    causes = np.column_stack(
        [np.nan_to_num(np.column_stack([fit[:, EXPRESSION], labels["expression"]])) * USED, facing]
    )
    causes -= causes.mean(0)
    curvature = causes.T @ causes + settings.ridge * len(causes) * np.eye(causes.shape[1])
    return np.linalg.solve(curvature, causes.T @ errors)[: len(USED)]
