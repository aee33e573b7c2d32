"""`ddfa-rt train`."""

import logging
import math
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from tqdm.contrib.logging import logging_redirect_tqdm
from typer import Argument, Option

from ddfa_rt.cli import usable_cores
from ddfa_rt.networks.architecture import PERSON, Architecture, CloseLook
from ddfa_rt.training.learners import CostName


def train(
    data: Annotated[Path, Argument(help="Photos with one face each, at any depth, and backgrounds under scenes/.")],
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Where the model goes. [default: WORK/model]")] = None,
    work: Annotated[
        Path, Option(metavar="FOLDER", help="Labels and checkpoints. Run again with the same folder to resume.")
    ] = Path("work"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in the --out folder.")] = False,
    only: Annotated[
        str | None, Option(metavar="STEP,...", help="Which steps to do. [default: all, or those of fine-tuning]")
    ] = None,
    fine_tune: Annotated[bool, Option("--fine-tune", help="Adapt the shipped model's stages to these photos.")] = False,
    base: Annotated[
        Path | None, Option(metavar="FOLDER", help="Start from this model instead, and keep what --only leaves out.")
    ] = None,
    recipe_file: Annotated[
        Path | None,
        Option(
            "--recipe", metavar="FILE", help="Settings to change, as JSON; or the model.json of a model to make again."
        ),
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Of every random choice. [default: 0]")] = None,
    cost: Annotated[CostName | None, Option(help="What the stages minimise. [default: blend]")] = None,
    regenerate: Annotated[
        float | None, Option(min=0, max=1, help="The share of starts made from errors on held-back faces. [default: 0]")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Optimiser steps for the cascade.")] = None,
    detector_steps: Annotated[int | None, Option(min=1, help="Optimiser steps for the detector.")] = None,
    paper_size: Annotated[
        bool, Option("--paper-size", help="200 px crops, 64 x 64 anchors and 5 x 5 patches.")
    ] = False,
    minutes: Annotated[float, Option(help="Save and stop after about this long.")] = math.inf,
    credits: Annotated[
        Path | None, Option(metavar="FILE", help="A credit a line, for model.json. [default: DATA/credits.txt]")
    ] = None,
    landmarker: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Train a close look too, taught by this face_landmarker.task.",
        ),
    ] = None,
    teacher_python: Annotated[
        str | None, Option(metavar="PATH", help="Label with this Python, which has ddfa-rt[mediapipe].")
    ] = None,
    workers: Annotated[int, Option(min=1, help="Cores to use. The model is the same.")] = min(usable_cores(), 16),
    device: Annotated[str, Option(help="cpu, cuda or cuda:N, for the networks and their kernels.")] = "cpu",
) -> None:
    """Train a model. Each step keeps its results, so a run that stopped goes on where it was."""
    from ddfa_rt.model_folder import MANIFEST, open_model
    from ddfa_rt.training import pipeline, provenance
    from ddfa_rt.training.recipe import Recipe
    from ddfa_rt.training.workspace import SCAN, Workspace

    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ValueError(f"--device is {device!r}; expected cpu, cuda or cuda:N.")
    if teacher_python and not shutil.which(teacher_python):
        raise FileNotFoundError(f"--teacher-python is {teacher_python}, which is not a program.")
    if out and (out / MANIFEST).exists() and not overwrite:
        raise FileExistsError(f"{out} already holds a model. Choose another folder, or add --overwrite.")
    start = open_model(base) if fine_tune or base else None
    recipe = Recipe().for_fine_tuning(start.architecture) if start else Recipe()
    if paper_size and not start:
        recipe = replace(recipe, architecture=Architecture.paper())
    if recipe_file:
        recipe = recipe.changed_by_file(recipe_file)
    if landmarker:
        if not (data / SCAN).is_file():
            raise FileNotFoundError(
                f"A close look needs the scanned head {data / SCAN}. docs/training.md describes it."
            )
        sizes = recipe.architecture
        look, person = sizes.close_look or CloseLook(), sizes.person if start else sizes.person or PERSON
        recipe = replace(recipe, architecture=replace(sizes, eyes=None, close_look=look, person=person))
    options: list[tuple[object, dict[str, Any]]] = [
        (seed, {"seed": seed}),
        (cost, {"cascade": {"cost": {"name": cost}}}),
        (regenerate, {"cascade": {"regenerated_share": regenerate}}),
        (steps, {"cascade": {"schedule": {"steps": steps}}}),
        (detector_steps, {"detector": {"schedule": {"steps": detector_steps}}}),
    ]
    for value, change in options:
        if value is not None:
            recipe = recipe.changed(change)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("ddfa_rt").setLevel(logging.INFO)
    if not (start or recipe.architecture.close_look):
        logging.getLogger(__name__).info(
            "Without --landmarker, the model gets no close look and sees little expression."
        )
    with logging_redirect_tqdm():
        finished = pipeline.train(
            Workspace(data, work, workers, device, landmarker),
            recipe,
            out or work / "model",
            only=None if only is None else only.split(","),
            base=start,
            minutes=minutes,
            teacher_python=teacher_python,
            credits=provenance.read_credits(data, credits),
        )
    if not finished:
        print("Time is up. Run the same command to go on.")
