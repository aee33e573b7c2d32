"""A network's weights as plain arrays, named as in `modules.py`."""

import numpy as np

from ddfa_rt.base.arrays import Float32Array

Weights = dict[str, Float32Array]
NORM_EPSILON = 1e-5


def fold_normalisation(weights: Weights) -> Weights:
    """The same network with each batch normalisation merged into the layer before it."""
    folded = {name: array for name, array in weights.items() if "norms." not in name}
    for name, array in weights.items():
        if "layers." in name:
            layer = name.removesuffix("weight")
            norm = layer.replace("layers.", "norms.")
            gain = weights[norm + "weight"] / np.sqrt(weights[norm + "running_var"] + np.float32(NORM_EPSILON))
            folded[name] = (array.T * gain).T
            folded[layer + "bias"] = weights[norm + "bias"] - gain * weights[norm + "running_mean"]
    return folded
