"""Faces as per-pixel arrays: depth, PNCC and visibility in the image, and textures and masks for `Face.uv`."""

from collections.abc import Iterable

import numpy as np

from ddfa_rt.base.arrays import Float32Array, ImageLike, UInt8Array
from ddfa_rt.base.rasteriser import FAR, render, render_window
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.cover import vertex_cover
from ddfa_rt.morphable.mesh_data import mesh_data
from ddfa_rt.render import strokes
from ddfa_rt.render.gathering import GatheredTexture
from ddfa_rt.render.ordering import far_to_near
from ddfa_rt.render.unwrapping import unwrap

__all__ = ["GatheredTexture", "depth_map", "pncc_map", "uv_mask", "uv_template", "uv_texture", "visibility_map"]

TEMPLATE_TINTS = {
    ("skin",): (215, 225, 240),
    ("forehead", "nose", "chin", "left_cheek", "right_cheek"): (180, 200, 240),
    ("left_eyelid", "right_eyelid"): (230, 190, 190),
    ("left_eyeball", "right_eyeball"): (240, 240, 240),
    ("left_brow", "right_brow", "left_lash_line", "right_lash_line"): (120, 140, 160),
    ("lips",): (150, 140, 235),
}  # BGR


def depth_map(faces: Iterable[Face], shape: tuple[int, ...], *, head: bool = False) -> Float32Array:
    """Render how far away the faces are.

    Args:
        faces: Those of one image.
        shape: That image's height and width. Any more numbers are ignored, so `image.shape` serves.
        head: Whether to render whole heads, which hide whatever is worn behind them.

    Returns:
        (H, W) millimetres along the camera's axis; NaN where there is no face.
    """
    nearest = np.full(shape[:2], FAR)
    for face in faces:
        mesh = face.head if head else face
        away = mesh.vertices_mm @ face.pose.rotation[2] + face.pose.position_mm[2]
        window, _, depth = render_window(
            np.column_stack([mesh.vertices[:, :2], away]), mesh.triangles, away[:, None], shape
        )
        np.minimum(nearest[window], depth, out=nearest[window])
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


def visibility_map(faces: Iterable[Face], shape: tuple[int, ...]) -> Float32Array:
    """Render where the faces themselves show, and not a hand, hair or a mask in front of them.

    What covers a face is known at points about 15 mm apart, and closer at the features, so its edge is soft.

    Args:
        faces: Those of one image.
        shape: That image's height and width.

    Returns:
        (H, W) chances in 0..1; 0 where there is no face, and between open lips.
    """
    result = np.zeros(shape[:2], np.float32)
    for face in far_to_near(faces):
        bare = 1 - vertex_cover(face.face_model, face._cover)
        window, shown, depth = render_window(face.vertices, face.triangles, bare[:, None], shape)
        np.copyto(result[window], shown[..., 0].clip(0, 1), where=depth < FAR)
    return result


def uv_mask(*regions: str, size: int = 512) -> Float32Array:
    """Mark parts of the face in a texture.

    Args:
        *regions: Names in `Face.regions`.
        size: The texture's side in pixels.

    Returns:
        (size, size): 1 on those parts, falling to 0 halfway to the next vertices.

    Raises:
        ValueError: A name is not known.
    """
    model, known = open_model().face_model, mesh_data("regions")
    chosen = np.zeros((len(model.uv), 1))
    for name in regions:
        if name not in known:
            raise ValueError(f"region is {name!r}; expected one of {', '.join(known)}.")
        chosen[known[name]] = 1
    return np.asarray((2 * unwrap(model.uv, model.triangles, chosen, size)[0][..., 0] - 1).clip(0, 1), np.float32)


def uv_template(size: int = 1024) -> UInt8Array:
    """Draw the face laid flat, with its regions tinted, as a guide to paint a texture over.

    Args:
        size: The side in pixels.

    Returns:
        (size, size, 3) BGR.
    """
    model, canvas = open_model().face_model, np.full((size, size, 3), 255.0)
    for names, tint in TEMPLATE_TINTS.items():
        canvas += uv_mask(*names, size=size)[..., None] * (tint - canvas)
    template = canvas.round().astype(np.uint8)
    for x0, y0, x1, y1 in (model.uv[model.edges[:, :2]].reshape(-1, 4) * size - 0.5).tolist():
        strokes.line(template, x0, y0, x1, y1, (110, 110, 110), 1)
    return np.asarray((template + canvas) / 2, np.uint8)


def uv_texture(image: Frame | ImageLike, face: Face, size: int | None = None, *, head: bool = False) -> UInt8Array:
    """Unwrap a face's skin from one view. `GatheredTexture` takes many.

    Where the skin is covered or turned away, it takes the colour of the other side, or else of the skin around.

    Args:
        image: The one in which the face was found.
        face: The face to unwrap.
        size: The texture's side in pixels; by default 512, or 1024 for a head.
        head: Whether to unwrap the whole head, for `face.head.uv`.

    Returns:
        (size, size, 3) BGR for `face.uv`.
    """
    texture = GatheredTexture(size, head=head)
    texture.add(image, face)
    return texture.image()
