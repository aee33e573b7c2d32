"""Meshes as per-pixel arrays. Needs no OpenCV."""

import numpy as np

from ddfa_rt import geometry
from ddfa_rt.arrays import Float32Array, FloatArray, Int32Array
from ddfa_rt.backends.cpu.pncc import FAR, rasterise

LIGHT = np.array([0.2, -0.35, -0.915])  # From the surface towards the lamp.


def render(
    vertices: FloatArray, triangles: Int32Array, values: FloatArray, shape: tuple[int, ...]
) -> tuple[Float32Array, Float32Array]:
    """(H, W, 3) of the vertices' (V, 3) values, 0 off the mesh; and (H, W) depth, `FAR` off the mesh."""
    depth, out = np.full(shape[:2], FAR), np.zeros((*shape[:2], 3), np.float32)
    rasterise(
        np.array(vertices.T, np.float32, order="C"), triangles, np.array(values, np.float32, order="C"), depth, out
    )
    return out, depth


def shading(vertices: FloatArray, triangles: Int32Array) -> FloatArray:
    """(V,) brightness in 0..1."""
    return np.asarray(0.25 + 0.75 * np.maximum(geometry.vertex_normals(vertices, triangles) @ LIGHT, 0))
