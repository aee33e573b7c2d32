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
    # A cheek seen edge-on takes its colour from a little further in, lest it be painted with the background.
    grazing = (1 + np.minimum(seen[:, 2], 0)) ** 2 * np.clip((np.abs(head[:, 0]) - 35) / 20, 0, 1)
    revealed = np.clip(seen[:, 2] - normals @ geometry.rotation(after)[2], 0, 1)
    texture = source - seen * (inset_mm * geometry.pixels_per_mm(before) * grazing * revealed)[:, None]
    values = np.column_stack([(texture - target)[:, :2], normals @ (light @ geometry.rotation(after))])
    drawn, depth = render(target, triangles, values, (size, size))
    on_head = depth < FAR

    background, in_front = _background_shift(drawn[::COARSE, ::COARSE, :2], on_head[::COARSE, ::COARSE], source)
    shift: np.ndarray = cv2.resize(background, (size, size))
    cv2.copyTo(drawn[..., :2], on_head.view(np.uint8), shift)
    shift[..., 0] += np.arange(size, dtype=np.float32)
    shift[..., 1] += np.arange(size, dtype=np.float32)[:, None]
    return Warp(
        np.asarray(shift, np.float32),
        drawn[..., 2],
        np.asarray(cv2.resize(in_front, (size, size)) * ~on_head, np.float32),
    )


def _background_shift(shift: FloatArray, on_head: np.ndarray, source: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Behind the head the background follows the outline. In front it comes from beyond the far cheek."""
    side = len(on_head)
    known = np.dstack([shift, on_head]).astype(np.float32)
    near, far = cv2.blur(known, (3, 3)), cv2.blur(cv2.blur(known, (9, 9)), (9, 9))
    spread = near + 1e-1 * far + 1e-4 * np.array(cv2.mean(known)[:3], np.float32)
    following = spread[..., :2] / np.maximum(spread[..., 2:], 1e-12)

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
