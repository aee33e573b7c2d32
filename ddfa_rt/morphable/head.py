"""The whole head: the face model's skin, then the mouth's lining, the tongue, the teeth and the gums."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, Int32Array, read_only
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel, Points
from ddfa_rt.morphable.mesh_data import mesh_data
from ddfa_rt.morphable.points import place_one

PARTS = ("skin", "eyes", "mouth", "tongue", "teeth", "gums")
# Each of these parts takes its colour from one place in the texture: u and v, and its usual BGR.
SWATCHES = {
    "tongue": ((0.04, 0.04), (105, 100, 180)),
    "teeth": ((0.96, 0.04), (205, 220, 228)),
    "gums": ((0.12, 0.04), (115, 110, 190)),
}


@dataclass(frozen=True, eq=False)
class Head:
    """A whole head, with skull, ears, neck, teeth and tongue. The face's vertices and triangles come first."""

    vertices: Float32Array = field(repr=False)
    """(V, 3) pixels."""
    vertices_mm: Float32Array = field(repr=False)
    """(V, 3) in the head's own frame."""

    @property
    def triangles(self) -> Int32Array:
        """(T, 3) numbers of vertices, anticlockwise from outside."""
        return mesh_data("head")["triangles"]

    @property
    def uv(self) -> Float32Array:
        """(V, 2) texture coordinates in 0..1, v down. The face lies in the middle, smaller than in `Face.uv`."""
        return mesh_data("head")["uv"]

    @property
    def parts(self) -> dict[str, Int32Array]:
        """The names "skin", "eyes", "mouth" (its lining), "tongue", "teeth" and "gums", to vertex numbers."""
        parts = mesh_data("head")["parts"]
        return {name: np.flatnonzero(parts == number).astype(np.int32) for number, name in enumerate(PARTS)}


@lru_cache(maxsize=4)
def head_points(model: FaceModel) -> Points:
    table = mesh_data("head")
    if len(model.mean) + len(table["inner_mean"]) != len(table["uv"]):
        raise ValueError("This model's head has another mesh. Run tools/make_mesh_data.py head --model for it.")
    mean, modes = model.mean.copy(), model.modes * model.mode_steps[:, None, None]
    for points in (mean, modes):
        points += table["neck_evening"] @ points[..., table["neck"], :]
    identity = table["inner_identity"].astype(np.float32) @ modes[: -len(BLENDSHAPES), table["rim"]]
    basis = np.hstack([modes, np.vstack([identity, table["inner_expressions"]])])
    return Points(np.vstack([mean, table["inner_mean"]]), basis.reshape(len(basis), -1))


@lru_cache(maxsize=1)
def _bending() -> tuple[Int32Array, Float32Array]:
    table = mesh_data("head")
    return np.concatenate([table["edge"], table["rim"]]), table["bending"].astype(np.float32)


def head_vertices(model: FaceModel, parameters: Float32Array, face: Float32Array) -> Float32Array:
    """(V, 3) pixels, joined to the face's own `Face.vertices` wherever the close look has bent those."""
    points, (joins, shares) = place_one(parameters, *head_points(model).packed)[0], _bending()
    points[len(face) :] += shares @ (face[joins] - points[joins])
    points[: len(face)] = face
    return read_only(points)


def in_perspective(
    head: Head, model: FaceModel, parameters: Float32Array, size_ratio: float, projection: FloatArray
) -> Head:
    """Give the skull and neck their own shape, and the pixels that a (3, 4) projection of that gives.

    The fit has no perspective. The face is put on the rays through its pixels, but that would swell the back of a
    near head, and nothing there was fitted to the picture.
    """
    (joins, shares), skull = _bending(), slice(len(model.uv), len(model.mean))
    pixels, mm = head.vertices.copy(), head.vertices_mm.copy()
    from_pivot = (pixels - [*parameters[4:6], 0]) @ np.linalg.inv(geometry.scaled_rotation(parameters).T)
    own = (from_pivot - model.origin) * size_ratio
    mm[skull] = own[skull] + shares[: skull.stop - skull.start] @ (mm[joins] - own[joins]).astype(np.float32)
    projected = mm[skull] @ projection[:, :3].T + projection[:, 3]
    pixels[skull, :2] = projected[:, :2] / projected[:, 2:]
    return Head(read_only(pixels), read_only(mm))
