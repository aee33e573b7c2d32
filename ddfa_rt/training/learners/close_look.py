"""Train the close look, on real photos and re-expressed ones together."""

from functools import partial

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor, nn

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, MIRRORED_BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import JAW_POINTS
from ddfa_rt.networks.architecture import POINT_CROPS, READING_SIZE, READINGS, CloseLook
from ddfa_rt.networks.modules import CloseLooker
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.export import calibrated
from ddfa_rt.training.labels import real_expressions
from ddfa_rt.training.labels.close_ups import MIRRORED_COVER, CloseUps, mirrored, take_shards
from ddfa_rt.training.labels.corpus import held_back
from ddfa_rt.training.labels.landmarker import labelled_shards
from ddfa_rt.training.labels.resting import resting_halves
from ddfa_rt.training.labels.scenes import Scenes
from ddfa_rt.training.labels.teacher_points import TeacherPoints
from ddfa_rt.training.learners import leakage
from ddfa_rt.training.learners.close_look_loss import close_look_loss
from ddfa_rt.training.learners.learner import Learner, autocast, channels_last, load_average, starting_from_base
from ddfa_rt.training.learners.translation import translated
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis.close_samples import CloseSampler, Cropper
from ddfa_rt.training.synthesis.eyeballs import IRIS_MM
from ddfa_rt.training.synthesis.occluders import Occluders

LABELS = "close_labels.npz"
AT_ONCE = 256


class Pupil(nn.Module):
    """The network, with one more head that only training uses: it copies the teacher's blendshapes."""

    def __init__(self, look: CloseLook, model: FaceModel) -> None:
        super().__init__()
        self.network = CloseLooker(look)
        self.teacher_head = nn.Linear(self.network.head.in_features, len(BLENDSHAPES))
        mean = model.landmarks.mean[:, :2]
        centres = np.array([mean[list(centre)].mean(0) for crop in look.crops.values() for centre in crop.centres])
        usual = np.full(READING_SIZE, -3.0)
        usual[READINGS["gaze"]], usual[READINGS["radius"]] = 0, IRIS_MM[0] / look.unit_mm
        usual[READINGS["points"]] = (
            np.vstack([mean[JAW_POINTS:], centres[1:3]]) - centres[list(POINT_CROPS)]
        ).ravel() / look.unit_mm
        nn.init.zeros_(self.network.head.weight)
        self.network.head.bias.data.copy_(torch.tensor(usual))
        channels_last(self)

    def forward(self, inputs: dict[str, np.ndarray]) -> tuple[Tensor, Tensor]:
        device = self.teacher_head.weight.device
        with autocast(device):
            features = self.network.features(**{name: torch.tensor(x, device=device) for name, x in inputs.items()})
        return self.network.head(features.float()), self.teacher_head(features.float())


def train_close_look(run: Run) -> bool:
    """Continue `work/close_look.pt`. False if the deadline came before the last step."""
    workspace, settings, look = run.workspace, run.recipe.close_look, _look(run)
    pupil, schedule = Pupil(look, run.face_model).to(workspace.device), settings.schedule
    starting_from_base(run, "close_look", pupil.network)
    learner, real = (
        Learner(workspace, "close_look", pupil, schedule),
        CloseUps.open(workspace, "close-ups", "close-ups"),
    )
    occluders = _occluders(run)

    def loss(sampler: CloseSampler, random: np.random.Generator) -> tuple[Tensor, dict[str, float]]:
        samples = sampler.draw(random)
        readings, copied = pupil(samples.inputs)
        return close_look_loss(readings, copied, samples, look, settings.loss)

    for share in (*settings.relabel_at, 1):
        if learner.step < (until := round(share * schedule.steps)):
            samplers = _samplers(run, real, occluders, schedule.shard_size, schedule.shards)
            losses = list(map(partial, [loss] * len(samplers), samplers, run.random(learner.step).spawn(len(samplers))))
            if not learner.train(losses, until, run.deadline):
                return False
        saved = workspace.load(LABELS, run.step, ["step"])["step"] if (workspace.work / LABELS).exists() else -1
        if share < 1 and saved < until:
            first = real_expressions.first_labels(real, run.face_model, run.recipe.rest, settings.labels)
            readings = _read(run, learner.average, real)
            labels = real_expressions.relabelled(first, readings, _translated(run, real), look, settings.labels)
            workspace.save(LABELS, labels=labels, step=until)
    return True


