"""The steps from photos to a model folder, in order. Each keeps its results, so a second run does only what is left."""

import logging
import time
from collections.abc import Collection
from pathlib import Path

import cv2

from ddfa_rt.extras import require
from ddfa_rt.face_model import FaceModel
from ddfa_rt.training.recipe import STEPS, Recipe
from ddfa_rt.training.workspace import Workspace

log = logging.getLogger(__name__)


def train(workspace: Workspace, recipe: Recipe, steps: Collection[str], folder: Path, minutes: float) -> bool:
    """Do these of `STEPS`. False if the time ran out first. Heavy imports wait, so that each step needs only its own extra."""
    deadline = time.monotonic() + 60 * minutes
    workspace.photos()
    cv2.setNumThreads(0)  # Every worker has one core.
    for step in (step for step in STEPS if step in steps):
        result = {"label": "scenes.npz", "face-model": "face_model.npz", "fit": "fits.npz"}.get(step)
        if result and (workspace.work / result).exists():
            log.info("%s: already done", step)
        elif time.monotonic() > deadline or not _run(step, workspace, recipe, folder, deadline):
            return False
    return True


def _run(step: str, workspace: Workspace, recipe: Recipe, folder: Path, deadline: float) -> bool:
    log.info("%s: started", step)
    if step == "label":
        require("mediapipe", "mediapipe")
        from ddfa_rt.training import teacher

        teacher.label_photos(workspace, recipe.workers)
        teacher.find_faces_in_scenes(workspace)
        return True

    require("torch", "train").set_num_threads(1)
    from ddfa_rt.training import detector, export, fitting, morphable, stages

    with require("threadpoolctl", "train").threadpool_limits(1):
        if step == "face-model":
            with workspace.writing("face_model.npz") as path:
                morphable.build_face_model(recipe.architecture.anchors).save(path)
            return True
        model = FaceModel.load(workspace.require("face_model.npz", "face-model"))
        if step == "fit":
            fitting.fit_photos(workspace, model, recipe.workers)
        elif step == "export":
            export.export_model(workspace, recipe, model, folder)
            log.info("The model is in %s", folder)
        elif step == "detector":
            return detector.train_detector(workspace, recipe, model, deadline)
        else:
            return stages.train_stages(workspace, recipe, model, deadline, until=recipe.detector_at if step == "warm-up" else 1)
    return True
