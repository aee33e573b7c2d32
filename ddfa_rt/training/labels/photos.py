"""Turn the teacher's points for every photo into parameters."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import PARAMETER_COUNT
from ddfa_rt.training.labels.correspondence import at_rest, correspond, landmark_blend, teacher_mirror
from ddfa_rt.training.labels.fitting import COSTS, FORBIDDEN, FREE, RIGID, USUAL_COST, Fitter
from ddfa_rt.training.workspace import Workspace

FEWEST_TO_CALIBRATE = 100


def _merged(views: Float32Array, mirror: np.ndarray) -> tuple[np.ndarray, Float32Array, FloatArray]:
    """Which photos have both views, the mean of those, and the views' distance from each other in pixels."""
    found = np.asarray(np.isfinite(views).all((1, 2, 3)))
    plain, flipped = views[found, 0], views[found, 1][:, mirror]
    return found, (plain + flipped) / 2, np.linalg.norm((plain - flipped)[..., :2], axis=-1).mean(1)


def make_fitter(model: FaceModel, views: Float32Array) -> Fitter:
    """Calibrated on resting faces with the expression held at 0, so that a resting face gets none."""
    if np.isfinite(views).all((1, 2, 3)).sum() < FEWEST_TO_CALIBRATE:
        raise ValueError(
            f"The teacher found fewer than {FEWEST_TO_CALIBRATE} faces, too few for a new model. Try --fine-tune."
        )
    mirror = teacher_mirror(views)
    labels = _merged(views, mirror)[1]
    resting = at_rest(labels, model)
    match = correspond(model, resting, mirror)
    count = len(match.numbers)
    fitter = Fitter(
        model,
        match,
        np.zeros((count, 3)),
        np.zeros(count),
        np.zeros(FREE - RIGID),
        np.full(len(BLENDSHAPES), FORBIDDEN),
    )
    some = resting[:: max(len(resting) // 150, 1)]
    reflected = some[:, mirror] * np.array([-1, 1, 1], np.float32)
    for _ in range(3):
        fitter = fitter.calibrated(np.concatenate([some, reflected]))
    costs = [
        next((cost for action, cost in COSTS.items() if name.startswith(action)), USUAL_COST) for name in BLENDSHAPES
    ]
    return replace(fitter, costs=np.array(costs))


def _one_thread() -> None:
    """Defined here so that a worker has imported SciPy first: only libraries already loaded are limited."""
    threadpool_limits(1)


def fit_photos(workspace: Workspace, model: FaceModel, workers: int) -> None:
    """Write `fits.npz`. A photo without a label has NaN parameters.

    `doubt_mm` says how far to trust the others, and `detail_mm` how far the teacher would move each fitted landmark.
    """
    teacher = workspace.load("teacher.npz", "label")
    views = teacher["points"]
    if not (workspace.work / "fitter.npz").exists():
        workspace.save("fitter.npz", **make_fitter(model, views).arrays())
    fitter = Fitter.from_arrays(model, workspace.load("fitter.npz", "fit"))
    found, labels, disagreement = _merged(views, fitter.match.mirror)
    if not found.any():
        raise ValueError(f"The teacher found no face in the photos under {workspace.data}.")
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _one_thread) as pool:
        fits = list(tqdm(pool.map(fitter.fit, labels, chunksize=250), "fit", len(labels), unit="photo", disable=None))

    parameters = np.full((len(views), PARAMETER_COUNT), np.nan, np.float32)
    parameters[found] = [fit.parameters for fit in fits]
    detail = np.zeros((len(views), len(model.landmark_vertices), 2), np.float32)
    detail[found] = landmark_blend(model, fitter.match) @ np.array([fit.residual[:, :2] for fit in fits])
    doubt = np.full(len(views), np.nan)
    doubt[found] = disagreement / geometry.pixels_per_mm(parameters[found])
    closed = np.full((len(views), 2), np.nan)
    closed[found] = [fit.closed for fit in fits]
    results = {"parameters": parameters, "detail_mm": detail, "doubt_mm": doubt, "closed": closed}
    workspace.save("fits.npz", names=teacher["names"], **results)
