"""Model labels from MediaPipe Face Mesh: 478 points for each photo and for its mirror image."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from PIL import Image
from tqdm import tqdm

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.training.labels.settings import TeacherSettings
from ddfa_rt.training.run import Run
from ddfa_rt.training.workspace import Workspace

POINTS = 478
SHARD_SIZE = 500


class Teacher:
    def __init__(self, settings: TeacherSettings) -> None:
        import mediapipe

        self._settings = settings
        self._mesh = mediapipe.solutions.face_mesh.FaceMesh(
            refine_landmarks=True, min_detection_confidence=settings.least_confidence
        )

    def points(self, image: UInt8Array) -> Float32Array:
        """(478, 3) pixels of the one face in a BGR photo, as the mean over the crops that show one; else NaN."""
        middle, found = (np.array(image.shape[1::-1]) - 1) / 2, []
        for roll in self._settings.rolls_deg:
            turned = Image.fromarray(image).rotate(roll, Image.Resampling.BICUBIC, fillcolor=(110, 110, 110))
            points = self._in_one_crop(np.asarray(turned))
            points[:, :2] = (points[:, :2] - middle) @ geometry.planar_turn(np.radians(roll)).T + middle
            if np.isfinite(points).all():
                found.append(points)
        return np.asarray(np.mean(found, 0) if found else points, np.float32)

    def _in_one_crop(self, image: UInt8Array) -> Float32Array:
        for padding in self._settings.paddings:
            border = round(padding * max(image.shape[:2]))
            padded = np.pad(image[..., ::-1], ((border, border), (border, border), (0, 0)), constant_values=110)
            self._mesh.process(np.zeros((32, 32, 3), np.uint8))  # Drops the last photo's track.
            # The second pass crops around the first pass's points, which is steadier than the detector's box.
            if self._mesh.process(padded).multi_face_landmarks and (
                faces := self._mesh.process(padded).multi_face_landmarks
            ):
                height, width = padded.shape[:2]
                unit = np.array([(point.x, point.y, point.z) for point in faces[0].landmark], np.float32)
                return unit * np.array([width, height, width], np.float32) - np.array(
                    [border + 0.5, border + 0.5, 0], np.float32
                )
        return np.full((POINTS, 3), np.nan, np.float32)

    def both_views(self, image: UInt8Array) -> Float32Array:
        """(2, 478, 3): the photo's points, then its mirror image's, reflected back but not renumbered."""
        mirrored = self.points(image[:, ::-1])
        mirrored[:, 0] = image.shape[1] - 1 - mirrored[:, 0]
        return np.stack([self.points(image), mirrored])


def label(run: Run) -> None:
    """Write the points in shards under `teacher/`, keeping those that an earlier run finished, and `scenes.npz`."""
    workspace, names = run.workspace, run.workspace.photos()
    shards = [names[start : start + SHARD_SIZE] for start in range(0, len(names), SHARD_SIZE)]
    with ProcessPoolExecutor(workspace.workers, multiprocessing.get_context("spawn")) as pool:
        done = pool.map(partial(_label_shard, workspace, run.recipe.teacher), range(len(shards)), shards)
        list(tqdm(done, "teacher", len(shards), unit="shard", disable=None))
    workspace.save("teacher.npz", names=names)
    _find_faces_in_scenes(workspace, run.recipe.teacher)


def shard_file(number: int) -> str:
    return f"teacher/{number:04d}.npz"


def labelled_shards(workspace: Workspace) -> Iterator[Float32Array]:
    """The photos' (N, 2, 478, 3) points in order, a shard at a time, since all of them could fill the memory."""
    count = len(workspace.load("teacher.npz", "label", ["names"])["names"])
    for number in range(-(-count // SHARD_SIZE)):
        yield np.asarray(workspace.load(shard_file(number), "label")["points"], np.float32)


def _label_shard(workspace: Workspace, settings: TeacherSettings, number: int, names: list[str]) -> None:
    file = shard_file(number)
    if not (workspace.work / file).exists() or workspace.load(file, "label", ["names"])["names"].tolist() != names:
        teacher = Teacher(settings)
        workspace.save(file, names=names, points=[teacher.both_views(workspace.read(name)) for name in names])


def _find_faces_in_scenes(workspace: Workspace, settings: TeacherSettings) -> None:
    """Write `scenes.npz`: the backgrounds, and for each whether the teacher's detector sees a face in it."""
    import mediapipe

    detector = mediapipe.solutions.face_detection.FaceDetection(
        model_selection=1, min_detection_confidence=settings.least_confidence
    )

    def has_face(image: UInt8Array) -> bool:
        height, width = image.shape[:2]
        quarters = [
            image[y : y + height // 2, x : x + width // 2]
            for y in (0, height // 4, height // 2)
            for x in (0, width // 4, width // 2)
        ]
        scores = [
            max((d.score[0] for d in detector.process(view[..., ::-1].copy()).detections or []), default=0)
            for view in [image, *quarters]
        ]
        return bool(scores[0] > 0 or max(scores) > settings.least_confidence_in_part)

    names = workspace.scenes()
    workspace.save(
        "scenes.npz",
        names=names,
        has_face=np.array([has_face(workspace.read(name)) for name in tqdm(names, "scenes", disable=None)], bool),
    )
