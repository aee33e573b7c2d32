"""Turn a trained network into a model folder's files."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Stream
from ddfa_rt.networks.onnx_graph import network_graph
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.learners.settings import CalibrationSettings


def network_files(architecture: Architecture, name: str, weights: Weights) -> dict[str, bytes]:
    archive, stored = io.BytesIO(), dict[str, Any]()
    for key, array in weights.items():
        stored[key] = array.astype(_stored_type(array))
    np.savez(archive, **stored)
    return {f"{name}.npz": archive.getvalue(), f"{name}.onnx": network_graph(architecture, name, weights, "int8")}


@torch.no_grad()
def calibrated(network: nn.Module, run: Callable[[], object], settings: CalibrationSettings) -> Weights:
    """The weights at the precision that is stored, and the range of each convolution's output during the run."""
    ranges: dict[nn.Module, float] = {}

    def record(norm: nn.Module, _: object, output: Tensor) -> None:
        ranges[norm] = max(float(np.quantile(output.float().numpy(), settings.kept_share)), 1e-3)

    streams = {name: module for name, module in network.named_children() if isinstance(module, Stream)}
    for stream in streams.values():
        for norm in stream.norms:
            norm.register_forward_hook(record)
    weights = {
        name: value.numpy().astype(_stored_type(value.numpy())).astype(np.float32)
        for name, value in network.state_dict().items()
    }
    run()
    return weights | {
        f"{name}.ranges": np.array([ranges[norm] for norm in stream.norms], np.float32)
        for name, stream in streams.items()
    }


def _stored_type(array: np.ndarray) -> type:
    return np.float16 if array.ndim > 1 else np.float32
