"""The morphable model: a mean head, identity and expression modes, and the points that ride on its surface."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from ddfa_rt import geometry
from ddfa_rt.architecture import EXPRESSION, IDENTITY, PARAMETER_COUNT, SHAPE
from ddfa_rt.arrays import Float32Array, FloatArray, Int32Array

_BOTH = ("Left", "Right")
BLENDSHAPES: tuple[str, ...] = tuple(
    sorted(
        [
            *("browInnerUp", "cheekPuff", "jawForward", "jawOpen", "mouthClose", "mouthFunnel", "mouthPucker"),
            *("mouthRollLower", "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper", "tongueOut"),
            *(f"brow{action}{side}" for action in ("Down", "OuterUp") for side in _BOTH),
            *(f"eye{action}{side}" for action in ("Blink", "Squint", "Wide") for side in _BOTH),
            *(f"eyeLook{action}{side}" for action in ("Down", "In", "Out", "Up") for side in _BOTH),
            *(f"mouth{action}{side}" for action in ("Dimple", "Frown", "LowerDown", "Press") for side in _BOTH),
            *(f"mouth{action}{side}" for action in ("Smile", "Stretch", "UpperUp") for side in _BOTH),
            *(f"{action}{side}" for action in ("cheekSquint", "jaw", "mouth", "noseSneer") for side in _BOTH),
        ]
    )
)
MIRRORED_BLENDSHAPES = [
    BLENDSHAPES.index(name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left"))
    for name in BLENDSHAPES
]


@dataclass(frozen=True)
class Points:
    """Points that move linearly with the shape parameters."""

    mean: Float32Array  # (P, 3) mm
    basis: Float32Array  # (251, P * 3)

    def in_head(self, parameters: FloatArray) -> FloatArray:
        """(..., P, 3) millimetres from the pivot."""
        return self.mean + (parameters[..., SHAPE] @ self.basis).reshape(*parameters.shape[:-1], -1, 3)

    def in_image(self, parameters: FloatArray) -> FloatArray:
        """(..., P, 3) pixels."""
        return geometry.project(parameters, self.in_head(parameters))


@dataclass(frozen=True, eq=False)
class FaceModel:
    """Lengths are millimetres from the pivot, the point in mid-face that the crop centres on and `p` translates.

    The face's vertices come first; the rest of the head serves face profiling. A surface point is a row of three
    vertex numbers with a row of three weights.
    """

    mean: Float32Array  # (V, 3)
    modes: np.ndarray  # (251, V, 3) int8: identity in standard deviations, then the blendshapes
    mode_steps: Float32Array  # (251,) mm for one step of `modes`
    identity_parity: Float32Array  # (199,) -1 where a mirror reverses the mode
    triangles: Int32Array  # (T, 3), the face
    head_triangles: Int32Array  # the whole head, with the mouth sealed
    uv: Float32Array  # (face vertices, 2)
    origin: Float32Array  # (3,) midway between the ears
    landmark_vertices: Int32Array  # (68, 3)
    landmark_weights: Float32Array
    anchor_vertices: Int32Array  # (A * A, 3), row by row of the cylindrical grid
    anchor_weights: Float32Array
    source_vertices: Int32Array  # (V,) each vertex's number in anny's mesh

    @classmethod
    def load(cls, path: Path) -> "FaceModel":
        with np.load(path) as archive:
            arrays = {field.name: archive[field.name] for field in fields(cls)}
        for array in arrays.values():
            array.flags.writeable = False  # Every Face hands these out.
        return cls(**arrays)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **{field.name: getattr(self, field.name) for field in fields(self)})

    def surface_points(self, vertices: Int32Array, weights: FloatArray) -> Points:
        blend = weights.astype(np.float32)
        basis = np.einsum("mpkd,pk->mpd", self.modes[:, vertices].astype(np.float32), blend)
        mean = np.einsum("pkd,pk->pd", self.mean[vertices], blend)
        return Points(mean, np.ascontiguousarray(basis.reshape(len(basis), -1) * self.mode_steps[:, None]))

    def _first_vertices(self, count: int) -> Points:
        return Points(self.mean[:count], self.modes[:, :count].reshape(len(self.modes), -1) * self.mode_steps[:, None])

    @cached_property
    def face(self) -> Points:
        return self._first_vertices(len(self.uv))

    @cached_property
    def head(self) -> Points:
        return self._first_vertices(len(self.mean))

    @cached_property
    def landmarks(self) -> Points:
        return self.surface_points(self.landmark_vertices, self.landmark_weights)

    @cached_property
    def anchors(self) -> Points:
        return self.surface_points(self.anchor_vertices, self.anchor_weights)

    def codes(self, points_mm: FloatArray) -> Float32Array:
        """The paper's normalised coordinate code (NCC) of points on the mean face: each axis scaled to 0..1."""
        face = self.mean[: len(self.uv)]
        return np.asarray(np.clip((points_mm - face.min(0)) / np.ptp(face, axis=0), 0, 1), np.float32)

    def frontal_start(self, boxes: FloatArray) -> Float32Array:
        """(N, 257) for the upright, frontal mean face whose landmarks fill each of (N, 4) boxes."""
        own = geometry.bounding_box(self.landmarks.mean)
        scale = (geometry.box_size(boxes) / geometry.box_size(own))[:, None]
        parameters = np.zeros((len(boxes), PARAMETER_COUNT), np.float32)
        parameters[:, :1] = np.sqrt(scale)
        parameters[:, 4:6] = (boxes[:, :2] + boxes[:, 2:] - scale * (own[:2] + own[2:])) / 2
        return parameters

    def mirrored(self, parameters: Float32Array, width: float | FloatArray) -> Float32Array:
        """The same faces in an image `width` pixels wide that is flipped left to right."""
        result = parameters.copy()
        result[..., 2:4] *= -1
        result[..., 4] = width - 1 - result[..., 4]
        result[..., IDENTITY] *= self.identity_parity
        result[..., EXPRESSION] = parameters[..., EXPRESSION][..., MIRRORED_BLENDSHAPES]
        return result
