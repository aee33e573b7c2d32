"""Train the cascade. Each stage learns from the fits that the stage before it has just made."""

import logging
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.base import geometry
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT, POSE
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Stage
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.export import calibrated
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.cost import Cost
from ddfa_rt.training.learners.learner import Learner, channels_last, load_average, load_base
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.regeneration import Regenerator
from ddfa_rt.training.learners.self_training import label_turned_heads
from ddfa_rt.training.learners.settings import CascadeSettings
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis.samples import Sampler, disturbed, new_samplers

log = logging.getLogger(__name__)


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


def trained_stages(run: Run) -> nn.ModuleList:
    """The work folder's, or else the base model's; on the run's device."""
    if run.base and not (run.workspace.work / "cascade.pt").exists():
        return _first_stages(run, shared=False).eval()
    stages = new_stages(run.recipe.architecture, shared=False)
    return load_average(run.workspace, "cascade", stages).to(run.workspace.device)


def label_by_base(run: Run) -> None:
    labels = label_turned_heads(run, list(_first_stages(run, shared=False).eval()), (), 0)
    run.workspace.save("base_labels.npz", parameters=labels)


def warm_up(run: Run) -> bool:
    return train_stages(run, until=run.recipe.cascade.detector_at)


def train_stages(run: Run, until: float = 1) -> bool:
    """Continue `work/cascade.pt` up to a share of its steps. False if the deadline came first."""
    workspace, architecture, settings = run.workspace, run.recipe.architecture, run.recipe.cascade
    corpus, model, schedule = run.corpus, run.face_model, settings.schedule
    shards = [
        Passes(model, architecture, schedule.shard_size, workspace.device, settings.blanked)
        for _ in range(schedule.shards)
    ]
    cost = Cost(model, architecture.crop_mm, settings.cost).to(workspace.device)
    pauses = {*settings.self_label_at, settings.part_stages_at, until}
    pauses.update(settings.regenerate_at if settings.regenerated_share else ())
    samplers: list[Sampler] = []
    for share in sorted(share for share in pauses if 0 < share <= until):
        stages, end = _first_stages(run, shared=share <= settings.part_stages_at), round(share * schedule.steps)
        learner = Learner(workspace, "cascade", stages, schedule)
        average = list(learner.average.children())
        if learner.step < end:
            samplers = samplers or new_samplers(run, schedule.shards, learner.step)
            stages.train(not settings.keeps_normalisation)
            regenerator = None
            if settings.regenerated_share and learner.step and (corpus.held_back & corpus.taught).any():
                (unseen,) = new_samplers(run, 1, "held back", learner.step, corpus=corpus.of_held_back())
                regenerator = Regenerator(unseen, shards[0], average, settings)
            losses = [
                partial(_loss, stages, cost, *shard, regenerator, settings)
                for shard in zip(samplers, shards, strict=True)
            ]
            if not learner.train(losses, end, run.deadline):
                return False
            _report(corpus, samplers[0], shards[0], average)
        if share in settings.self_label_at and learner.owes("self_labels.npz", end):
            labels = label_turned_heads(run, average, settings.blanked, end)
            workspace.save("self_labels.npz", parameters=labels, step=end)
            corpus.relabel(labels)
    return True


def export_stages(run: Run) -> dict[str, Weights]:
    calibration = run.recipe.calibration
    samples = new_samplers(run, 1, "cascade")[0].draw(calibration.samples)
    passes = Passes(run.face_model, run.recipe.architecture, calibration.samples, "cpu")
    passes.load(samples.images, samples.start)
    return {
        f"stage{number}": calibrated(stage, partial(passes.run, stage), calibration)
        for number, stage in enumerate(trained_stages(run), 1)
    }


def _first_stages(run: Run, *, shared: bool) -> nn.ModuleList:
    """As they are at step 0."""
    stages = new_stages(run.recipe.architecture, shared=shared and not run.base)
    if run.base:
        for number, stage in enumerate(stages, 1):
            load_base(run.base, f"stage{number}", stage)
    return stages.to(run.workspace.device)


def _loss(
    stages: nn.ModuleList,
    cost: Cost,
    sampler: Sampler,
    passes: Passes,
    regenerator: Regenerator | None,
    settings: CascadeSettings,
) -> tuple[Tensor, dict[str, float]]:
    fits, random = passes.fits, sampler.random
    samples = sampler.draw(len(fits))
    passes.load(samples.images, samples.start)
    truth, has_face = passes.tensor(samples.truth), passes.tensor(samples.has_face)
    losses, figures = [], {}
    for number, stage in enumerate(stages):
        forget = stage.get_parameter("forget").data
        forget[POSE] = 0
        forget[POSE.stop :].clamp_(settings.least_forgetting, 1)
        inputs, change = passes.run(stage)
        loss, error = cost(inputs["state"], change, passes.read(passes.buffers.transforms), truth, has_face)
        losses.append(loss.mean())
        figures[f"stage {number + 1} median mm"] = float(error[has_face].median())
        fits[:] = disturbed(
            fits,
            (random.random(len(fits)) < settings.jolted_share) * random.exponential(settings.jolt, len(fits)),
            random,
        )
        if regenerator:
            chosen = samples.has_face & (random.random(len(fits)) < settings.regenerated_share)
            fits[chosen, :PARAMETER_COUNT] = regenerator.regenerate(samples.truth[chosen], number, random)
    sampler.continue_clips(samples, fits)
    fooled = np.flatnonzero(~samples.has_face & (fits[:, CONFIDENCE] > settings.decoy_confidence))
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
