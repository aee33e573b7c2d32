"""Meshes as per-pixel arrays. Needs no OpenCV."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, Int32Array
from ddfa_rt.base.jit import inlined, kernel

FAR = np.float32(1e30)
COORDINATE_LIMIT = np.float32(1e6)
LIGHT = np.array([0.2, -0.35, -0.915])  # From the surface towards the lamp.


@inlined
def rasterise(
    vertices: Float32Array,  # (3, V), pixels of `out`
    triangles: Int32Array,  # (T, 3); those that face away are skipped
    values: Float32Array,  # (V, count)
    count: int,  # a constant in the caller makes the innermost loop faster
    depth: Float32Array,  # (H, W), updated
    out: NDArray[Any],  # (H, W, count or more); the last channels take the nearest surface's values
) -> None:
    height, width = depth.shape
    first = out.shape[2] - count
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        ax, ay = vertices[0, a], vertices[1, a]
        bx, by, cx, cy = vertices[0, b], vertices[1, b], vertices[0, c], vertices[1, c]
        area = (by - ay) * (cx - ax) - (bx - ax) * (cy - ay)
        # Written so that NaN fails too.
        if not (
            area > np.float32(1e-6) and abs(ax) + abs(ay) + abs(bx) + abs(by) + abs(cx) + abs(cy) < COORDINATE_LIMIT
        ):
            continue
        x0, x1 = max(int(np.ceil(min(ax, bx, cx))), 0), min(int(np.floor(max(ax, bx, cx))), width - 1)
        y0, y1 = max(int(np.ceil(min(ay, by, cy))), 0), min(int(np.floor(max(ay, by, cy))), height - 1)
        inverse = np.float32(1) / area
        for row in range(y0, y1 + 1):
            for column in range(x0, x1 + 1):
                dx, dy = np.float32(column) - ax, np.float32(row) - ay
                wb = (dy * (cx - ax) - dx * (cy - ay)) * inverse
                wc = (dx * (by - ay) - dy * (bx - ax)) * inverse
                wa = np.float32(1) - wb - wc
                if min(wa, wb, wc) < np.float32(-1e-4):
                    continue
                y, x = np.uint32(row), np.uint32(column)
                z = wa * vertices[2, a] + wb * vertices[2, b] + wc * vertices[2, c]
                if z < depth[y, x]:
                    depth[y, x] = z
                    for k in range(count):
                        out[y, x, first + k] = wa * values[a, k] + wb * values[b, k] + wc * values[c, k]


@kernel
def _rasterise_all(
    vertices: Float32Array, triangles: Int32Array, values: Float32Array, depth: Float32Array, out: Float32Array
) -> None:
    rasterise(vertices, triangles, values, values.shape[1], depth, out)


def render(
    vertices: FloatArray, triangles: Int32Array, values: FloatArray, shape: tuple[int, ...]
) -> tuple[Float32Array, Float32Array]:
    """(H, W, C) of the vertices' (V, C) values, 0 off the mesh; and (H, W) depth, `FAR` off the mesh."""
    depth, out = np.full(shape[:2], FAR), np.zeros((*shape[:2], values.shape[1]), np.float32)
    _rasterise_all(
        np.array(vertices.T, np.float32, order="C"), triangles, np.array(values, np.float32, order="C"), depth, out
    )
    return out, depth


def render_window(
    vertices: FloatArray, triangles: Int32Array, values: FloatArray, shape: tuple[int, ...]
) -> tuple[tuple[slice, slice], Float32Array, Float32Array]:
    """The rows and columns of the image that the mesh spans, then `render` of those alone."""
    x0, y0, x1, y1 = np.clip(geometry.bounding_box(vertices) + np.array([0, 0, 2, 2]), 0, [*shape[1::-1]] * 2).astype(
        int
    )
    return (slice(y0, y1), slice(x0, x1)), *render(vertices - [x0, y0, 0], triangles, values, (y1 - y0, x1 - x0))


def shading(vertices: FloatArray, triangles: Int32Array) -> FloatArray:
    """(V,) brightness in 0..1."""
    return np.asarray(0.25 + 0.75 * np.maximum(geometry.vertex_normals(vertices, triangles) @ LIGHT, 0))
