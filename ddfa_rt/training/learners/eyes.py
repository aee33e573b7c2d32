"""Train the eye network, which reads the lids and the iris from a close crop of each eye."""

from functools import partial
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.backends.cpu.eyes import BLINK, DOWN, HIDDEN, IN, OUT, SQUINT, UP, WIDE
from ddfa_rt.backends.eye_pass import EyePass
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.export import calibrated
from ddfa_rt.training.learners.learner import Learner, channels_last, load_average, run_network, starting_from_base
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis import augment, canvas, props
from ddfa_rt.training.synthesis.samples import Sampler, disturbed, new_samplers

PROPS = props.eye_shadow, props.lashes, props.glasses, props.infrared


def new_eye_network(architecture: Architecture) -> Regressor:
    return channels_last(Regressor(architecture.helpers["eyes"]))


def train_eyes(run: Run) -> bool:
    """Continue `work/eyes.pt`. False if the deadline came before the last step."""
    network, schedule = (
        starting_from_base(run, "eyes", new_eye_network(run.recipe.architecture)),
        run.recipe.eyes.schedule,
    )
    learner = Learner(run.workspace, "eyes", network, schedule)
    samplers = [EyeSampler(one, run, schedule.shard_size) for one in new_samplers(run, schedule.shards, learner.step)]
    losses = [partial(_loss, network, one) for one in samplers]
    for share in (*run.recipe.eyes.self_label_at, 1):
        if not learner.train(losses, round(share * schedule.steps), run.deadline):
            return False
        if learner.step < schedule.steps:
            run.corpus.relabel(run.corpus.labels, samplers[0].shut_logits(learner.average))
    return True


def export_eyes(run: Run) -> dict[str, Weights]:
    network = load_average(run.workspace, "eyes", new_eye_network(run.recipe.architecture))
    inputs = EyeSampler(new_samplers(run, 1, "eyes")[0], run, run.recipe.calibration.samples).draw()[0]
    return {"eyes": calibrated(network, partial(run_network, network, inputs), run.recipe.calibration)}


