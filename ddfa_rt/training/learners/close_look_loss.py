"""What the close look is trained to minimise."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.morphable.face_model import BLENDSHAPES, BLINKS
from ddfa_rt.morphable.layout import JAW_POINTS
from ddfa_rt.morphable.regions import ACTION_LANDMARKS, INNER_LIPS, LIDS
from ddfa_rt.networks.architecture import POINT_CROPS, READINGS, CloseLook
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL
from ddfa_rt.training.labels.real_expressions import gaze_of
from ddfa_rt.training.learners.settings import CloseLookLoss
from ddfa_rt.training.synthesis.close_samples import CloseSamples

# Among the points that it reads: those of the upper lids and lip, and those below them.
UPPER, LOWER = (np.concatenate([LIDS[:, side].ravel(), INNER_LIPS[side]]) - JAW_POINTS for side in (0, 1))
LEFT, RIGHT = 48 - JAW_POINTS, 54 - JAW_POINTS  # The mouth's corners, in the picture.


def close_look_loss(
    readings: Tensor, copied: Tensor, samples: CloseSamples, look: CloseLook, weights: CloseLookLoss
) -> tuple[Tensor, dict[str, float]]:
    """`copied` is the network's guess at the teacher's blendshapes. What is covered, or unknown, counts for nothing."""

    def mean(error: Callable[..., Tensor], given: Tensor, wanted: np.ndarray, weight: np.ndarray | float) -> Tensor:
        known, goal = (given.new_tensor(array) for array in (np.isfinite(wanted) * weight, np.nan_to_num(wanted)))
        return (error(given, goal, reduction="none") * known).mean()

    entropy, distance = nn.functional.binary_cross_entropy_with_logits, nn.functional.l1_loss
    labels, read = samples.labels, {name: readings[:, part] for name, part in READINGS.items()}
    shown = 1 - np.clip(2 * samples.cover[:, :68] @ ACTION_LANDMARKS.T - 0.3, 0, 1)
    emphasis = np.where(np.isin(np.arange(len(BLENDSHAPES)), BLINKS), weights.blink, 1)
    open_eyes = (1 - 0.9 * np.nan_to_num(labels["expression"][:, BLINKS]) ** 2) * shown[:, BLINKS]
    trust = (labels["trust"] * np.where(samples.real, 1, weights.reexpressed_points))[:, None]
    trust = trust * np.column_stack([1 - 0.7 * samples.cover[:, JAW_POINTS:68], open_eyes])
    trust *= np.where(np.array(POINT_CROPS) == 0, weights.brows_and_nose, 1)
    points, wanted = read["points"].unflatten(1, (-1, 2)) * look.unit_mm, samples.points_mm
    cover = np.where(samples.cover > 0.5, samples.cover, np.maximum(samples.cover, labels["cover"]))
    radius = labels["irises"][..., 2].max(1, keepdims=True) * MM_PER_PIXEL
    parts = {
        "expression": mean(entropy, read["expression"], labels["expression"], shown * emphasis),
        "teacher": mean(entropy, copied, labels["teacher"], shown),
        "gaze": mean(distance, read["gaze"], gaze_of(labels["expression"], look), open_eyes.max(1, keepdims=True)),
        "points": mean(distance, points, wanted, trust[..., None]),
        "gaps": mean(
            distance,
            (points[:, LOWER] - points[:, UPPER])[..., 1],
            (wanted[:, LOWER] - wanted[:, UPPER])[..., 1],
            trust[:, UPPER],
        ),
        "width": mean(
            distance,
            (points[:, RIGHT] - points[:, LEFT])[:, 0],
            (wanted[:, RIGHT] - wanted[:, LEFT])[:, 0],
            trust[:, LEFT],
        ),
        "radius": mean(distance, read["radius"] * look.unit_mm, radius, 1),
        "cover": mean(entropy, read["cover"], cover, 1),
    }
    total = torch.stack([getattr(weights, name) * part for name, part in parts.items()]).sum()
    return total, {name: float(part.detach()) for name, part in parts.items()}
