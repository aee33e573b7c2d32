"""Turn the teacher's points for every photo into parameters."""

import io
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
from ddfa_rt.training.labels.fitting import FREE, RIGID, Fitter
from ddfa_rt.training.labels.settings import FORBIDDEN, FitSettings
from ddfa_rt.training.labels.teacher import labelled_shards
from ddfa_rt.training.run import Run


def _merged(views: Float32Array, mirror: np.ndarray) -> tuple[np.ndarray, Float32Array, FloatArray]:
    """Which photos have both views, the mean of those, and the views' distance from each other in pixels."""
    found = np.asarray(np.isfinite(views).all((1, 2, 3)))
    plain, flipped = views[found, 0], views[found, 1][:, mirror]
    return found, (plain + flipped) / 2, np.linalg.norm((plain - flipped)[..., :2], axis=-1).mean(1)


def make_fitter(model: FaceModel, views: Float32Array, settings: FitSettings) -> Fitter:
    """Calibrated on resting faces with the expression held at 0, so that a resting face gets none."""
    if np.isfinite(views).all((1, 2, 3)).sum() < settings.fewest_to_calibrate:
        raise ValueError(
            f"The teacher found fewer than {settings.fewest_to_calibrate} faces, too few for a new model. "
            "Try --fine-tune."
        )
    mirror = teacher_mirror(views)
    labels = _merged(views, mirror)[1]
    resting = at_rest(labels, model)
    match = correspond(model, resting, mirror, settings.clearance_mm)
    count = len(match.numbers)
    fitter = Fitter(
        model,
        match,
        np.zeros((count, 3)),
        np.zeros(count),
        np.zeros(FREE - RIGID),
        np.full(len(BLENDSHAPES), FORBIDDEN),
        settings,
    )
    some = resting[:: max(len(resting) // settings.resting_faces, 1)]
    reflected = some[:, mirror] * np.array([-1, 1, 1], np.float32)
    for _ in range(3):
        fitter = fitter.calibrated(np.concatenate([some, reflected]))
    costs = [
        next((cost for action, cost in settings.costs.items() if name.startswith(action)), settings.usual_cost)
        for name in BLENDSHAPES
    ]
    return replace(fitter, costs=np.array(costs))


def _one_thread() -> None:
    """Defined here so that a worker has imported SciPy first: only libraries already loaded are limited."""
    threadpool_limits(1)


def fit_photos(run: Run) -> None:
    """Write `fits.npz`. A photo without a label has NaN parameters.

    `doubt_mm` says how far to trust the others, and `detail_mm` how far the teacher would move each fitted landmark.
    """
    workspace, names = run.workspace, run.workspace.load("teacher.npz", "label", ["names"])["names"]
    fitter = _fitter(run, len(names))
    shards = []
    with (
        ProcessPoolExecutor(workspace.workers, multiprocessing.get_context("spawn"), _one_thread) as pool,
        tqdm(desc="fit", total=len(names), unit="photo", disable=None) as bar,
    ):
        for views in labelled_shards(workspace):
            shards.append(_fit_shard(fitter, views, pool, workspace.workers))
            bar.update(len(views))
    results = {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}
    if np.isnan(results["doubt_mm"]).all():
        raise ValueError(f"The teacher found no face in the photos under {workspace.data}.")
    workspace.save("fits.npz", names=names, **results)


def _fitter(run: Run, photos: int) -> Fitter:
    """The base model's, or one calibrated on these photos. Either is kept as `fitter.npz`."""
    workspace, settings = run.workspace, run.recipe.fit
    if run.base:
        workspace.save("fitter.npz", **np.load(io.BytesIO(run.base.read("fitter.npz"))))
    elif not (workspace.work / "fitter.npz").exists():
        stride = -(-photos // settings.most_to_calibrate)
        views = np.concatenate([shard[::stride].copy() for shard in labelled_shards(workspace)])
        workspace.save("fitter.npz", **make_fitter(run.face_model, views, settings).arrays())
    return replace(Fitter.from_arrays(run.face_model, workspace.load("fitter.npz", "fit")), settings=settings)


def _fit_shard(fitter: Fitter, views: Float32Array, pool: ProcessPoolExecutor, workers: int) -> dict[str, np.ndarray]:
    found, labels, disagreement = _merged(views, fitter.match.mirror)
    parameters = np.full((len(views), PARAMETER_COUNT), np.nan, np.float32)
    detail = np.zeros((len(views), len(fitter.model.landmark_vertices), 2), np.float32)
    doubt = np.full(len(views), np.nan)
    if found.any():
        fits = list(pool.map(fitter.fit, labels, chunksize=-(-len(labels) // workers)))
        parameters[found] = [fit.parameters for fit in fits]
        detail[found] = landmark_blend(fitter.model, fitter.match) @ np.array([fit.residual[:, :2] for fit in fits])
        doubt[found] = disagreement / geometry.pixels_per_mm(parameters[found])
    return {"parameters": parameters, "detail_mm": detail, "doubt_mm": doubt}
