"""Model labels from MediaPipe's Face Landmarker, which gives blendshapes as well as points."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from tqdm import tqdm

from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, MIRRORED_BLENDSHAPES
from ddfa_rt.training.labels.close_ups import CloseUps, take_shards
from ddfa_rt.training.labels.settings import LandmarkerSettings
from ddfa_rt.training.labels.teacher import POINTS, SHARD_SIZE
from ddfa_rt.training.run import Run
from ddfa_rt.training.workspace import Workspace

Reading = tuple[Float32Array, Float32Array]
"""Points in pixels, and blendshapes. Both are NaN where the teacher sees no face."""


class Landmarker:
    def __init__(self, workspace: Workspace, settings: LandmarkerSettings) -> None:
        import mediapipe

        if workspace.landmarker is None:
            raise ValueError("This step needs MediaPipe's face_landmarker.task. Name it with --landmarker.")
        self._mediapipe, self._settings, vision = mediapipe, settings, mediapipe.tasks.vision
        self._task = vision.FaceLandmarker.create_from_options(
            vision.FaceLandmarkerOptions(
                mediapipe.tasks.BaseOptions(model_asset_buffer=workspace.landmarker.read_bytes()),
                min_face_detection_confidence=settings.least_confidence,
                output_face_blendshapes=True,
            )
        )

    def read(self, image: UInt8Array) -> Reading:
        """(478, 3) and (52,) for the one face in a BGR photo."""
        for padding in self._settings.paddings:
            border = round(padding * max(image.shape[:2]))
            padded = np.pad(image[..., ::-1], ((border, border), (border, border), (0, 0)), constant_values=110)
            result = self._task.detect(self._mediapipe.Image(self._mediapipe.ImageFormat.SRGB, padded))
            if result.face_landmarks:
                height, width = padded.shape[:2]
                unit = np.array([(point.x, point.y, point.z) for point in result.face_landmarks[0]])
                scores = {shape.category_name: shape.score for shape in result.face_blendshapes[0]}
                points = unit * [width, height, width] - [border + 0.5, border + 0.5, 0]
                return points.astype(np.float32), np.array([scores.get(name, 0) for name in BLENDSHAPES], np.float32)
        return np.full((POINTS, 3), np.nan, np.float32), np.full(len(BLENDSHAPES), np.nan, np.float32)

    def both_views(self, image: UInt8Array) -> Reading:
        """(2, 478, 3) and (2, 52): the photo's, then its mirror image's, reflected back. Points keep their numbers."""
        points, blendshapes = self.read(image)
        mirrored, swapped = self.read(image[:, ::-1]) if np.isfinite(points).all() else (points.copy(), blendshapes)
        mirrored[:, 0] = image.shape[1] - 1 - mirrored[:, 0]
        return np.stack([points, mirrored]), np.stack([blendshapes, swapped[MIRRORED_BLENDSHAPES]])


def label_photos(run: Run) -> None:
    """Write shards under `landmarker/`, keeping those that an earlier run finished, and then `landmarker.npz`."""
    names = run.workspace.photos()
    shards = [names[start : start + SHARD_SIZE] for start in range(0, len(names), SHARD_SIZE)]
    _label_shards(run, "landmarker", _read_photos, shards)
    run.workspace.save("landmarker.npz", names=names)


def label_takes(run: Run) -> None:
    """The same for the first shards of re-expressed faces, whose true expression is known."""
    shards = take_shards(run.workspace)[: run.recipe.landmarker.take_shards]
    _label_shards(run, "read-takes", _read_takes, shards)
    run.workspace.save("read-takes.npz", names=shards)


def labelled_shards(workspace: Workspace, step: str) -> Iterator[Reading]:
    """What either step has written, in order."""
    workspace.require(f"{step}.npz", step)
    for path in sorted((workspace.work / step).glob("*.npz")):
        shard = workspace.load(f"{step}/{path.name}", step)
        yield shard["points"], shard["blendshapes"]


def _label_shards(run: Run, step: str, read: Callable[..., list[Reading]], shards: Sequence[object]) -> None:
    files = [f"{step}/{number:04d}.npz" for number in range(len(shards))]
    with ProcessPoolExecutor(run.workspace.workers, multiprocessing.get_context("spawn")) as pool:
        done = pool.map(partial(_label_shard, run.workspace, run.recipe.landmarker, read), files, shards)
        list(tqdm(done, step, len(shards), unit="shard", disable=None))


def _label_shard(
    workspace: Workspace, settings: LandmarkerSettings, read: Callable[..., list[Reading]], file: str, shard: object
) -> None:
    if not (workspace.work / file).exists():
        points, blendshapes = zip(*read(Landmarker(workspace, settings), workspace, shard), strict=True)
        workspace.save(file, points=points, blendshapes=blendshapes)


def _read_photos(teacher: Landmarker, workspace: Workspace, names: list[str]) -> list[Reading]:
    return [teacher.both_views(workspace.read(name)) for name in names]


def _read_takes(teacher: Landmarker, workspace: Workspace, name: str) -> list[Reading]:
    return [teacher.read(np.dstack([image] * 3)) for image in CloseUps.open(workspace, name, "re-express").images]
