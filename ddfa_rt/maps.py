"""Faces as per-pixel arrays: depth, PNCC, and the photo unwrapped into a texture."""

from collections.abc import Iterable

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, ImageLike, UInt8Array
from ddfa_rt.base.rasteriser import FAR, render
from ddfa_rt.face import Face
from ddfa_rt.images import Frame, as_bgr
from ddfa_rt.render.ordering import far_to_near

__all__ = ["depth_map", "pncc_map", "uv_texture"]


def depth_map(faces: Iterable[Face], shape: tuple[int, ...]) -> Float32Array:
    """Render how far away the faces are.

    Args:
        faces: Those of one image.
        shape: That image's height and width. Any more numbers are ignored, so `image.shape` serves.

    Returns:
        (H, W) millimetres along the camera's axis; NaN where there is no face.
    """
    nearest = np.full(shape[:2], FAR)
    for face in faces:
        depth = face.vertices_mm @ face.pose.rotation[2] + face.pose.position_mm[2]
        np.minimum(
            nearest,
            render(np.column_stack([face.vertices[:, :2], depth]), face.triangles, face.vertices, shape)[1],
            out=nearest,
        )
    nearest[nearest == FAR] = np.nan
    return nearest


def pncc_map(faces: Iterable[Face], shape: tuple[int, ...]) -> Float32Array:
    """Render the projected normalised coordinate code, which says what part of a face each pixel shows.

    Args:
        faces: Those of one image.
        shape: That image's height and width.

    Returns:
        (H, W, 3): the x, y and z of each pixel's place on the mean face, in 0..1; 0 where there is no face.
    """
    result = np.zeros((*shape[:2], 3), np.float32)
    for face in far_to_near(faces):
        codes, depth = render(face.vertices, face.triangles, face.face_model.codes(face.face_model.face.mean), shape)
        np.copyto(result, codes, where=depth[..., None] < FAR)
    return result


def uv_texture(image: Frame | ImageLike, face: Face, size: int = 512) -> UInt8Array:
    """Unwrap a face's skin. Where it faces away from the camera, it takes the colour of the other side.

    Args:
        image: The one in which the face was found.
        face: The face to unwrap.
        size: The texture's side in pixels.

    Returns:
        (size, size, 3) BGR for `face.uv`.
    """
    model = face.face_model
    away = model.directions(model.face.mean) @ geometry.rotation(face.parameters)[2]
    hidden = np.clip(np.minimum(4 * (away + 0.35), 3 * (away - away[model.mirror_twins])), 0, 1)
    flat = np.column_stack([face.uv * size - 0.5, np.zeros(len(face.uv))])
    both_ways = np.concatenate([face.triangles, face.triangles[:, ::-1]])
    own, depth = render(flat, both_ways, face.vertices, (size, size))
    twin, _ = render(flat, both_ways, np.column_stack([face.vertices[model.mirror_twins, :2], hidden]), (size, size))
    photo = as_bgr(image)
    texture = _sample(photo, own) * (1 - twin[..., 2:]) + _sample(photo, twin) * twin[..., 2:]
    texture[depth == FAR] = np.median(texture[depth < FAR], axis=0)  # Filtering reads a little beyond the mesh's edge.
    return np.asarray(texture + 0.5, np.uint8)


def _sample(photo: UInt8Array, points: Float32Array) -> Float32Array:
    """Bilinear."""
    x, y = (np.clip(points[..., axis], 0, photo.shape[1 - axis] - 1) for axis in (0, 1))
    x0, y0, x1, y1 = x.astype(int), y.astype(int), np.ceil(x).astype(int), np.ceil(y).astype(int)
    wx, wy = (x % 1)[..., None], (y % 1)[..., None]
    return np.asarray(
        (photo[y0, x0] * (1 - wx) + photo[y0, x1] * wx) * (1 - wy)
        + (photo[y1, x0] * (1 - wx) + photo[y1, x1] * wx) * wy,
        np.float32,
    )
