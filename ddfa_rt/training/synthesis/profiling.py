"""Face profiling: turn the head in a photo further than it was turned, and keep its exact parameters."""

from typing import NamedTuple

import cv2
import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.base.rasteriser import FAR, render
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.training.synthesis.settings import CanvasSettings

COARSE = 4  # The background's warp is smooth, so it is worked out on a grid this many pixels apart.


class Warp(NamedTuple):
    source: Float32Array  # (H, W, 2): where each pixel comes from
    shading: Float32Array  # (H, W): the light's cosine on the head, 0 elsewhere
    in_front: Float32Array  # (H, W): 1 on the background that the face looks towards


def turned(parameters: Float32Array, yaw_deg: float, pitch_deg: float) -> Float32Array:
    """The face turned further about its own up axis, and then about the image's x axis."""
    result = parameters.copy()
    quaternion = geometry.multiply(parameters[:4], geometry.turn([0, -np.radians(yaw_deg), 0]))
    result[:4] = geometry.multiply(geometry.turn([-np.radians(pitch_deg), 0, 0]), quaternion)
    return result


def profile(
    model: FaceModel,
    before: Float32Array,
    after: Float32Array,
    size: int,
    light: FloatArray,
    inset_mm: float = CanvasSettings.inset_mm,
) -> Warp:
    """The warp of a square image that takes an upright face to another shape and a pose further to the right."""
    head = model.head.in_head(after)
    source, target = model.head.in_image(before), geometry.project(after, head)
    normals = geometry.vertex_normals(head, model.head_triangles)
    # The photo says nothing of the skull that faced away: the warped background, mostly hair, stands in for it.
    seen = normals @ geometry.rotation(before).T
    shown = seen[:, 2] < -0.1
    shown[: len(model.uv)] = True
    triangles = model.head_triangles[shown[model.head_triangles].all(1)]
    texture = inset_points(model.head.in_head(before), normals, before, after, inset_mm)
    values = np.column_stack([(texture - target)[:, :2], normals @ (light @ geometry.rotation(after))])
    drawn, depth = render(target, triangles, values, (size, size))
    points, in_front = with_background(drawn[..., :2], depth < FAR, source, turned=True)
    return Warp(points, drawn[..., 2], in_front)


def inset_points(
    head: FloatArray, normals: FloatArray, before: Float32Array, after: Float32Array, inset_mm: float
) -> FloatArray:
    """(V, 3) pixels of the photo. A cheek seen edge-on takes its colour from further in, lest it be background."""
    facing, now_facing = normals @ geometry.rotation(before)[2], normals @ geometry.rotation(after)[2]
    grazing = (1 + np.minimum(facing, 0)) ** 2 * np.clip((np.abs(head[:, 0]) - 35) / 20, 0, 1)
    return geometry.project(before, head - normals * (inset_mm * grazing * np.clip(facing - now_facing, 0, 1))[:, None])


def with_background(
    shift: FloatArray, on_head: np.ndarray, source: FloatArray, *, turned: bool
) -> tuple[Float32Array, Float32Array]:
    """`Warp.source` and `Warp.in_front`, from the (H, W, 2) shifts of the head's pixels and its points in the photo."""
    size = len(on_head)
    background, in_front = _background_shift(shift[::COARSE, ::COARSE], on_head[::COARSE, ::COARSE], source, turned)
    points: np.ndarray = cv2.resize(background, (size, size))
    cv2.copyTo(shift, on_head.view(np.uint8), points)
    points[..., 0] += np.arange(size, dtype=np.float32)
    points[..., 1] += np.arange(size, dtype=np.float32)[:, None]
    return np.asarray(points, np.float32), np.asarray(cv2.resize(in_front, (size, size)) * ~on_head, np.float32)


def _background_shift(
    shift: FloatArray, on_head: np.ndarray, source: FloatArray, turned: bool
) -> tuple[FloatArray, FloatArray]:
    """The background follows the outline. In front of a turned one it comes from beyond the far cheek."""
    side = len(on_head)
    known = np.dstack([shift, on_head]).astype(np.float32)
    near, far = cv2.blur(known, (3, 3)), cv2.blur(cv2.blur(known, (9, 9)), (9, 9))
    spread = near + 1e-1 * far + 1e-4 * np.array(cv2.mean(known)[:3], np.float32)
    following = spread[..., :2] / np.maximum(spread[..., 2:], 1e-12)

    if not turned:
        return following, np.zeros((side, side), np.float32)
    rows = np.arange(side)
    filled = on_head.any(1)
    edge = np.interp(rows, rows[filled], side - 1 - on_head[filled, ::-1].argmax(1))
    source_edge = np.zeros(side, np.float32)
    np.maximum.at(source_edge, np.clip(source[:, 1] // COARSE, 0, side - 1).astype(int), source[:, 0])
    clear = cv2.dilate(source_edge[:, None], np.ones((5, 1))) + 2 - COARSE * edge[:, None]
    clear = cv2.blur(cv2.dilate(np.maximum(clear, -side), np.ones((5, 1))), (1, 5))
    in_front = cv2.blur((rows >= edge[:, None] - 2).astype(np.float32), (3, 3))
    following *= 1 - in_front[..., None]
    following[..., 0] += in_front * clear
    return following, in_front
