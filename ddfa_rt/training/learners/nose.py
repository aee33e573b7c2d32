"""Train the nose finder and the pose classifier, and refit Algorithm 1's constants."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.fitting import nose
from ddfa_rt.fitting.patches import helper_input
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.export import calibrated
from ddfa_rt.training.learners.learner import Learner, channels_last, load_average, run_network, starting_from_base
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis.samples import Sampler, new_samplers


def new_nose_networks(architecture: Architecture) -> nn.ModuleDict:
    networks = {name: Regressor(architecture.helpers[name]) for name in ("nose_finder", "nose_pose")}
    return channels_last(nn.ModuleDict(networks))


def train_nose(run: Run) -> bool:
    """Continue `work/nose.pt`. False if the deadline came before the last step."""
    schedule, networks = run.recipe.nose.schedule, new_nose_networks(run.recipe.architecture)
    for name, network in networks.items():
        starting_from_base(run, name, network)
    learner = Learner(run.workspace, "nose", networks, schedule)
    losses = [partial(_loss, networks, one, run.recipe) for one in new_samplers(run, schedule.shards, learner.step)]
    return learner.train(losses, schedule.steps, run.deadline)


def export_nose(run: Run) -> dict[str, Weights]:
    architecture, calibration = run.recipe.architecture, run.recipe.calibration
    (sampler,) = new_samplers(run, 1, "nose")
    inputs, _ = nose_batch(sampler, run.recipe, calibration.samples)
    weights = {
        name: calibrated(network, partial(run_network, network, inputs[name]), calibration)
        for name, network in load_average(run.workspace, "nose", new_nose_networks(architecture)).items()
    }
    constants = fit_constants(run.face_model, architecture, sampler.draw(8 * calibration.samples).truth)
    return weights | {"nose_pose": {**weights["nose_pose"], "constants": np.array(constants, np.float32)}}


def nose_squares(model: FaceModel, truth: Float32Array) -> FloatArray:
    """(N, 4) around the noses of upright faces."""
    squares = geometry.box_square(geometry.bounding_box(model.landmarks.in_image(truth)[:, nose.NOSE]))
    squares[:, 2] = nose.NOSE_MM * geometry.pixels_per_mm(truth)
    return squares


def fit_constants(model: FaceModel, architecture: Architecture, truth: Float32Array) -> nose.Constants:
    """The constants with which Algorithm 1, given the true nose and pose, best matches these upright faces."""
    points, noses = model.landmarks.in_image(truth)[..., :2], nose_squares(model, truth)
    means = nose.PosedMeans(model, architecture)
    yaw, pitch, _ = geometry.euler_degrees(geometry.rotation(truth))
    poses = zip(
        *(
            np.abs(angles[:, None] - classes).argmin(1)
            for angles, classes in ((yaw, architecture.yaw_classes_deg), (pitch, architecture.pitch_classes_deg))
        ),
        strict=True,
    )
    sizes = geometry.box_size(geometry.bounding_box(points))
    plain = nose.Constants()
    placed = np.array(
        [
            [means.place(pose, square, by, plain) for by in (size, None)]
            for pose, square, size in zip(poses, noses, sizes, strict=True)
        ]
    )
    from_base = [
        faces - faces[..., nose.NOSE_BASE, :].mean(-2, keepdims=True)
        for faces in (model.landmarks.in_image(placed)[..., :2], points[:, None])
    ]
    box_scale, width_scale = (from_base[0] * from_base[1]).sum((0, 2, 3)) / np.square(from_base[0]).sum((0, 2, 3))
    drop = np.mean((points[:, nose.NOSE_BASE, 1].mean(1) - noses[:, 1]) / noses[:, 2])
    return nose.Constants(float(box_scale), float(width_scale), float(drop))


def nose_batch(sampler: Sampler, recipe: Recipe, count: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each network's input, and what they should say."""
    random, model, architecture, settings = sampler.random, sampler.painter.model, recipe.architecture, recipe.nose
    samples = sampler.draw(count, repaint_share=settings.repaint_share)
    truth, has_face = samples.truth.repeat(settings.views, 0), samples.has_face.repeat(settings.views)
    faces, noses = sampler.rough_squares(truth), nose_squares(model, truth)
    seen = noses + random.normal(0, 1, noses.shape) * np.column_stack(
        [settings.misplacement * noses[:, [2, 2, 2]], 0 * noses[:, 2]]
    )
    seen[:, 3] = faces[:, 3].clip(-0.6, 0.6)
    views = {
        "nose_finder": nose.widened(faces, architecture.nose_finder_context),
        "nose_pose": nose.widened(seen, architecture.nose_pose_context),
    }
    inputs = {
        name: np.concatenate(
            [
                helper_input(architecture.helpers[name], image, rows)
                for image, rows in zip(samples.images, np.split(squares, count), strict=True)
            ]
        )
        for name, squares in views.items()
    }
    x, y = ((noses - faces)[:, :2] / faces[:, 2:3]).T
    c, s = np.cos(faces[:, 3]), np.sin(faces[:, 3])
    place = np.column_stack([c * x + s * y, c * y - s * x, np.log(noses[:, 2] / faces[:, 2] / nose.NOSE_SHARE)])
    yaw, pitch, _ = geometry.euler_degrees(geometry.rotation(truth))
    classes = {
        name: -(((angle[:, None] - steps) / settings.class_softness_deg) ** 2) / 2
        for name, angle, steps in (
            ("yaw", yaw, architecture.yaw_classes_deg),
            ("pitch", pitch, architecture.pitch_classes_deg),
        )
    }
    return inputs, {"has_face": has_face, "place": place, **classes}


def _loss(networks: nn.ModuleDict, sampler: Sampler, recipe: Recipe) -> tuple[Tensor, dict[str, float]]:
    inputs, arrays = nose_batch(sampler, recipe, recipe.nose.schedule.shard_size)
    found, logits = (run_network(networks[name], inputs[name]) for name in ("nose_finder", "nose_pose"))
    wanted = {name: torch.tensor(array, dtype=torch.float32, device=found.device) for name, array in arrays.items()}
    has_face, yaws = wanted["has_face"], len(recipe.architecture.yaw_classes_deg)
    parts = {
        "presence": nn.functional.binary_cross_entropy_with_logits(found[:, 0], has_face),
        "place": recipe.nose.place_weight * ((found[:, 1:] - wanted["place"]).abs().mean(1) * has_face).mean(),
        **{
            name: (nn.functional.cross_entropy(part, wanted[name].softmax(1), reduction="none") * has_face).mean()
            for name, part in (("yaw", logits[:, :yaws]), ("pitch", logits[:, yaws:]))
        },
    }
    return torch.stack(list(parts.values())).sum(), {name: float(value.detach()) for name, value in parts.items()}
