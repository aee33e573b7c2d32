"""Train the landmark refiner, to take the cascade's landmarks to the teacher's."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.fitting.patches import helper_input
from ddfa_rt.fitting.refinement import landmark_squares
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import IDENTITY, PARAMETER_COUNT
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.learner import Learner, channels_last, load_average, run_network
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.stages import new_stages
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.shape.anatomy import MIRRORED_LANDMARKS
from ddfa_rt.training.synthesis import augment
from ddfa_rt.training.synthesis.samples import disturbed
from ddfa_rt.training.workspace import Workspace

# The cascade fits the photos that it learned from better than new ones, so its fits are made a little worse.
JOLT, IDENTITY_JOLT = 0.04, 0.15


def new_refiner(architecture: Architecture) -> Regressor:
    refiner = channels_last(Regressor(architecture.refiner))
    nn.init.zeros_(refiner.head.weight)
    return refiner


def train_refiner(workspace: Workspace, recipe: Recipe, model: FaceModel, corpus: Corpus, deadline: float) -> bool:
    """Continue `work/refiner.pt`. False if the deadline came before the last step."""
    stages = load_average(workspace, "cascade", new_stages(recipe.architecture, shared=False)).to(recipe.device)
    fits, photos = corpus.teacher.copy(), np.flatnonzero(corpus.taught)
    start = disturbed(fits[photos], np.full(len(photos), 0.5), np.random.default_rng(0))
    passes = Passes(model, recipe.architecture, recipe.cascade.batch_size, recipe.device)
    fits[photos] = passes.align(list(stages)[-2:], [corpus.photos[photo] for photo in photos], start)[
        :, :PARAMETER_COUNT
    ]
    refiner = new_refiner(recipe.architecture).to(recipe.device)
    batches = [
        partial(refiner_batch, corpus, model, recipe.architecture, fits, recipe.refiner.batch_size, random)
        for random in np.random.default_rng().spawn(recipe.workers)
    ]
    losses = [partial(_loss, refiner, batch) for batch in batches]
    return Learner(workspace, "refiner", refiner, recipe.refiner).train(losses, recipe.refiner.steps, deadline)


def refiner_batch(
    corpus: Corpus,
    model: FaceModel,
    architecture: Architecture,
    fits: Float32Array,
    count: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The network's input, and (N, 68, 2) moves in millimetres of the upright face."""
    photos = [corpus.pick("taught", random) or 0 for _ in range(count)]
    starts = disturbed(fits[photos], random.exponential(JOLT, count), random)
    starts[:, IDENTITY] += random.normal(0, IDENTITY_JOLT, starts[:, IDENTITY].shape)
    truth = corpus.teacher[photos]
    wanted = (
        model.landmarks.in_image(truth)[..., :2]
        + corpus.detail_mm[photos] * geometry.pixels_per_mm(truth)[:, None, None]
    )
    inputs, moves, patch_mm = [], [], architecture.refiner_patch_mm
    for photo, start, points in zip(photos, starts, wanted, strict=True):
        grey = np.asarray(cv2.cvtColor(corpus.photos[photo], cv2.COLOR_BGR2GRAY), np.uint8)
        grey = augment.degrade(grey, random, blur=0.4) if random.random() < 0.5 else grey
        if random.random() < 0.5:
            grey, start = grey[:, ::-1], model.mirrored(start, grey.shape[1])
            points = points[list(MIRRORED_LANDMARKS)] * [-1, 1] + [grey.shape[1] - 1, 0]
        squares = landmark_squares(model, start, patch_mm)
        inputs.append(helper_input(architecture.refiner, grey, squares))
        moves.append((points - squares[:, :2]) @ geometry.planar_turn(squares[0, 3]) * patch_mm / squares[0, 2])
    return np.concatenate(inputs), np.array(moves, np.float32)


def _loss(refiner: nn.Module, batch: partial[tuple[np.ndarray, np.ndarray]]) -> tuple[Tensor, dict[str, float]]:
    inputs, moves = batch()
    guess = run_network(refiner, inputs).unflatten(1, (68, 2))
    loss = (guess - torch.tensor(moves, device=guess.device)).norm(dim=-1).mean()
    return loss, {"mm before": float(np.linalg.norm(moves, axis=-1).mean()), "mm after": float(loss.detach())}