class EyeSampler:
    def __init__(self, sampler: Sampler, run: Run, faces: int) -> None:
        self._sampler, self._faces, self.settings = sampler, faces, run.recipe.eyes
        self._passes = Passes(run.face_model, run.recipe.architecture, faces, run.workspace.device)
        self._eyes = EyePass(
            self._passes.kernels,
            cast(Any, SimpleNamespace(face_model=run.face_model, architecture=run.recipe.architecture)),
            self._passes.buffers,
        )

    def draw(self) -> tuple[Tensor, Float32Array, Float32Array]:
        """For each eye: the network's input, what it should read, and how much each reading counts."""
        random, corpus, model = self._sampler.random, self._sampler.painter.corpus, self._sampler.painter.model
        drawn = self._sampler.canvases(
            round(self.settings.painted_share * self._faces), repaint_share=0.07, for_eyes=True
        )
        photos = [corpus.pick("eyes", random) or 0 for _ in range(self._faces - len(drawn))]
        drawn += [
            canvas.Canvas(canvas.any_grey(corpus.photos[photo], random), corpus.labels[photo], real=True)
            for photo in photos
        ]
        truth = np.stack([item.parameters for item in drawn])
        points, scales = model.landmarks.in_image(truth)[..., :2], geometry.pixels_per_mm(truth)
        images = [self._spoiled(item.image, *rest) for item, *rest in zip(drawn, points, scales, strict=True)]
        truth[-len(photos) :, BLINK : BLINK + 2] = corpus.shut[photos, None]
        for index in np.flatnonzero(
            random.random(len(truth)) < self.settings.covered_share
        ):  # Eyes that do not show are at rest.
            images[index], truth[index, EXPRESSION] = (
                corpus.backdrop(self._sampler.settings.canvas.size, random, zoom=0.3),
                0,
            )
        start = disturbed(
            np.nan_to_num(truth), random.exponential(self.settings.misfit, len(truth)).clip(0, 0.4), random
        )
        start[:, :4] *= np.exp(random.normal(0, 0.035, (len(truth), 1)))

        def of_each_eye(first: int) -> Float32Array:
            return truth[:, first : first + 2].ravel()

        blink, squint, wide, out, inwards, down, up = map(of_each_eye, (BLINK, SQUINT, WIDE, OUT, IN, DOWN, UP))
        weights = np.tile(np.array(self.settings.loss_weights, np.float32), (len(blink), 1))
        weights[:, 0] *= np.isfinite(blink)
        blink = np.nan_to_num(blink, nan=0.5)
        weights[:, 3:] *= 1.1 - blink[:, None]
        weights[-2 * len(photos) :, 1:] *= np.where(corpus.taught[photos], 1, 0.2).repeat(2)[:, None]
        weights[np.outer(geometry.rotation(truth)[:, 2, 0], [1, -1]).ravel() > HIDDEN] = 0
        wanted = np.column_stack([blink, squint, wide, out - inwards, down - up])
        return self._crops(images, start), wanted, weights

    def shut_logits(self, network: nn.Module) -> Float32Array:
        """(N, 2) for the eyes of each taught photo as it is; NaN for the others."""
        corpus = self._sampler.painter.corpus
        logits, taught = np.full((len(corpus.photos), 2), np.nan, np.float32), np.flatnonzero(corpus.taught)
        for first in range(0, len(taught), self._faces):
            photos = taught[first : first + self._faces]
            crops = self._crops([corpus.photos[photo] for photo in photos], corpus.labels[photos])
            logits[photos] = run_network(network, crops)[: 2 * len(photos), 0].reshape(-1, 2).cpu().numpy()
        return logits

    def _crops(self, images: list[UInt8Array], parameters: Float32Array) -> Tensor:
        self._passes.load(images, parameters)
        self._passes.look(self._eyes.features.values())
        return self._passes.read(self._eyes.inputs["image"])

    def _spoiled(self, image: UInt8Array, points: Float32Array, scale: float) -> UInt8Array:
        """Only the band of the image that holds the eyes, since the rest is never seen."""
        random = self._sampler.random
        x0, y0, x1, y1 = geometry.bounding_box(points[36:48]) + scale * np.array([-28, -32, 28, 32])
        corner = np.clip([x0, y0], 0, np.array(image.shape[::-1]) - 16).astype(int)
        band = np.s_[corner[1] : max(int(y1), corner[1] + 16), corner[0] : max(int(x1), corner[0] + 16)]
        part, image = np.ascontiguousarray(image[band]), image.copy()
        for prop, share in zip(PROPS, self.settings.prop_shares, strict=True):
            if random.random() < share:
                part = prop(part, points - corner, scale, random)
        image[band] = (
            augment.degrade(part, random, self._sampler.settings.camera, blur=0.4) if random.random() < 0.8 else part
        )
        return image


def _loss(network: nn.Module, sampler: EyeSampler) -> tuple[Tensor, dict[str, float]]:
    inputs, *arrays = sampler.draw()
    readings = run_network(network, inputs)
    wanted, weights = (torch.tensor(array, device=readings.device) for array in arrays)
    shut = nn.functional.binary_cross_entropy_with_logits(readings[:, :1], wanted[:, :1], reduction="none")
    # Squint and wide are clamped in use, so below 0 is as good as at it.
    lids = torch.where(wanted[:, 1:3] > 0, readings[:, 1:3], readings[:, 1:3].clamp(min=0))
    misses = (torch.cat([lids, readings[:, 3:]], 1) - wanted[:, 1:]).abs()
    errors = (weights * torch.cat([shut, misses], 1)).mean(0)
    blink, _, _, across, down = errors.detach().tolist()
    return errors.sum(), {"blink": blink / sampler.settings.loss_weights[0], "across": across, "down": down}
