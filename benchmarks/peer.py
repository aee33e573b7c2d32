"""MediaPipe, the peer: Face Mesh, which is the faster, and the Face Landmarker, which sees more."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.pose import Pose

# Its nearest point to each of ours. Scores are adapted, so that the small differences of definition do not count.
LANDMARKS = [
    *(127, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 356),
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 98, 97, 2, 326, 327),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
]
TO_OUR_AXES = np.diag([1.0, -1, -1])  # Its y is up and its z is towards the camera.
EYE_TURN = 0.5  # The sine of an eye's turn at a blendshape of 1. It gives no gaze of its own.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--landmarker", type=Path, help="face_landmarker.task, to compare with the Face Landmarker")
    parser.add_argument("--no-peer", action="store_true")


def available(arguments: argparse.Namespace) -> dict[str, Callable[..., "FaceMesh | Landmarker"]]:
    """How to make each peer that can run, by its name."""
    if arguments.no_peer:
        return {}
    if find_spec("mediapipe") is None:
        print("MediaPipe is not installed, so the peer is left out. Install the [mediapipe] extra.")
        return {}
    if arguments.landmarker is None:
        print("The Face Landmarker is left out. Give its model with --landmarker face_landmarker.task.")
        return {"Face Mesh": FaceMesh}
    return {"Face Mesh": FaceMesh, "Landmarker": partial(Landmarker, arguments.landmarker)}


def as_rgb(bgr: UInt8Array) -> UInt8Array:
    return np.ascontiguousarray(bgr[..., ::-1])


def in_pixels(points: Any, image: UInt8Array) -> FloatArray:
    """(68, 3), from its 478 points."""
    height, width = image.shape[:2]
    chosen = [points[number] for number in LANDMARKS]
    return np.array([(p.x, p.y, p.z) for p in chosen]) * [width, height, width] - [0.5, 0.5, 0]


class FaceMesh:
    def __init__(self, *, still: bool = False, max_faces: int = 1) -> None:
        import mediapipe

        self._mesh = mediapipe.solutions.face_mesh.FaceMesh(
            static_image_mode=still, max_num_faces=max_faces, refine_landmarks=True
        )

    def process(self, rgb: UInt8Array) -> Any:
        """Its own list of faces, with no conversion to count in its time."""
        return self._mesh.process(rgb).multi_face_landmarks or []

    def landmarks(self, bgr: UInt8Array, time_s: float | None = None) -> list[FloatArray]:
        return [in_pixels(face.landmark, bgr) for face in self.process(as_rgb(bgr))]


@dataclass(frozen=True)
class LandmarkerFace:
    """The part of `ddfa_rt.Face` that the Face Landmarker can fill."""

    landmarks: FloatArray
    blendshapes: dict[str, float]
    pose: Pose

    @property
    def gaze(self) -> FloatArray:
        directions = []
        for side, outwards in (("Left", 1), ("Right", -1)):
            out, inwards, down, up = (self.blendshapes[f"eyeLook{way}{side}"] for way in ("Out", "In", "Down", "Up"))
            x, y = EYE_TURN * outwards * (out - inwards), EYE_TURN * (down - up)
            directions.append((x, y, -np.sqrt(1 - x * x - y * y)))
        return np.array(directions) @ self.pose.rotation.T


class Landmarker:
    """In video it smooths its points, but only with `max_faces=1`."""

    def __init__(self, task: Path, *, still: bool = False, max_faces: int = 1) -> None:
        import mediapipe

        vision = mediapipe.tasks.vision
        options = vision.FaceLandmarkerOptions(
            mediapipe.tasks.BaseOptions(model_asset_buffer=task.read_bytes()),
            running_mode=vision.RunningMode.IMAGE if still else vision.RunningMode.VIDEO,
            num_faces=max_faces,
            output_face_blendshapes=True,
            output_facial_transformation_matrixes=True,
        )
        self._task, self._still = vision.FaceLandmarker.create_from_options(options), still
        self._wrap = lambda rgb: mediapipe.Image(mediapipe.ImageFormat.SRGB, rgb)
        self._time_ms = 0

    def process(self, rgb: UInt8Array) -> Any:
        """Its own list of faces, with no conversion to count in its time."""
        return self._detect(rgb, None).face_landmarks

    def landmarks(self, bgr: UInt8Array, time_s: float | None = None) -> list[FloatArray]:
        return [face.landmarks for face in self.faces(bgr, time_s)]

    def _detect(self, rgb: UInt8Array, time_s: float | None) -> Any:
        """With no time, frames count as 1/30 s apart."""
        if self._still:
            return self._task.detect(self._wrap(rgb))
        self._time_ms = self._time_ms + 33 if time_s is None else round(1000 * time_s)
        return self._task.detect_for_video(self._wrap(rgb), self._time_ms)

    def faces(self, bgr: UInt8Array, time_s: float | None = None) -> list[LandmarkerFace]:
        found = self._detect(as_rgb(bgr), time_s)
        return [
            LandmarkerFace(
                in_pixels(points, bgr),
                {shape.category_name: shape.score for shape in shapes if shape.category_name != "_neutral"},
                Pose(TO_OUR_AXES @ matrix[:3, :3] @ TO_OUR_AXES, 10 * TO_OUR_AXES @ matrix[:3, 3]),
            )
            for points, shapes, matrix in zip(
                found.face_landmarks, found.face_blendshapes, found.facial_transformation_matrixes, strict=True
            )
        ]
