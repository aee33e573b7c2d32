"""One face in one image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray, Int32Array, read_only
from ddfa_rt.camera import Camera, View
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.action_units import action_units
from ddfa_rt.morphable.bending import PINS, bend
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.head import Head, head_vertices, in_perspective
from ddfa_rt.morphable.layout import COVER, EXPRESSION, IRISES, PARAMETER_COUNT, PART_SIZES, SHAPE
from ddfa_rt.morphable.mediapipe_points import mediapipe_points
from ddfa_rt.morphable.mesh_data import mesh_data
from ddfa_rt.morphable.outline import march_jaw
from ddfa_rt.morphable.points import place_landmarks, place_one
from ddfa_rt.morphable.regions import EYES, LIDS
from ddfa_rt.pose import Pose, Sightline

GRAZING = 0.15  # A landmark still shows when it faces away by this cosine, as the jaw line does from the front.
EYEBALL_MM, USUAL_IRIS_MM = 12, 5.9  # Radii.
# With no close look: the sines of the eye's turn sideways, down and up at a blendshape of 1, as the mesh's iris moves.
MESH_LOOKS = 5.55 / EYEBALL_MM, 4.0 / EYEBALL_MM, 2.8 / EYEBALL_MM


@dataclass(frozen=True, eq=False)
class Face:
    """Immutable. Pixels are the image's, with z away from the camera; docs/conventions.md has the rest."""

    id: int
    """Stays with the face from frame to frame. On a photo, its place in the list."""
    person: int
    """Comes back with a returning person, whatever their id. On a photo it equals `id`."""
    confidence: float
    """The chance, 0..1, that there is a face and the mesh is on it."""
    box: tuple[float, float, float, float]
    """x0, y0, x1, y1 around the landmarks."""
    landmarks: Float32Array = field(repr=False)
    """(68, 3) pixels in iBUG order, hidden ones included."""
    parameters: Float32Array = field(repr=False)
    """(257,) pose, identity and expression. The mesh is made from them, and then bent through the landmarks."""
    _model: ModelFolder = field(repr=False)
    _view: View = field(repr=False)
    _detail: Float32Array | None = field(repr=False)  # (68, 2) pixels from the refiner
    _fit: Float32Array = field(repr=False)  # The whole row; or only `parameters`, if there was no close look.
    _pins: Float32Array | None = field(repr=False)  # (70, 3) pixels that the close look bends the mesh through

    def __reduce__(self) -> tuple[object, ...]:
        return make_face, (self.id, self.confidence, self._fit, self._model, self._view, self._detail, self.person)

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
        points = place_one(self.parameters, *self._mesh_model.packed_face)[0]
        if self._pins is not None:
            bend(self._pins[None], *self._model.bending, len(points), points[None])
        return read_only(points)

    @cached_property
    def vertices_mm(self) -> Float32Array:
        """(V, 3) in the head's own frame."""
        return self._in_head(self.vertices)

    @property
    def regions(self) -> dict[str, Int32Array]:
        """A new dict of names such as "lips" and "left_eye", to vertex numbers. docs/effects.md lists them."""
        return dict(mesh_data("regions"))

    @cached_property
    def head(self) -> Head:
        """The whole head, with skull, ears, neck, teeth and tongue. Its first vertices are `vertices`."""
        points = head_vertices(self.face_model, self.parameters, self.vertices)
        head = Head(points, self._in_head(points))
        if not self._view.corrected:
            return head
        projection = self.camera.projection_matrix() @ self.pose.matrix
        return in_perspective(head, self.face_model, self.parameters, self.size_ratio, projection)

    @cached_property
    def mediapipe_landmarks(self) -> Float32Array:
        """(478, 3) pixels in MediaPipe's numbering, irises included."""
        return read_only(mediapipe_points(self.face_model, self.parameters, self.vertices, self.landmarks, self.irises))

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
    def visibility(self) -> Float32Array:
        """(68,) the chance that a landmark shows: it is in the frame, faces the camera, and is not covered."""
        facing = self.face_model.landmark_directions @ geometry.rotation(self.parameters)[2] < GRAZING
        points = self.landmarks[:, :2] + 0.5
        shown = facing & ((points >= 0) & (points < [self.camera.width, self.camera.height])).all(1)
        return read_only(shown * (1 - self._cover[:68]))

    @cached_property
    def visible(self) -> BoolArray:
        """(68,): `visibility` is over 0.5."""
        return read_only(self.visibility > 0.5)

    @cached_property
    def eye_opening_mm(self) -> Float32Array:
        """(2,) the gap between the middles of the lids: the subject's left eye, then the right."""
        heights = self.landmarks[LIDS] @ geometry.rotation(self.parameters)[:, 1] / self._pixels_per_mm
        return read_only(np.maximum((heights[:, 1] - heights[:, 0]).mean(1), 0).astype(np.float32))

    @cached_property
    def irises(self) -> Float32Array:
        """(2, 3) x, y and radius in pixels: the subject's left eye, then the right. Lids may hide part or all."""
        scale = geometry.pixels_per_mm(self.parameters)
        if self._pins is None:
            looks = self._gaze_in_head * [1, 1, 0] @ geometry.scaled_rotation(self.parameters).T
            centres, radii = self.landmarks[EYES].mean(1) + EYEBALL_MM * looks, np.full(2, USUAL_IRIS_MM, np.float32)
        else:
            centres, radii = self._pins[68:], self._fit[IRISES][3::4]
        return read_only(np.column_stack([centres[:, :2], scale * radii]).astype(np.float32))

    @property
    def blendshapes(self) -> dict[str, float]:
        """A new dict of the 52 ARKit names, to 0..1. Left and right are the subject's own."""
        return dict(zip(BLENDSHAPES, self.parameters[EXPRESSION].tolist(), strict=True))

    @property
    def action_units(self) -> dict[str, float]:
        """A new dict of OpenFace's 17 action units, "AU01" to "AU45", to an intensity of 0..5. Present is 1 or more."""
        return action_units(self.parameters[EXPRESSION])

    @cached_property
    def gaze(self) -> FloatArray:
        """(2, 3) unit vectors in the camera's axes: the subject's left eye, then the right."""
        return read_only(self._gaze_in_head @ self.pose.rotation.T)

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

    @property
    def _mesh_model(self) -> FaceModel:
        """A face stored before there was a close look keeps the mesh that it had."""
        return self.face_model if self._pins is None else self._model.mesh_model

    @property
    def _cover(self) -> Float32Array:
        return np.zeros(PART_SIZES["cover"], np.float32) if self._pins is None else self._fit[COVER]

    @property
    def _gaze_in_head(self) -> FloatArray:
        look = None if self._pins is None else self._model.architecture.close_look
        sideways, downwards, upwards = (look.look_sideways, look.look_down, look.look_up) if look else MESH_LOOKS
        directions, blendshapes = [], self.blendshapes
        for side, outwards in (("Left", 1), ("Right", -1)):
            out, inwards, down, up = (blendshapes[f"eyeLook{way}{side}"] for way in ("Out", "In", "Down", "Up"))
            x, y = outwards * sideways * (out - inwards), downwards * down - upwards * up
            directions.append((x, y, -math.sqrt(1 - x * x - y * y)))
        return np.array(directions)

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
    fit: Float32Array,
    model: ModelFolder,
    view: View,
    detail: Float32Array | None,
    person: int | None = None,
) -> Face:
    """`fit` is a whole row from a close look, or else only the parameters. Stored pickles call this."""
    fit, pins = read_only(fit.copy()), None
    if len(fit) == PARAMETER_COUNT:
        landmarks, box = place_one(fit, *model.face_model.landmarks.packed)
    else:
        pins, box = place_landmarks(fit)
        landmarks = pins[:68]
    person = face_id if person is None else person
    return Face(
        face_id, person, confidence, box, read_only(landmarks), fit[:PARAMETER_COUNT], model, view, detail, fit, pins
    )


def bending_targets(faces: Sequence[Face]) -> Float32Array | None:
    """(N, 70, 3) for the `bend` kernel; None if no face has had a close look."""
    if all(face._pins is None for face in faces):
        return None
    return np.array([np.full((PINS, 3), np.nan) if face._pins is None else face._pins for face in faces], np.float32)
