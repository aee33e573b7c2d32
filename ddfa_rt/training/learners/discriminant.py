"""Fisher's linear discriminant, in place of a network's dense layers."""

from collections.abc import Sequence

import numpy as np
import torch

from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.training.learners.person_settings import DiscriminantSettings

LIFT = 8  # Standard deviations, so that the ReLU lets everything through.


def scatter_within(features: FloatArray, groups: np.ndarray) -> FloatArray:
    """The covariance of (N, F) features about the mean of each one's group."""
    centred = features.copy()
    for group in np.unique(groups):
        centred[groups == group] -= features[groups == group].mean(0)
    return np.asarray(centred.T @ centred / max(len(centred), 1))


def discriminant(
    everyone: FloatArray, withins: Sequence[FloatArray], outputs: int, settings: DiscriminantSettings
) -> FloatArray:
    """(F, outputs): the directions in which people differ most for how little each one varies. Each has variance 1."""
    total = scatter_within(everyone, np.zeros(len(everyone)))
    within = sum(withins, settings.total_weight * total).astype(float)
    variances, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(variances + settings.ridge * variances.mean() + 1e-9)
    variances, axes = np.linalg.eigh(whitening.T @ total @ whitening)
    return np.asarray(whitening @ axes[:, -outputs:] / np.sqrt(np.maximum(variances[-outputs:], 1e-6)))


@torch.no_grad()
def make_linear(network: Regressor, mean: FloatArray, directions: FloatArray) -> None:
    """Have the dense layers give (features - mean) @ directions. The hidden one must be as wide as the output."""
    weight = torch.tensor(directions.T, dtype=torch.float32)
    layer, norm = network.layers[0].state_dict(), network.norms[0].state_dict()
    layer["weight"].copy_(weight)
    norm["running_mean"].copy_(weight @ torch.tensor(mean, dtype=torch.float32))
    for name, value in (("running_var", 1), ("weight", 1), ("bias", LIFT)):
        norm[name].fill_(value)
    network.head.weight.copy_(torch.eye(len(weight)))
    network.head.bias.fill_(-LIFT)
