"""Do the steps of training. Each keeps its results, so a second run does only what is left."""

import json
import logging
import math
import pkgutil
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from ddfa_rt.base.extras import require
from ddfa_rt.model_folder import BENDING, ModelFolder, write_model
from ddfa_rt.networks.architecture import FORMAT_2, Architecture
from ddfa_rt.training import provenance
from ddfa_rt.training.journal import Journal
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.run import Run
from ddfa_rt.training.steps import EXPORT, FINE_TUNING_STEPS, STEPS
from ddfa_rt.training.workspace import Workspace

log = logging.getLogger(__name__)


def train(
    workspace: Workspace,
    recipe: Recipe,
    folder: Path,
    *,
    only: Collection[str] | None = None,
    base: ModelFolder | None = None,
    minutes: float = math.inf,
    teacher_python: str | None = None,
    credits: Sequence[str] = (),
) -> bool:
    """Do all the steps, or with a base model those of fine-tuning, or `only` these. False if the time ran out first.

    The model that goes in `folder` keeps each of the base's networks that the work folder has not trained.
    """
    deadline, names = time.monotonic() + 60 * minutes, [*STEPS, EXPORT]
    chosen = only or (FINE_TUNING_STEPS if base else names)
    if unknown := set(chosen) - set(names):
        raise ValueError(f"--only has {', '.join(sorted(unknown))}; the steps are {', '.join(names)}.")
    workspace = replace(workspace, longest_side=recipe.teacher.longest_side)
    possible = [name for name in STEPS if _applies(name, recipe, base)]
    journal = Journal(workspace, recipe, base)
    journal.check(possible if EXPORT in chosen else chosen)
    for name in possible:
        if name not in chosen or journal.finished(name):
            continue
        if time.monotonic() >= deadline:
            return False
        run = Run(name, workspace, _declared_part(recipe, name), base, deadline)
        if STEPS[name].needs_teacher and teacher_python:
            _delegate(teacher_python, replace(run, recipe=recipe))
            if not journal.finished(name):
                return False
            continue
        log.info("%s: started", name)
        with _prepared(run):
            journal.record(name, finished=False)
            if _resolve(STEPS[name].function)(run) is False:
                return False
        journal.record(name, finished=True)
    if EXPORT in chosen:
        run = Run(EXPORT, replace(workspace, device="cpu"), recipe, base)
        files = _model_files(run, journal, [name for name in possible if STEPS[name].export])
        made = provenance.describe(run, journal.summary(), journal.data_digest, credits)
        write_model(folder, recipe.architecture if base else _with_box_calibration(run, files), files, made)
        log.info("The model is in %s", folder)
    return True


def _applies(name: str, recipe: Recipe, base: ModelFolder | None) -> bool:
    step = STEPS[name]
    values = recipe.settings(step.settings)
    absent = any(values.get(setting, True) is None for setting in step.settings)
    return step.when != ("from nothing" if base else "with a base") and not absent


def _model_files(run: Run, journal: Journal, steps: list[str]) -> dict[str, bytes]:
    workspace, architecture, base = run.workspace, run.recipe.architecture, run.base
    if base:
        dropped = {*base.architecture.helpers, *base.architecture.passes()} - {
            *architecture.helpers,
            *architecture.passes(),
        }
        dropped |= set() if architecture.close_look else {Path(BENDING).stem}
        files = {name: content for name, content in base.files().items() if Path(name).stem not in dropped}
    else:
        made = {"face_model.npz": "face-model", "fitter.npz": "fit"}
        files = {name: workspace.require(name, step).read_bytes() for name, step in made.items()}
    for name in steps:
        step = STEPS[name]
        if base and not (workspace.work / step.results[0]).exists():
            sizes = [setting for setting in step.settings if setting.startswith("architecture")]
            if run.recipe.settings(sizes) != Recipe(architecture=base.architecture).settings(sizes):
                raise ValueError(f"The base model's sizes for the step '{name}' are not the recipe's. Run that step.")
            continue
        workspace.require(step.results[0], name)
        if not journal.finished(name):
            log.warning("%s: exporting weights whose training has not finished", name)
        with _prepared(run):
            from ddfa_rt.training.export import network_files

            for network, weights in _resolve(str(step.export))(run).items():
                files |= network_files(architecture, network, weights)
    if architecture.close_look and BENDING not in files:
        from ddfa_rt.training.shape.bending import bending_file

        files[BENDING] = bending_file(run.face_model)
    return files


def _with_box_calibration(run: Run, files: dict[str, bytes]) -> Architecture:
    """Measured on the model as it will run. A model that starts from another keeps that one's."""
    from ddfa_rt.aligner import Aligner
    from ddfa_rt.training.learners.confidence import box_calibration, trials

    plain = replace(run.recipe.architecture, box_calibration=FORMAT_2["box_calibration"])
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder), plain, files)
        aligner = Aligner(model=folder, device="cpu", max_faces=2)
        shares = box_calibration(*trials(run.workspace, aligner, run.recipe.box_trials, run.random("boxes")))
    return replace(plain, box_calibration=shares)


def _resolve(function: str) -> Any:
    return pkgutil.resolve_name(f"ddfa_rt.training.{function}")


@contextmanager
def _prepared(run: Run) -> Iterator[None]:
    """Each library on one thread, since a sum that is split over cores depends on their number; and torch seeded."""
    cv2.setNumThreads(0)
    if run.step in STEPS and STEPS[run.step].needs_teacher:
        require("mediapipe", "mediapipe")
        yield
        return
    torch = require("torch", "train")
    torch.set_num_threads(1)
    torch.backends.cudnn.deterministic = True
    if isinstance(run.recipe.seed, int):
        torch.manual_seed(int(run.random("weights").integers(2**63)))
    require("scipy.linalg", "train")  # Only libraries that are already loaded are limited.
    with require("threadpoolctl", "train").threadpool_limits(1):
        yield


def _delegate(python: str, run: Run) -> None:
    """Have the teacher's environment do this step."""
    workspace = run.workspace
    with tempfile.TemporaryDirectory() as folder:
        recipe = Path(folder, "recipe.json")
        recipe.write_text(json.dumps(run.recipe.to_json()), encoding="utf-8")
        options = {"only": run.step, "work": workspace.work, "recipe": recipe, "workers": workspace.workers}
        options |= {"minutes": (run.deadline - time.monotonic()) / 60} | ({"base": run.base.path} if run.base else {})
        options |= {"landmarker": workspace.landmarker} if workspace.landmarker else {}
        line = [python, "-m", "ddfa_rt", "train", *(f"--{name}={value}" for name, value in options.items())]
        if subprocess.run([*line, "--", workspace.data]).returncode:
            raise RuntimeError(
                f"The step '{run.step}' failed under {python}, which needs this ddfa-rt with its [mediapipe] extra."
            )


class _Undeclared:
    def __init__(self, step: str, group: str) -> None:
        self._message = f"The step '{step}' reads recipe.{group}, which its entry in STEPS does not list."

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(self._message)

    def __repr__(self) -> str:
        return self._message


def _declared_part(recipe: Recipe, step: str) -> Recipe:
    """A step cannot read a group of settings that the journal would not compare."""
    declared = {setting.partition(".")[0] for setting in STEPS[step].settings}
    hidden: dict[str, Any] = {group: _Undeclared(step, group) for group in vars(recipe).keys() - declared}
    return replace(recipe, **hidden)
