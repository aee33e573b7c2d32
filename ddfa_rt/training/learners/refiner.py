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
from ddfa_rt.morphable.layout import IDENTITY, PARAMETER_COUNT
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.export import calibrated
from ddfa_rt.training.learners.learner import Learner, channels_last, load_average, run_network, starting_from_base
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.stages import trained_stages
from ddfa_rt.training.run import Run
from ddfa_rt.training.shape.anatomy import MIRRORED_LANDMARKS
from ddfa_rt.training.synthesis import augment
from ddfa_rt.training.synthesis.samples import disturbed


def new_refiner(architecture: Architecture) -> Regressor:
    refiner = channels_last(Regressor(architecture.refiner))
    nn.init.zeros_(refiner.head.weight)
    return refiner


def train_refiner(run: Run) -> bool:
    """Continue `work/refiner.pt`. False if the deadline came before the last step."""
    corpus, architecture, schedule = run.corpus, run.recipe.architecture, run.recipe.refiner.schedule
    fits, photos = corpus.teacher.copy(), np.flatnonzero(corpus.taught)
    start = disturbed(fits[photos], np.full(len(photos), 0.5), run.random("starts"))
    passes = Passes(run.face_model, architecture, schedule.shard_size, run.workspace.device)
    images = [corpus.photos[photo] for photo in photos]
    fits[photos] = passes.align(list(trained_stages(run))[-2:], images, start)[:, :PARAMETER_COUNT]
    refiner = starting_from_base(run, "refiner", new_refiner(architecture))
    learner = Learner(run.workspace, "refiner", refiner, schedule)
    losses = [
        partial(_loss, refiner, partial(_batch, run, fits, schedule.shard_size, random))
        for random in run.random(learner.step).spawn(schedule.shards)
    ]
    return learner.train(losses, schedule.steps, run.deadline)


def export_refiner(run: Run) -> dict[str, Weights]:
    refiner = load_average(run.workspace, "refiner", new_refiner(run.recipe.architecture))
    inputs, _ = _batch(run, run.corpus.teacher, run.recipe.calibration.samples, run.random("refiner"))
    return {"refiner": calibrated(refiner, partial(run_network, refiner, inputs), run.recipe.calibration)}


def _batch(run: Run, fits: Float32Array, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The network's input, and (N, 68, 2) moves in millimetres of the upright face."""
    corpus, model, architecture, settings = run.corpus, run.face_model, run.recipe.architecture, run.recipe.refiner
    photos = [corpus.pick("taught", random) or 0 for _ in range(count)]
    starts = disturbed(fits[photos], random.exponential(settings.jolt, count), random)
    starts[:, IDENTITY] += random.normal(0, settings.identity_jolt, starts[:, IDENTITY].shape)
    truth = corpus.teacher[photos]
    wanted = (
        model.landmarks.in_image(truth)[..., :2]
        + corpus.detail_mm[photos] * geometry.pixels_per_mm(truth)[:, None, None]
    )
    inputs, moves, patch_mm = [], [], architecture.refiner_patch_mm
    for photo, start, points in zip(photos, starts, wanted, strict=True):
        grey = np.asarray(cv2.cvtColor(corpus.photos[photo], cv2.COLOR_BGR2GRAY), np.uint8)
        if random.random() < settings.degraded_share:
            grey = augment.degrade(grey, random, run.recipe.samples.camera, blur=0.4)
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
