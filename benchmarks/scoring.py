"""The measures. docs/benchmarks.md defines them."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import rankdata

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, FloatArray
from ddfa_rt.model_folder import open_model

TEMPLATE = open_model().face_model.landmarks.mean  # (68, 3), the head's frame for `adapted`.


def errors(predicted: FloatArray, truth: FloatArray) -> FloatArray:
    """Each face's mean x-y distance over (N, 68, 2 or more) points, in per cent of the true box's size."""
    distance = np.linalg.norm(predicted[..., :2] - truth[..., :2], axis=-1).mean(-1)
    return 100 * distance / geometry.box_size(geometry.bounding_box(truth))


def by_yaw(values: np.ndarray, yaw_deg: FloatArray) -> list[float]:
    """The means for 0-30, 30-60 and over 60 degrees, NaN values left out."""
    bins = np.digitize(np.abs(yaw_deg), [30, 60], right=True)
    return [float(np.nanmean(values[bins == number])) for number in range(3)]


def halves(usable: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Both ways round, the photos to fit on and the photos to score."""
    even = np.arange(len(usable)) % 2 == 0
    return [(half & usable, ~half) for half in (even, ~even)]


def adapted(predicted: FloatArray, truth: FloatArray, template: FloatArray) -> FloatArray:
    """(N, 68, 2): each half of (N, 68, 2 or 3) predictions, moved by head-frame offsets fitted on the other half.

    The head's frame is the rigid fit of `template` to a prediction, so that any tracker is treated alike.
    """
    found = np.isfinite(predicted).all((1, 2))
    frames = np.full((len(predicted), 2, predicted.shape[2]), np.nan)
    frames[found] = geometry.similarity(template, predicted[found])[0][:, :2]
    size = geometry.box_size(geometry.bounding_box(truth))[:, None, None]
    result = predicted[..., :2].copy()
    for fit, score in halves(found & (errors(predicted, truth) < 15)):
        gaps = ((truth[..., :2] - predicted[..., :2]) / size)[fit].transpose(0, 2, 1).reshape(-1, truth.shape[1])
        offsets = np.linalg.lstsq((frames / size)[fit].reshape(-1, predicted.shape[2]), gaps, rcond=None)[0]
        result[score] += (frames[score] @ offsets).transpose(0, 2, 1)
    return result


def pose_errors(rotations: FloatArray, pitch_yaw_roll_deg: FloatArray) -> FloatArray:
    """(N, 3) absolute errors in the set's angles, after one constant rotation; NaN where the set's exceed 99."""
    signs = np.array([-1, 1, 1])
    truth = Rotation.from_euler("XYZ", pitch_yaw_roll_deg * signs, degrees=True)
    usable = np.abs(pitch_yaw_roll_deg).max(1) <= 99
    predicted = Rotation.from_matrix(rotations)
    result = np.full_like(pitch_yaw_roll_deg, np.nan)
    for fit, score in halves(usable):
        constant = (predicted[fit].inv() * truth[fit]).mean()
        angles = (predicted[score] * constant).as_euler("XYZ", degrees=True) * signs
        result[score] = np.abs((angles - pitch_yaw_roll_deg[score] + 180) % 360 - 180)
    return np.where(usable[:, None], result, np.nan)


def pupil_errors(predicted: FloatArray, truth: FloatArray) -> FloatArray:
    """(N, 68) distances between 2D points, in per cent of the true distance between the eyes' centres."""
    return 100 * np.linalg.norm(predicted - truth, axis=-1) / pupil_distances(truth)[:, None]


def pupil_distances(points: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.norm(points[:, 36:42].mean(1) - points[:, 42:48].mean(1), axis=-1))


def mouth_width_slope(predicted: FloatArray, truth: FloatArray) -> float:
    """Of the read width against the true one, both over the true pupils' distance. Under 1, smiles are read short."""
    read, true = (np.linalg.norm(p[:, 54] - p[:, 48], axis=-1) / pupil_distances(truth) for p in (predicted, truth))
    return float(np.polyfit(true, read, 1)[0])


def overlap(first: FloatArray, second: FloatArray) -> FloatArray:
    """Intersection over union of (..., 4) boxes."""
    shared = np.maximum(
        np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2]), 0
    ).prod(-1)
    return np.asarray(shared / (geometry.box_size(first) ** 2 + geometry.box_size(second) ** 2 - shared))


def ground_truth_error(predicted: FloatArray, truth: FloatArray) -> float:
    """The nose paper's GTE: mean 3D distance, depths centred, in per cent of the outer eye corners' distance."""
    gaps = predicted - truth
    gaps[..., 2] -= gaps[..., 2].mean(-1, keepdims=True)
    return float(
        100 * np.mean(np.linalg.norm(gaps, axis=-1).mean(-1) / np.linalg.norm(truth[:, 45] - truth[:, 36], axis=-1))
    )


def cross_view_error(views: FloatArray) -> float:
    """The same between every two of (people, views, 68, 3) predictions, after the best similarity between them."""
    first, second = (
        views[:, order].reshape(-1, *views.shape[2:]) for order in np.nonzero(~np.eye(views.shape[1], dtype=bool))
    )
    matrix, shift = geometry.similarity(first, second)
    return ground_truth_error(first @ np.swapaxes(matrix, 1, 2) + shift, second)


def best_match(faces: Sequence[FloatArray], truth: FloatArray) -> FloatArray:
    """The landmarks that overlap the true ones most; NaN if none do."""
    overlaps = [overlap(geometry.bounding_box(face), geometry.bounding_box(truth)) for face in faces]
    return faces[int(np.argmax(overlaps))] if max(overlaps, default=0) > 0 else np.full((68, 3), np.nan)


def auc(values: FloatArray, positive: BoolArray) -> float:
    """The chance that a positive's value is above a negative's, with a tie as half. NaN values are left out."""
    known = np.isfinite(values)
    ranks = rankdata(values[known])[positive[known]]
    return float((ranks.mean() - (len(ranks) + 1) / 2) / (known.sum() - len(ranks)))


def runs(flags: BoolArray) -> np.ndarray:
    """(N, 2): the first and last place of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2) - [0, 1]


def blink_matches(closed: BoolArray, blink_ids: np.ndarray) -> tuple[list[bool], list[int]]:
    """Whether each run of closed frames is right, and how many runs each labelled blink gets, in one clip.

    A run is right if it comes within a frame of a labelled blink. `blink_ids` is -1 outside those.
    """
    near = [set(blink_ids[max(first - 1, 0) : last + 2].tolist()) - {-1} for first, last in runs(closed)]
    labelled = np.unique(blink_ids[blink_ids >= 0])
    return [bool(ids) for ids in near], [sum(blink in ids for ids in near) for blink in labelled]


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if recall else 0.0


def correlation_within(groups: np.ndarray, values: FloatArray, truth: FloatArray) -> float:
    """The mean over groups of the correlation within each. NaN values are left out."""
    members = [(groups == group) & np.isfinite(values) for group in np.unique(groups)]
    return float(np.mean([np.corrcoef(values[each], truth[each])[0, 1] for each in members if each.sum() > 2]))
