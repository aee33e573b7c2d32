"""Train the cascade briefly in several ways, at one budget, and score each stage on AFLW2000-3D.

    python benchmarks/ablation.py TRAIN_FOLDER WORK_FOLDER EVAL_FOLDER

WORK_FOLDER is one that `ddfa-rt train` has taken through its `fit` step. Runs are kept under it, and resume.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import scoring
import torch
from accuracy import labelled
from threadpoolctl import threadpool_limits
from timing import parser_for

from ddfa_rt.base import geometry
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import PARAMETER_COUNT
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.learner import load_average
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.stages import new_stages, train_stages
from ddfa_rt.training.recipe import Recipe, Schedule
from ddfa_rt.training.workspace import Workspace

VARIANTS: dict[str, dict[str, Any]] = {
    "both": {},
    "image-alone": {"blanked": ("pncc", "paf")},
    "pncc": {"blanked": ("paf",)},
    "paf": {"blanked": ("pncc",)},
    "regenerated": {"regenerated_share": 0.5},
    **{cost: {"cost": cost} for cost in ("vdc", "wpdc", "owpdc", "pdc")},
}


def main() -> None:
    parser = parser_for(__doc__)
    for name in ("train", "work", "eval"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=900)
    parser.add_argument("--only", default=",".join(VARIANTS))
    arguments = parser.parse_args()
    threadpool_limits(1)
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    corpus, model = (
        Corpus(Workspace(arguments.train, arguments.work)),
        FaceModel.load(arguments.work / "face_model.npz"),
    )
    images, labels = labelled(arguments.eval / "aflw2000")
    truth = labels["landmarks"]
    base = Recipe(
        cascade=Schedule(arguments.steps, batch_size=32, learning_rate=4e-3, warm_up_steps=30),
        part_stages_at=1,
        self_label_at=(),
    )
    for name in arguments.only.split(","):
        recipe, workspace = (
            replace(base, **VARIANTS[name]),
            Workspace(arguments.train, arguments.work / "ablation" / name),
        )
        train_stages(workspace, recipe, model, corpus, math.inf)
        passes = Passes(model, recipe.architecture, 100, "cpu", recipe.blanked)
        fits, scores = model.frontal_start(geometry.box_square(geometry.bounding_box(truth))), []
        for stage in load_average(workspace, "cascade", new_stages(recipe.architecture, shared=False)):
            fits = passes.align([stage], images, fits[:, :PARAMETER_COUNT])
            errors = scoring.errors(scoring.adapted(model.landmarks.in_image(fits), truth, model.landmarks.mean), truth)
            scores.append(np.mean(scoring.by_yaw(errors, labels["pitch_yaw_roll_deg"][:, 1])))
        print(f"{name:12} adapted NME after each stage: " + " / ".join(f"{score:.2f}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
