"""Turn the checkpoints into a model folder."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt import onnx_graph
from ddfa_rt.face_model import FaceModel
from ddfa_rt.model_folder import write_model
from ddfa_rt.network import Stream
from ddfa_rt.training.canvas import Painter
from ddfa_rt.training.collage import Collager
from ddfa_rt.training.corpus import Corpus
from ddfa_rt.training.detector import new_detector
from ddfa_rt.training.passes import Passes
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.samples import Sampler
from ddfa_rt.training.stages import new_stages
from ddfa_rt.training.workspace import Workspace
from ddfa_rt.weights import Weights

CALIBRATION_SAMPLES = 128
KEPT_SHARE = 0.99998  # Of a layer's activations; the rest saturate in int8.


@torch.no_grad()
def export_model(workspace: Workspace, recipe: Recipe, model: FaceModel, folder: Path) -> None:
    architecture = recipe.architecture
    stages, detector = new_stages(architecture, shared=False).eval(), new_detector(recipe).eval()
    for name, network in (("cascade", stages), ("detector", detector)):
        network.load_state_dict(torch.load(workspace.require(f"{name}.pt", name), "cpu", weights_only=True)["average"])

    sampler = Sampler(Painter(Corpus(workspace), model, np.random.default_rng(0)))
    samples, passes = sampler.draw(CALIBRATION_SAMPLES), Passes(model, architecture, CALIBRATION_SAMPLES, "cpu")
    passes.load(samples.images, samples.start)
    files = {"face_model.npz": workspace.require("face_model.npz", "face-model").read_bytes()}
    for number, stage in enumerate(stages, 1):
        with _calibrated(stage) as weights:
            passes.run(stage)
        files |= {f"stage{number}.npz": _archive(weights), f"stage{number}.onnx": onnx_graph.stage_graph(architecture, weights, "int8")}
    with _calibrated(detector) as weights:
        detector(torch.tensor(np.stack([collage.image for collage in Collager(sampler).draw(CALIBRATION_SAMPLES // 2)])[..., None]))
    files |= {"detector.npz": _archive(weights), "detector.onnx": onnx_graph.detector_graph(architecture, weights, "int8")}
    write_model(folder, architecture, files)


@contextmanager
def _calibrated(network: nn.Module) -> Iterator[Weights]:
    """The weights at the precision that is stored, and the range of each convolution's output while in the block."""
    ranges: dict[nn.Module, float] = {}

    def record(norm: nn.Module, _: object, output: Tensor) -> None:
        ranges[norm] = max(float(np.quantile(output.float().numpy(), KEPT_SHARE)), 1e-3)

    streams = {name: module for name, module in network.named_children() if isinstance(module, Stream)}
    for stream in streams.values():
        for norm in stream.norms:
            norm.register_forward_hook(record)
    weights = {name: value.numpy().astype(_stored_type(value.numpy())).astype(np.float32) for name, value in network.state_dict().items()}
    yield weights
    weights |= {f"{name}.ranges": np.array([ranges[norm] for norm in stream.norms], np.float32) for name, stream in streams.items()}


def _stored_type(array: np.ndarray) -> type:
    return np.float16 if array.ndim > 1 else np.float32


def _archive(weights: Weights) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **{name: array.astype(_stored_type(array)) for name, array in weights.items()})
    return file.getvalue()
