"""Turn the checkpoints into a model folder."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.model_folder import ModelFolder, write_model
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Stream
from ddfa_rt.networks.onnx_graph import network_graph
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.detector import new_detector
from ddfa_rt.training.learners.eyes import EyeSampler, new_eye_network
from ddfa_rt.training.learners.learner import Learner, load_average, run_network
from ddfa_rt.training.learners.nose import fit_constants, new_nose_networks, nose_batch
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.refiner import new_refiner, refiner_batch
from ddfa_rt.training.learners.stages import new_stages
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.synthesis.canvas import Painter
from ddfa_rt.training.synthesis.collage import Collager
from ddfa_rt.training.synthesis.samples import Sampler
from ddfa_rt.training.workspace import Workspace

CALIBRATION_SAMPLES = 128
KEPT_SHARE = 0.99998  # Of a layer's activations; the rest saturate in int8.


@torch.no_grad()
def export_model(
    workspace: Workspace, recipe: Recipe, model: FaceModel, corpus: Corpus, folder: Path, base: ModelFolder | None
) -> None:
    """With a base model, only the stages are new."""
    architecture = recipe.architecture
    files = base.files() if base else {}
    files |= {
        f"{name}.npz": workspace.require(f"{name}.npz", step).read_bytes()
        for name, step in (("face_model", "face-model"), ("fitter", "fit"))
    }

    def add(name: str, network: nn.Module, run: Callable[[], object], **extras: np.ndarray) -> None:
        files.update(network_files(architecture, name, _calibrated(network, run) | extras))

    sampler = Sampler(Painter(corpus, model, np.random.default_rng(0)))
    samples, passes = sampler.draw(CALIBRATION_SAMPLES), Passes(model, architecture, CALIBRATION_SAMPLES, "cpu")
    passes.load(samples.images, samples.start)
    for number, stage in enumerate(load_average(workspace, "cascade", new_stages(architecture, shared=False)), 1):
        add(f"stage{number}", stage, partial(passes.run, stage))
    if not base:
        detector = load_average(workspace, "detector", new_detector(recipe))
        collages = np.stack(
            [collage.image for collage in Collager(sampler, architecture.detector_faces).draw(CALIBRATION_SAMPLES // 2)]
        )
        add(
            "detector",
            detector,
            partial(run_network, detector, collages[..., None]),
        )
        helpers = {
            "eyes": load_average(workspace, "eyes", new_eye_network(architecture)),
            "refiner": load_average(workspace, "refiner", new_refiner(architecture)),
            **load_average(workspace, "nose", new_nose_networks(architecture)),
        }
        inputs = nose_batch(sampler, architecture, CALIBRATION_SAMPLES)[0]
        inputs["eyes"] = EyeSampler(sampler, architecture, CALIBRATION_SAMPLES).draw()[0]
        inputs["refiner"] = refiner_batch(
            corpus, model, architecture, corpus.teacher, CALIBRATION_SAMPLES, sampler.random
        )[0]
        constants = np.array(
            fit_constants(model, architecture, sampler.draw(8 * CALIBRATION_SAMPLES).truth), np.float32
        )
        for name, network in helpers.items():
            extras = {"constants": constants} if name == "nose_pose" else {}
            add(
                name,
                network,
                partial(run_network, network, inputs[name]),
                **extras,
            )
    write_model(folder, architecture, files)


def network_files(architecture: Architecture, name: str, weights: Weights) -> dict[str, bytes]:
    archive, stored = io.BytesIO(), dict[str, Any]()
    for key, array in weights.items():
        stored[key] = array.astype(_stored_type(array))
    np.savez(archive, **stored)
    return {f"{name}.npz": archive.getvalue(), f"{name}.onnx": network_graph(architecture, name, weights, "int8")}


def start_from(base: ModelFolder, workspace: Workspace, recipe: Recipe) -> None:
    """Lay out a workspace as if it had made this model, at step 0."""
    if (workspace.work / "cascade.pt").exists():
        return
    for name in ("face_model.npz", "fitter.npz"):
        with workspace.writing(name) as path:
            path.write_bytes(base.read(name))
    stages = new_stages(base.architecture, shared=False)
    for number, stage in enumerate(stages, 1):
        weights = base.weights(f"stage{number}")
        stage.load_state_dict({name: torch.tensor(weights[name]) for name in stage.state_dict()})
    Learner(workspace, "cascade", stages, recipe.cascade).save()


def _calibrated(network: nn.Module, run: Callable[[], object]) -> Weights:
    """The weights at the precision that is stored, and the range of each convolution's output during the run."""
    ranges: dict[nn.Module, float] = {}

    def record(norm: nn.Module, _: object, output: Tensor) -> None:
        ranges[norm] = max(float(np.quantile(output.float().numpy(), KEPT_SHARE)), 1e-3)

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
