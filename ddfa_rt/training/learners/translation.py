"""Translate the teacher's reading of a real face into our blendshapes.

The teacher sees real and re-expressed faces alike, but on a scale of its own: it leaves shut eyes ajar. On re-expressed
faces the truth is known too, so a small network learns the one from the other.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.regions import BROWS, EYES, MOUTH, NOSE
from ddfa_rt.training.labels.close_ups import mirrored


def translated(real: np.ndarray, examples: np.ndarray, model: FaceModel, steps: int) -> Float32Array:
    """(N, 52) for real labels, NaN where the teacher has none. The examples have its points and the true expression."""
    examples = examples[np.isfinite(examples["teacher"]).all(1)]
    examples = np.concatenate([examples, mirrored(examples, model)])
    features = _features(examples)
    mean, deviation = features.mean(0), features.std(0) + 1e-3
    inputs, wanted = (features - mean) / deviation, torch.tensor(examples["expression"])
    network = nn.Sequential(
        nn.Linear(len(mean), 256),
        nn.GELU(),
        nn.Dropout(0.1),
        nn.Linear(256, 256),
        nn.GELU(),
        nn.Linear(256, len(BLENDSHAPES)),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(inputs), (256,))
        logits = network(inputs[rows] + 0.08 * torch.randn(len(rows), len(mean)))
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits, wanted[rows].nan_to_num(), wanted[rows].isfinite().float()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        rates.step()
    with torch.no_grad():
        return np.asarray(network.eval()((_features(real) - mean) / deviation).sigmoid())


def _features(labels: np.ndarray) -> Tensor:
    """The teacher's blendshapes, the head's direction, and each feature's shape and place in the face."""
    points, irises = labels["landmarks"], labels["irises"][..., :2]
    root = points[:, [36, 39, 42, 45]].mean(1, keepdims=True)
    parts = [np.concatenate([points[:, eye], irises[:, [side]]], 1) for side, eye in enumerate(EYES)]
    parts += [points[:, part] for part in (*BROWS, NOSE, MOUTH)]
    shapes = [
        np.concatenate([part[:, 1:] - part.mean(1, keepdims=True), part.mean(1, keepdims=True) - root], 1)
        for part in parts
    ]
    columns = [
        np.sqrt(labels["teacher"]),
        geometry.rotation(labels["fit"])[:, 2, :2],
        np.concatenate(shapes, 1).reshape(len(points), -1),
    ]
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)
