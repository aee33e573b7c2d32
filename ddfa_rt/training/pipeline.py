"""The steps from photos to a model folder, in order. Each keeps its results, so a second run does only what is left."""

import hashlib
import logging
import time
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path

import cv2

from ddfa_rt.base.extras import require
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.training.labels import teacher
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.recipe import FINE_TUNING_STEPS, STEPS, Recipe
from ddfa_rt.training.workspace import Workspace

log = logging.getLogger(__name__)
RESULTS = {"label": "scenes.npz", "face-model": "face_model.npz", "fit": "fits.npz"}  # The other steps checkpoint.


def train(
    workspace: Workspace,
    recipe: Recipe,
    steps: Collection[str],
    folder: Path,
    minutes: float,
    base: ModelFolder | None = None,
) -> bool:
    """Do these of `STEPS`, from nothing or from a base model. False if the time ran out first."""
    deadline = time.monotonic() + 60 * minutes
    _check_resumable(workspace, recipe, base)
    cv2.setNumThreads(0)  # Every worker has one core.
    todo = [step for step in (FINE_TUNING_STEPS if base else STEPS) if step in steps]
    todo = [step for step in todo if step not in RESULTS or not (workspace.work / RESULTS[step]).exists()]
    if "label" in todo:
        # Apart from the rest, since the teacher may live in an environment without torch.
        require("mediapipe", "mediapipe")
        log.info("label: started")
        teacher.label_photos(workspace, recipe.workers)
        teacher.find_faces_in_scenes(workspace)
        todo.remove("label")
    return not todo or _learn(workspace, recipe, todo, folder, deadline, base)


def _learn(
    workspace: Workspace, recipe: Recipe, steps: list[str], folder: Path, deadline: float, base: ModelFolder | None
) -> bool:
    require("torch", "train").set_num_threads(1)
    threadpoolctl = require("threadpoolctl", "train")
    from ddfa_rt.training import export
    from ddfa_rt.training.labels import photos
    from ddfa_rt.training.learners import detector, eyes, nose, refiner, stages
    from ddfa_rt.training.shape import morphable

    trainers: dict[str, Callable[..., bool]] = {
        "warm-up": partial(stages.train_stages, until=recipe.detector_at),
        "detector": detector.train_detector,
        "cascade": stages.train_stages,
        "eyes": eyes.train_eyes,
        "refiner": refiner.train_refiner,
        "nose": nose.train_nose,
    }
    model = cache(lambda: FaceModel.load(workspace.require("face_model.npz", "face-model")))
    corpus = cache(lambda: Corpus(workspace))
    if base:
        export.start_from(base, workspace, recipe)
    with threadpoolctl.threadpool_limits(1):
        for step in steps:
            if time.monotonic() >= deadline:
                return False
            log.info("%s: started", step)
            if step == "face-model":
                with workspace.writing("face_model.npz") as path:
                    morphable.build_face_model(recipe.architecture.anchors).save(path)
            elif step == "fit":
                photos.fit_photos(workspace, model(), recipe.workers)
            elif step == "export":
                export.export_model(workspace, recipe, model(), corpus(), folder, base)
                log.info("The model is in %s", folder)
            elif not trainers[step](workspace, recipe, model(), corpus(), deadline):
                return False
    return True


def _check_resumable(workspace: Workspace, recipe: Recipe, base: ModelFolder | None) -> None:
    """Results are reused without a second look, so they must come from the same photos and the same start."""
    origin = repr((workspace.photos(), workspace.scenes(), recipe.architecture, base and base.digest))
    stamp, digest = workspace.work / "origin.sha256", hashlib.sha256(origin.encode()).hexdigest()
    if not stamp.exists():
        with workspace.writing(stamp.name) as path:
            path.write_text(digest)
    if stamp.read_text() != digest:
        raise ValueError(
            f"{workspace.work} holds a run on other photos, sizes or base model. Choose another --work folder."
        )
