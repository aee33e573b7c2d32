"""Rotations and the paper's projection, on whole arrays. docs/conventions.md defines the axes."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ddfa_rt.base.arrays import FloatArray


@register_jitable
def matrix_entries(w: Any, x: Any, y: Any, z: Any) -> tuple[Any, ...]:
    """The nine entries, by rows, of a quaternion's rotation times its squared length. Takes numbers or arrays."""
    ww, xx, yy, zz = w * w, x * x, y * y, z * z
    xy, xz, yz, wx, wy, wz = x * (y + y), x * (z + z), y * (z + z), w * (x + x), w * (y + y), w * (z + z)
    return (
        ww + xx - yy - zz, xy - wz, xz + wy,
        xy + wz, ww - xx + yy - zz, yz - wx,
        xz - wy, yz + wx, ww - xx - yy + zz,
    )  # fmt: skip


def scaled_rotation(parameters: FloatArray) -> FloatArray:
    """(..., 3, 3) from millimetres of the head to pixels, for (..., 4 or more) that start with the quaternion."""
    if parameters.ndim == 1:  # Python's arithmetic is quicker than NumPy's on so few numbers.
        return np.array(matrix_entries(*parameters[:4].tolist()), parameters.dtype).reshape(3, 3)
    entries = matrix_entries(*(parameters[..., k] for k in range(4)))
    return np.stack(entries, -1).reshape(*parameters.shape[:-1], 3, 3)


def pixels_per_mm(parameters: FloatArray) -> FloatArray:
    return np.asarray(np.square(parameters[..., :4]).sum(-1))


def rotation(parameters: FloatArray) -> FloatArray:
    return scaled_rotation(parameters) / pixels_per_mm(parameters)[..., None, None]


def project(parameters: FloatArray, points_mm: FloatArray) -> FloatArray:
    """(..., P, 3) points of the head to pixels."""
    points = points_mm @ np.swapaxes(scaled_rotation(parameters), -1, -2)
    points[..., :2] += parameters[..., None, 4:6]
    return points


def multiply(first: FloatArray, second: FloatArray) -> FloatArray:
    """The (..., 4) quaternion that turns by `second` and then by `first`."""
    a, b, c, d = (first[..., k] for k in range(4))
    w, x, y, z = (second[..., k] for k in range(4))
    return np.stack(
        [
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ],
        -1,
    )


def turn(rotation_vector: Any) -> FloatArray:
    """The unit quaternion for a (..., 3) axis times its angle in radians."""
    half = np.asarray(rotation_vector) / 2
    angle = np.linalg.norm(half, axis=-1, keepdims=True)
    return np.concatenate([np.cos(angle), half * np.sinc(angle / np.pi)], -1)


def quaternion(matrix: FloatArray) -> FloatArray:
    """The unit (w, x, y, z) of a (3, 3) rotation, with w >= 0."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    # Every row is a multiple of the answer; the one with the largest diagonal is the most exact.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    row = rows[rows.diagonal().argmax()]
    return np.asarray(row / np.copysign(np.linalg.norm(row), row[0]))


def planar_turn(angle: float) -> FloatArray:
    """(2, 2), clockwise in the image by an angle in radians."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def euler_degrees(matrix: FloatArray) -> tuple[Any, Any, Any]:
    """Yaw, pitch and roll of (..., 3, 3) rotations Rz(roll) Rx(-pitch) Ry(-yaw), singular only at ±90° of pitch."""
    yaw = np.arctan2(matrix[..., 2, 0], matrix[..., 2, 2])
    pitch = -np.arcsin(np.clip(matrix[..., 2, 1], -1, 1))
    roll = np.arctan2(-matrix[..., 0, 1], matrix[..., 1, 1])
    return np.degrees(yaw), np.degrees(pitch), np.degrees(roll)


def similarity(source: FloatArray, target: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The scaled rotation M and shift t that best give `target = source @ M.T + t`, for (..., P, D) points."""
    source_centre, target_centre = source.mean(-2, keepdims=True), target.mean(-2, keepdims=True)
    source, target = source - source_centre, target - target_centre
    left, values, right = np.linalg.svd(np.swapaxes(target, -1, -2) @ source)
    handedness = np.sign(np.linalg.det(left @ right))
    left[..., -1] *= handedness[..., None]
    values[..., -1] *= handedness
    matrix = left @ right * (values.sum(-1) / np.square(source).sum((-1, -2)))[..., None, None]
    return matrix, target_centre - source_centre @ np.swapaxes(matrix, -1, -2)


def vertex_normals(vertices: FloatArray, triangles: Any) -> FloatArray:
    """(V, 3) unit vectors out of the surface."""
    a, b, c = vertices[triangles.T]
    areas = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    normals = np.stack([np.bincount(triangles.ravel(), areas[:, axis], len(vertices)) for axis in range(3)], -1)
    return np.asarray(normals / np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-12))


def bounding_box(points: FloatArray) -> FloatArray:
    """(..., 4) as x0, y0, x1, y1 around (..., P, 2 or more) points."""
    return np.concatenate([points[..., :2].min(-2), points[..., :2].max(-2)], -1)


def box_size(boxes: FloatArray) -> FloatArray:
    """The square root of each box's area."""
    return np.asarray(np.sqrt((boxes[..., 2:] - boxes[..., :2]).prod(-1)))


def box_square(boxes: FloatArray) -> FloatArray:
    """(..., 4): the x and y of each box's centre, its size, and a roll of 0."""
    size = box_size(boxes)[..., None]
    return np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, size, 0 * size], -1)
