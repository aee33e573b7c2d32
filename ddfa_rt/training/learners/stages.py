"""Train the cascade. Each stage learns from the fits that the stage before it has just made."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.base import geometry
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT, POSE
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Stage
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners import self_training
from ddfa_rt.training.learners.cost import Cost
from ddfa_rt.training.learners.learner import Learner, channels_last
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.regeneration import Regenerator
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.synthesis.samples import Sampler, disturbed, new_samplers
from ddfa_rt.training.workspace import Workspace

log = logging.getLogger(__name__)
LEAST_FORGETTING = 0.4
REGENERATE_AT = [tenth / 10 for tenth in range(1, 10)]
DECOY_CONFIDENCE = 0.3
JOLTED_SHARE = 0.15  # A stage errs more on new faces than on these, so the next is shown some larger errors.


def new_stages(architecture: Architecture, *, shared: bool) -> nn.ModuleList:
    """Shared stages keep their own normalisation and forgetting, since their inputs differ."""
    stages = [channels_last(Stage(architecture)) for _ in range(architecture.stages)]
    first = stages[0]
    nn.init.zeros_(first.head.weight)
    for stage in stages[1:] if shared else ():
        stage.stack.layers, stage.patches.layers, stage.layers, stage.head = (
            first.stack.layers,
            first.patches.layers,
            first.layers,
            first.head,
        )
    return nn.ModuleList(stages)


def train_stages(
    workspace: Workspace, recipe: Recipe, model: FaceModel, corpus: Corpus, deadline: float, until: float = 1
) -> bool:
    """Continue `work/cascade.pt` up to a share of its steps. False if the deadline came first."""
    schedule = recipe.cascade
    samplers = new_samplers(corpus, model, recipe.workers)
    workers = [Passes(model, recipe.architecture, schedule.batch_size, recipe.device, recipe.blanked) for _ in samplers]
    cost = Cost(model, recipe.architecture.crop_mm, recipe.cost).to(recipe.device)
    pauses = {*recipe.self_label_at, recipe.part_stages_at, until, *(REGENERATE_AT if recipe.regenerated_share else ())}
    for share in sorted(share for share in pauses if 0 < share <= until):
        stages = new_stages(recipe.architecture, shared=share <= recipe.part_stages_at).to(recipe.device)
        learner = Learner(workspace, "cascade", stages, schedule)
        if learner.step >= round(share * schedule.steps):
            continue
        stages.train(not recipe.fine_tunes)  # A few photos must not reset the normalisation.
        average = list(learner.average.children())
        regenerator = None
        if recipe.regenerated_share and learner.step and (corpus.held_back & corpus.taught).any():
            regenerator = Regenerator(new_samplers(corpus.of_held_back(), model, 1)[0], workers[0], average)
        losses = [
            partial(_loss, stages, cost, *worker, regenerator, recipe.regenerated_share)
            for worker in zip(samplers, workers, strict=True)
        ]
        if not learner.train(losses, round(share * schedule.steps), deadline):
            return False
        _report(corpus, samplers[0], workers[0], average)
        if share in recipe.self_label_at:
            _self_label(workspace, corpus, model, workers, average)
    return True


def _loss(
    stages: nn.ModuleList,
    cost: Cost,
    sampler: Sampler,
    passes: Passes,
    regenerator: Regenerator | None,
    regenerated_share: float,
) -> tuple[Tensor, dict[str, float]]:
    fits, random = passes.buffers.fits, sampler.random
    samples = sampler.draw(len(fits))
    passes.load(samples.images, samples.start)
    truth, has_face = passes.tensor(samples.truth), passes.tensor(samples.has_face)
    losses, figures = [], {}
    for number, stage in enumerate(stages):
        forget = stage.get_parameter("forget").data
        forget[POSE] = 0
        forget[POSE.stop :].clamp_(LEAST_FORGETTING, 1)
        inputs, change = passes.run(stage)
        loss, error = cost(inputs["state"], change, passes.tensor(passes.buffers.transforms), truth, has_face)
        losses.append(loss.mean())
        figures[f"stage {number + 1} median mm"] = float(error[has_face].median())
        fits[:] = disturbed(
            fits, (random.random(len(fits)) < JOLTED_SHARE) * random.exponential(0.6, len(fits)), random
        )
        if regenerator:
            chosen = samples.has_face & (random.random(len(fits)) < regenerated_share)
            fits[chosen, :PARAMETER_COUNT] = regenerator.regenerate(samples.truth[chosen], number, random)
    sampler.continue_clips(samples, fits)
    fooled = np.flatnonzero(~samples.has_face & (fits[:, CONFIDENCE] > DECOY_CONFIDENCE))
    sampler.decoys += [(samples.images[index], fits[index, :PARAMETER_COUNT].copy()) for index in fooled]
    total = torch.stack(losses).mean()
    return total, {**figures, "loss": float(total.detach())}


def _report(corpus: Corpus, sampler: Sampler, passes: Passes, stages: list[nn.Module]) -> None:
    photos = np.flatnonzero(corpus.held_back & corpus.taught)
    if len(photos):
        truth, landmarks = corpus.labels[photos], sampler.painter.model.landmarks
        fits = passes.align(stages, [corpus.photos[photo] for photo in photos], sampler.starts(truth))
        miss = np.linalg.norm((landmarks.in_image(fits) - landmarks.in_image(truth))[..., :2], axis=-1).mean(1)
        log.info(
            "held-back photos: median %.2f mm from the teacher's fit", np.median(miss / geometry.pixels_per_mm(truth))
        )


def _self_label(
    workspace: Workspace, corpus: Corpus, model: FaceModel, workers: list[Passes], stages: list[nn.Module]
) -> None:
    labels = np.full((len(corpus.photos), PARAMETER_COUNT), np.nan, np.float32)

    def label(passes: Passes, photos: np.ndarray) -> None:
        torch.set_num_threads(1)
        if len(photos):
            labels[photos] = self_training.label(corpus, model, passes, stages, photos, np.random.default_rng())

    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(label, workers, np.array_split(np.flatnonzero(~corpus.taught), len(workers))))
    workspace.save("self_labels.npz", parameters=labels)
    corpus.relabel(labels)