def export_close_look(run: Run) -> dict[str, Weights]:
    workspace, settings = run.workspace, run.recipe.close_look
    real = CloseUps.open(workspace, "close-ups", "close-ups")
    pupil = load_average(workspace, "close_look", Pupil(_look(run), run.face_model))
    logits = _read(run, pupil, real)[:, READINGS["expression"]]
    resting = np.all(resting_halves(real, run.recipe.rest), 0)
    limits = ((logits, *settings.strongest), (logits[resting], *settings.resting_alarms))
    room = [logit(value) - np.quantile(some, 1 - share, axis=0) for some, share, value in limits if len(some)]
    room[0] = np.maximum(room[0], 0)  # Strong readings are no reason to lower.
    lift = np.clip(np.min(room, 0), -settings.most_lift, settings.most_lift)
    lift = (lift + lift[MIRRORED_BLENDSHAPES]) / 2
    pupil.network.head.bias.data[READINGS["expression"]] += torch.tensor(lift, dtype=torch.float32)

    (sampler,) = _samplers(run, real, _occluders(run), run.recipe.calibration.samples, 1)
    weights = calibrated(
        pupil.network, partial(pupil, sampler.draw(run.random("close look")).inputs), run.recipe.calibration
    )
    read = np.array(real.labels)
    read["expression"] = expit(logits + lift)
    shards = take_shards(workspace)[: settings.leakage.take_shards]
    takes = np.concatenate([CloseUps.open(workspace, name, "re-express").labels for name in shards])
    return {"close_look": weights | {"corrections": leakage.corrections(read, takes, run.face_model, settings.leakage)}}


def _look(run: Run) -> CloseLook:
    assert run.recipe.architecture.close_look  # Else the step is left out.
    return run.recipe.architecture.close_look


def _occluders(run: Run) -> Occluders:
    hands = run.workspace.data / "hands"
    backdrop, settings = Scenes(run.workspace).backdrop, run.recipe.close_look.samples.occluders
    return Occluders(hands if hands.is_dir() else None, backdrop, run.random("occluders"), settings)


def _samplers(run: Run, real: CloseUps, occluders: Occluders, size: int, count: int) -> list[CloseSampler]:
    """Over the real close-ups with their latest labels."""
    workspace, settings = run.workspace, run.recipe.close_look
    if (workspace.work / LABELS).exists():
        labels = workspace.load(LABELS, "close-look")["labels"]
    else:
        labels = real_expressions.first_labels(real, run.face_model, run.recipe.rest, settings.labels)
    usable = ~held_back(workspace.photos(), run.recipe.corpus)[labels["photo"]]
    chances = real_expressions.chances(labels, usable, settings.labels.rare_weight)
    takes = [CloseUps.open(workspace, name, "re-express") for name in take_shards(workspace)]
    stores = CloseUps(real.images, labels), chances, takes
    return [
        CloseSampler(*stores, occluders, run.face_model, run.recipe.architecture, settings.samples, size)
        for _ in range(count)
    ]


@torch.no_grad()
def _read(run: Run, pupil: nn.Module, real: CloseUps) -> Float32Array:
    """(N, READING_SIZE). The expression, gaze and cover are the mean over each close-up and its mirror image."""
    cropper, parts = Cropper(run.face_model, run.recipe.architecture, AT_ONCE), []
    for first in range(0, len(real.labels), AT_ONCE):
        images, labels = real.images[first : first + AT_ONCE], real.labels[first : first + AT_ONCE]
        plain, flipped = (
            pupil(cropper(list(views), fits["fit"])[0])[0].cpu().numpy()
            for views, fits in ((images, labels), (images[..., ::-1], mirrored(labels, run.face_model)))
        )
        for name, order, signs in (
            ("expression", MIRRORED_BLENDSHAPES, 1),
            ("gaze", [0, 1], [-1, 1]),
            ("cover", MIRRORED_COVER, 1),
        ):
            plain[:, READINGS[name]] = (plain[:, READINGS[name]] + flipped[:, READINGS[name]][:, order] * signs) / 2
        parts.append(plain)
    return np.concatenate(parts)


def _translated(run: Run, real: CloseUps) -> Float32Array:
    """The teacher's reading of each real close-up, on our scale."""
    workspace, teacher, examples = run.workspace, TeacherPoints(run), []
    for name, (points, blendshapes) in zip(
        take_shards(workspace), labelled_shards(workspace, "read-takes"), strict=False
    ):
        labels = np.array(CloseUps.open(workspace, name, "re-express").labels)
        labels["landmarks"], labels["irises"] = teacher.landmarks(points[..., :2]), teacher.irises(points[..., :2])
        labels["teacher"] = blendshapes
        yaw = geometry.euler_degrees(geometry.rotation(labels["fit"]))[0]
        examples.append(labels[np.abs(yaw) < run.recipe.close_look.labels.teacher_yaw_limit_deg])
    with torch.random.fork_rng([]):  # The same at each relabelling, however often the run was stopped.
        torch.manual_seed(run.recipe.seed)
        return translated(
            real.labels, np.concatenate(examples), run.face_model, run.recipe.close_look.translation_steps
        )
