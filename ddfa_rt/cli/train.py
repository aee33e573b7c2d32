"""`ddfa-rt train`."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from tqdm.contrib.logging import logging_redirect_tqdm
from typer import Argument, Option

from ddfa_rt.cli import usable_cores
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.training.recipe import STEPS, CostName, Recipe


def train(
    data: Annotated[Path, Argument(help="Photos with one face each, at any depth, and backgrounds under scenes/.")],
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Where the model goes. [default: WORK/model]")] = None,
    work: Annotated[
        Path, Option(metavar="FOLDER", help="Labels and checkpoints. Run again with the same folder to resume.")
    ] = Path("work"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in the --out folder.")] = False,
    only: Annotated[str, Option(metavar="STEP,...", help="Which steps to do.")] = ",".join(STEPS),
    fine_tune: Annotated[bool, Option("--fine-tune", help="Adapt the shipped model's stages to these photos.")] = False,
    base: Annotated[Path | None, Option(metavar="FOLDER", help="Fine-tune this model instead.")] = None,
    cost: Annotated[CostName, Option(help="What the stages minimise.")] = Recipe.cost,
    regenerate: Annotated[
        float, Option(min=0, max=1, help="The share of starts made from errors on held-back faces.")
    ] = Recipe.regenerated_share,
    steps: Annotated[int | None, Option(min=1, help="Optimiser steps for the cascade.")] = None,
    detector_steps: Annotated[int | None, Option(min=1, help="Optimiser steps for the detector.")] = None,
    paper_size: Annotated[
        bool, Option("--paper-size", help="200 px crops, 64 x 64 anchors and 5 x 5 patches.")
    ] = False,
    minutes: Annotated[float, Option(help="Save and stop after about this long.")] = math.inf,
    workers: Annotated[int, Option(min=1, help="Threads that make batches and gradients.")] = min(usable_cores(), 16),
    device: Annotated[str, Option(help="cpu, cuda or cuda:N, for the networks.")] = "cpu",
) -> None:
    """Train a model. Each step keeps its results, so a run that stopped goes on where it was."""
    chosen = only.split(",")
    if unknown := set(chosen) - set(STEPS):
        raise ValueError(f"--only has {', '.join(sorted(unknown))}; the steps are {', '.join(STEPS)}.")
    from ddfa_rt.model_folder import MANIFEST, open_model
    from ddfa_rt.training import pipeline
    from ddfa_rt.training.workspace import Workspace

    recipe = Recipe(
        workers=workers,
        device=device,
        cost=cost,
        regenerated_share=regenerate,
        architecture=Architecture.paper() if paper_size else Architecture(),
    )
    start = open_model(base) if fine_tune or base else None
    if start:
        recipe = recipe.for_fine_tuning(start.architecture)
    if out and (out / MANIFEST).exists() and not overwrite:
        raise FileExistsError(f"{out} already holds a model. Choose another folder, or add --overwrite.")
    recipe = replace(
        recipe,
        cascade=replace(recipe.cascade, steps=steps or recipe.cascade.steps),
        detector=replace(recipe.detector, steps=detector_steps or recipe.detector.steps),
    )
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("ddfa_rt").setLevel(logging.INFO)
    with logging_redirect_tqdm():
        if not pipeline.train(Workspace(data, work), recipe, chosen, out or work / "model", minutes, start):
            print("Time is up. Run the same command to go on.")
