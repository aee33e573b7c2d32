"""The morphable model: a mean head, identity and expression modes, and the points that ride on its surface."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, Int32Array, read_only
from ddfa_rt.morphable.layout import COVER_GRID, EXPRESSION, IDENTITY, PARAMETER_COUNT, SHAPE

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
BLINKS = [BLENDSHAPES.index(f"eyeBlink{side}") for side in _BOTH]
MIRRORED_BLENDSHAPES = [
    BLENDSHAPES.index(name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left"))
    for name in BLENDSHAPES
]


class PackedPoints(NamedTuple):
    """`Points` as the `place` kernel takes them. Modes in whole steps are a quarter of the memory to read."""

    mean: Float32Array  # (P, 3) mm
    modes: np.ndarray  # (251, P * 3) int8
    steps: Float32Array  # (251,) mm


@dataclass(frozen=True)
class Points:
    """Points that move linearly with the shape parameters."""

    mean: Float32Array  # (P, 3) mm
    basis: Float32Array  # (251, P * 3)

    @cached_property
    def packed(self) -> PackedPoints:
        steps = np.maximum(np.abs(self.basis).max(1), 1e-9) / np.float32(127)
        return PackedPoints(self.mean, np.round(self.basis / steps[:, None]).astype(np.int8), steps)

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
    def load(cls, file: Path | BinaryIO) -> "FaceModel":
        with np.load(file) as archive:
            return cls(**{field.name: read_only(archive[field.name]) for field in fields(cls)})

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **{field.name: getattr(self, field.name) for field in fields(self)})

    def surface_points(self, vertices: Int32Array, weights: FloatArray) -> Points:
        blend = weights.astype(np.float32)
        basis = np.einsum("mpkd,pk->mpd", self.modes[:, vertices].astype(np.float32), blend)
        mean = np.einsum("pkd,pk->pd", self.mean[vertices], blend)
        return Points(
            np.ascontiguousarray(mean), np.ascontiguousarray(basis.reshape(len(basis), -1) * self.mode_steps[:, None])
        )

    def _first_vertices(self, count: int) -> Points:
        return Points(
            self.mean[:count].copy(), self.modes[:, :count].reshape(len(self.modes), -1) * self.mode_steps[:, None]
        )

    @cached_property
    def face(self) -> Points:
        return self._first_vertices(len(self.uv))

    @cached_property
    def packed_face(self) -> PackedPoints:
        modes = np.array(self.modes[:, : len(self.uv)]).reshape(len(self.modes), -1)
        return PackedPoints(self.mean[: len(self.uv)].copy(), modes, self.mode_steps.copy())

    @cached_property
    def head(self) -> Points:
        return self._first_vertices(len(self.mean))

    @cached_property
    def landmarks(self) -> Points:
        return self.surface_points(self.landmark_vertices, self.landmark_weights)

    @cached_property
    def anchors(self) -> Points:
        return self.surface_points(self.anchor_vertices, self.anchor_weights)

    @cached_property
    def cover_grid(self) -> Points:
        """A coarser grid than the anchors', on which the close look says what is hidden."""
        side = math.isqrt(len(self.anchor_vertices))
        lines = np.round(np.linspace(0, side - 1, COVER_GRID)).astype(int)
        chosen = (lines[:, None] * side + lines).ravel()
        return self.surface_points(self.anchor_vertices[chosen], self.anchor_weights[chosen])

    @cached_property
    def edges(self) -> Int32Array:
        """(E, 3): each edge of the face once, then the third corner of a triangle that it bounds."""
        turns = np.concatenate([np.roll(self.triangles, shift, axis=1) for shift in range(3)])
        return turns[np.unique(np.sort(turns[:, :2]), axis=0, return_index=True)[1]]

    @cached_property
    def mirror_twins(self) -> Int32Array:
        """(face vertices,): the same vertex on the other side of the face."""
        points = self.face.mean
        return np.array([np.abs(points - point * [-1, 1, 1]).sum(1).argmin() for point in points], np.int32)

    def directions(self, points_mm: FloatArray) -> FloatArray:
        """(P, 3) level unit vectors out from the head's axis: which way skin faces, its folds aside."""
        outwards = (points_mm - 0.75 * self.origin) * [1, 0, 1]
        return np.asarray(outwards / np.linalg.norm(outwards, axis=1, keepdims=True))

    @cached_property
    def landmark_directions(self) -> FloatArray:
        return self.directions(self.landmarks.mean)

    def codes(self, points_mm: FloatArray) -> Float32Array:
        """The paper's normalised coordinate code (NCC) of points on the mean face: each axis scaled to 0..1."""
        face = self.mean[: len(self.uv)]
        return np.asarray(np.clip((points_mm - face.min(0)) / np.ptp(face, axis=0), 0, 1), np.float32)

    @cached_property
    def _mean_square(self) -> FloatArray:
        return geometry.box_square(geometry.bounding_box(self.landmarks.mean))

    def frontal_start(self, squares: FloatArray) -> Float32Array:
        """(N, 257) for the frontal mean face whose landmarks fill each row of x, y, size and roll."""
        x, y, size, roll = squares[:, :4].T
        own_x, own_y, own_size, _ = self._mean_square
        scale = size / own_size
        parameters = np.zeros((len(squares), PARAMETER_COUNT), np.float32)
        parameters[:, 0], parameters[:, 3] = np.sqrt(scale) * np.cos(roll / 2), np.sqrt(scale) * np.sin(roll / 2)
        parameters[:, 4] = x - scale * (np.cos(roll) * own_x - np.sin(roll) * own_y)
        parameters[:, 5] = y - scale * (np.sin(roll) * own_x + np.cos(roll) * own_y)
        return parameters

    def mirrored(self, parameters: Float32Array, width: float | FloatArray) -> Float32Array:
        """The same faces in an image `width` pixels wide that is flipped left to right."""
        result = parameters.copy()
        result[..., 2:4] *= -1
        result[..., 4] = width - 1 - result[..., 4]
        result[..., IDENTITY] *= self.identity_parity
        result[..., EXPRESSION] = parameters[..., EXPRESSION][..., MIRRORED_BLENDSHAPES]
        return result
