"""Train the cascade briefly in several ways, at one budget, and score each stage on AFLW2000-3D.

    python benchmarks/ablation.py TRAIN_FOLDER WORK_FOLDER EVAL_FOLDER

WORK_FOLDER is one that `ddfa-rt train` has taken through its `fit` step. Runs are kept under it, and resume.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scoring
from accuracy import labelled
from timing import parser_for

from ddfa_rt.base import geometry
from ddfa_rt.cli import usable_cores
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import PARAMETER_COUNT
from ddfa_rt.training import pipeline
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.learner import load_average
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.stages import new_stages
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.workspace import Workspace

# Every variant learns from the same labels.
SHARED = "face_model.npz", "fits.npz", "scenes.npz", "false_alarms.npz", "self_labels.npz", "decoded"
VARIANTS: dict[str, dict[str, Any]] = {
    "both": {},
    "image-alone": {"blanked": ("pncc", "paf")},
    "pncc": {"blanked": ("paf",)},
    "paf": {"blanked": ("pncc",)},
    "regenerated": {"regenerated_share": 0.5},
    **{cost: {"cost": {"name": cost}} for cost in ("vdc", "wpdc", "owpdc", "pdc")},
}


def main() -> None:
    parser = parser_for(__doc__)
    for name in ("train", "work", "eval"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=900)
    parser.add_argument("--only", default=",".join(VARIANTS))
    arguments = parser.parse_args()
    model = FaceModel.load(arguments.work / "face_model.npz")
    images, labels = labelled(arguments.eval / "aflw2000")
    truth = labels["landmarks"]
    schedule = {"steps": arguments.steps, "batch_size": 64, "learning_rate": 4e-3, "warm_up_steps": 30}
    brief = Recipe().changed({"cascade": {"schedule": schedule, "part_stages_at": 1, "self_label_at": []}})
    Corpus(Workspace(arguments.train, arguments.work), brief.corpus)  # Decodes the photos once for all the variants.
    for name in arguments.only.split(","):
        recipe = brief.changed({"cascade": VARIANTS[name]})
        workspace = Workspace(arguments.train, arguments.work / "ablation" / name, usable_cores())
        workspace.work.mkdir(parents=True, exist_ok=True)
        for shared in SHARED:
            if (arguments.work / shared).exists() and not (workspace.work / shared).exists():
                (workspace.work / shared).symlink_to((arguments.work / shared).resolve())
        pipeline.train(workspace, recipe, workspace.work, only=["cascade"])
        passes = Passes(model, recipe.architecture, 100, "cpu", recipe.cascade.blanked)
        fits, scores = model.frontal_start(geometry.box_square(geometry.bounding_box(truth))), []
        for stage in load_average(workspace, "cascade", new_stages(recipe.architecture, shared=False)):
            fits = passes.align([stage], images, fits[:, :PARAMETER_COUNT])
            errors = scoring.errors(scoring.adapted(model.landmarks.in_image(fits), truth, model.landmarks.mean), truth)
            scores.append(np.mean(scoring.by_yaw(errors, labels["pitch_yaw_roll_deg"][:, 1])))
        print(f"{name:12} adapted NME after each stage: " + " / ".join(f"{score:.2f}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
