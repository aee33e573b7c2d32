"""One face in one image."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray, Int32Array, read_only
from ddfa_rt.camera import Camera, View
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import EXPRESSION, SHAPE
from ddfa_rt.morphable.outline import march_jaw
from ddfa_rt.morphable.points import place_one
from ddfa_rt.pose import Pose, Sightline

GRAZING = 0.15  # A landmark still shows when it faces away by this cosine, as the jaw line does from the front.
# The sines of the eye's turn at a blendshape of 1: how far each moves the iris, over a 12 mm eyeball.
LOOK_SIDEWAYS, LOOK_DOWN, LOOK_UP = 5.55 / 12, 4.0 / 12, 2.8 / 12


@dataclass(frozen=True, eq=False)
class Face:
    """Immutable. Pixels are the image's, with z away from the camera; docs/conventions.md has the rest."""

    id: int
    confidence: float
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 around the landmarks
    landmarks: Float32Array = field(repr=False)  # (68, 3) pixels in iBUG order, hidden ones included
    parameters: Float32Array = field(repr=False)  # p
    _model: ModelFolder = field(repr=False)
    _view: View = field(repr=False)
    _detail: Float32Array | None = field(repr=False)  # (68, 2) pixels from the refiner

    def __reduce__(self) -> tuple[object, ...]:
        return make_face, (self.id, self.confidence, self.parameters, self._model, self._view, self._detail)

    @property
    def face_model(self) -> FaceModel:
        return self._model.face_model

    @property
    def camera(self) -> Camera:
        """The camera that `pose` and `vertices_mm` assume, for this image's size."""
        return self._view.camera

    @property
    def triangles(self) -> Int32Array:
        """(T, 3) numbers of vertices, anticlockwise from outside."""
        return self.face_model.triangles

    @property
    def uv(self) -> Float32Array:
        """(V, 2) texture coordinates in 0..1, v down."""
        return self.face_model.uv

    @cached_property
    def vertices(self) -> Float32Array:
        """(V, 3) pixels."""
        return read_only(place_one(self.parameters, *self.face_model.packed_face)[0])

    @cached_property
    def vertices_mm(self) -> Float32Array:
        """(V, 3) in the head's own frame."""
        return self._in_head(self.vertices)

    @cached_property
    def landmarks_mm(self) -> Float32Array:
        """(68, 3) in the head's own frame."""
        return self._in_head(self.landmarks)

    @cached_property
    def landmarks_2d(self) -> Float32Array:
        """(68, 2), the jaw line moved onto the visible outline."""
        points = march_jaw(self.face_model, self.parameters, self.landmarks)
        return read_only(points if self._detail is None else points + self._detail)

    @cached_property
    def visible(self) -> BoolArray:
        """(68,): faces the camera and lies in the frame."""
        facing = (
            self.face_model.directions(self.face_model.landmarks.mean) @ geometry.rotation(self.parameters)[2] < GRAZING
        )
        points = self.landmarks[:, :2] + 0.5
        return read_only(facing & ((points >= 0) & (points < [self.camera.width, self.camera.height])).all(1))

    @property
    def blendshapes(self) -> dict[str, float]:
        """A new dict of the 52 ARKit names, to 0..1. Left and right are the subject's own."""
        return dict(zip(BLENDSHAPES, self.parameters[EXPRESSION].tolist(), strict=True))

    @cached_property
    def gaze(self) -> FloatArray:
        """(2, 3) unit vectors in the camera's axes: the subject's left eye, then the right."""
        directions, blendshapes = [], self.blendshapes
        for side, outwards in (("Left", 1), ("Right", -1)):
            out, inwards, down, up = (blendshapes[f"eyeLook{way}{side}"] for way in ("Out", "In", "Down", "Up"))
            x, y = outwards * LOOK_SIDEWAYS * (out - inwards), LOOK_DOWN * down - LOOK_UP * up
            directions.append((x, y, -math.sqrt(1 - x * x - y * y)))
        return read_only(directions @ self.pose.rotation.T)

    @cached_property
    def pose(self) -> Pose:
        rotation = geometry.rotation(self.parameters[:4].astype(float))
        if self._view.corrected:
            rotation = self._sightline.turn @ rotation
        position = self._sightline.pivot_mm + rotation @ self.face_model.origin * self.size_ratio
        return Pose(read_only(rotation), read_only(position))

    @cached_property
    def size_ratio(self) -> float:
        """Real millimetres to one of the face model's: 1, unless `face_width_mm` was given."""
        if self._view.face_width_mm is None:
            return 1.0
        points = self.face_model.landmarks
        width = (
            points.mean[16, 0]
            - points.mean[0, 0]
            + self.parameters[SHAPE] @ (points.basis[:, 3 * 16] - points.basis[:, 0])
        )
        return self._view.face_width_mm / float(width)

    @cached_property
    def _pixels_per_mm(self) -> float:
        return float(self.parameters[:4] @ self.parameters[:4]) / self.size_ratio

    @cached_property
    def _sightline(self) -> Sightline:
        x, y = self.parameters[4:6].tolist()
        return Sightline.towards(self.camera.projection_matrix(), x, y, self._pixels_per_mm)

    def _in_head(self, pixels: Float32Array) -> Float32Array:
        """Each point goes on the ray through its pixel, so that the camera projects it back exactly there."""
        line, pose = self._sightline, self.pose
        if self._view.corrected:
            points = line.along_rays(pixels, self._pixels_per_mm)
        else:
            points = line.pivot_mm + (pixels - [*self.parameters[4:6], 0]) / self._pixels_per_mm
        return read_only(((points - pose.position_mm) @ pose.rotation).astype(np.float32))


def make_face(
    face_id: int,
    confidence: float,
    parameters: Float32Array,
    model: ModelFolder,
    view: View,
    detail: Float32Array | None,
) -> Face:
    parameters = read_only(parameters.copy())
    landmarks, box = place_one(parameters, *model.face_model.landmarks.packed)
    return Face(face_id, confidence, box, read_only(landmarks), parameters, model, view, detail)
