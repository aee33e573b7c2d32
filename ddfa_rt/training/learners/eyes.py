"""Train the eye network, which reads the lids and the iris from a close crop of each eye."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.backends.cpu.eyes import BLINK, DOWN, HIDDEN, IN, OUT, SQUINT, UP, WIDE
from ddfa_rt.backends.cpu.kernels import CpuKernels
from ddfa_rt.backends.eye_pass import EyePass
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.learner import Learner, channels_last, run_network
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.synthesis import augment, canvas, props
from ddfa_rt.training.synthesis.samples import Sampler, disturbed, new_samplers
from ddfa_rt.training.workspace import Workspace

PAINTED_SHARE = 0.35  # Canvases bring winks, with exact labels. The rest are photos, which are sharper.
PROP_SHARES = {props.eye_shadow: 0.25, props.lashes: 0.2, props.glasses: 0.2, props.infrared: 0.04}
COVERED_SHARE = 0.02
MISFIT = 0.16  # The cascade's error, in the units of `disturbed`.
SELF_LABEL_AT = (0.3, 0.6)
LOSS_WEIGHTS = (1.8, 0.5, 0.5, 1, 1)


def new_eye_network(architecture: Architecture) -> Regressor:
    return channels_last(Regressor(architecture.helpers["eyes"]))


def train_eyes(workspace: Workspace, recipe: Recipe, model: FaceModel, corpus: Corpus, deadline: float) -> bool:
    """Continue `work/eyes.pt`. False if the deadline came before the last step."""
    network = new_eye_network(recipe.architecture).to(recipe.device)
    schedule = recipe.eyes
    samplers = [
        EyeSampler(sampler, recipe.architecture, schedule.batch_size)
        for sampler in new_samplers(corpus, model, recipe.workers)
    ]
    learner, losses = Learner(workspace, "eyes", network, schedule), [partial(_loss, network, one) for one in samplers]
    for share in (*SELF_LABEL_AT, 1):
        if not learner.train(losses, round(share * schedule.steps), deadline):
            return False
        if learner.step < schedule.steps:
            corpus.relabel(corpus.labels, samplers[0].shut_logits(learner.average))
    return True


class EyeSampler:
    def __init__(self, sampler: Sampler, architecture: Architecture, faces: int) -> None:
        self._sampler, self._faces = sampler, faces
        self._passes = Passes(sampler.painter.model, architecture, faces, "cpu")
        self._eyes = EyePass(CpuKernels(), sampler.painter.model, architecture, self._passes.buffers)

    def draw(self) -> tuple[UInt8Array, Float32Array, Float32Array]:
        """For each eye: the network's input, what it should read, and how much each reading counts."""
        random, corpus, model = self._sampler.random, self._sampler.painter.corpus, self._sampler.painter.model
        drawn = self._sampler.canvases(round(PAINTED_SHARE * self._faces), repaint_share=0.07, for_eyes=True)
        photos = [corpus.pick("eyes", random) or 0 for _ in range(self._faces - len(drawn))]
        drawn += [
            canvas.Canvas(canvas.any_grey(corpus.photos[photo], random), corpus.labels[photo], real=True)
            for photo in photos
        ]
        truth = np.stack([item.parameters for item in drawn])
        points, scales = model.landmarks.in_image(truth)[..., :2], geometry.pixels_per_mm(truth)
        images = [self._spoiled(item.image, *rest) for item, *rest in zip(drawn, points, scales, strict=True)]
        truth[-len(photos) :, BLINK : BLINK + 2] = corpus.shut[photos, None]
        for index in np.flatnonzero(random.random(len(truth)) < COVERED_SHARE):  # Eyes that do not show are at rest.
            images[index], truth[index, EXPRESSION] = corpus.backdrop(canvas.SIZE, random, zoom=0.3), 0
        start = disturbed(np.nan_to_num(truth), random.exponential(MISFIT, len(truth)).clip(0, 0.4), random)
        start[:, :4] *= np.exp(random.normal(0, 0.035, (len(truth), 1)))

        def of_each_eye(first: int) -> Float32Array:
            return truth[:, first : first + 2].ravel()

        blink, squint, wide, out, inwards, down, up = map(of_each_eye, (BLINK, SQUINT, WIDE, OUT, IN, DOWN, UP))
        weights = np.tile(np.array(LOSS_WEIGHTS, np.float32), (len(blink), 1))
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

    def _crops(self, images: list[UInt8Array], parameters: Float32Array) -> UInt8Array:
        self._passes.load(images, parameters)
        for step in self._eyes.features.values():
            step()
        return np.array(self._eyes.inputs["image"])

    def _spoiled(self, image: UInt8Array, points: Float32Array, scale: float) -> UInt8Array:
        """Only the band of the image that holds the eyes, since the rest is never seen."""
        random = self._sampler.random
        x0, y0, x1, y1 = geometry.bounding_box(points[36:48]) + scale * np.array([-28, -32, 28, 32])
        corner = np.clip([x0, y0], 0, np.array(image.shape[::-1]) - 16).astype(int)
        band = np.s_[corner[1] : max(int(y1), corner[1] + 16), corner[0] : max(int(x1), corner[0] + 16)]
        part, image = np.ascontiguousarray(image[band]), image.copy()
        for prop, share in PROP_SHARES.items():
            if random.random() < share:
                part = prop(part, points - corner, scale, random)
        image[band] = augment.degrade(part, random, blur=0.4) if random.random() < 0.8 else part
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
    return errors.sum(), {"blink": blink / LOSS_WEIGHTS[0], "across": across, "down": down}
