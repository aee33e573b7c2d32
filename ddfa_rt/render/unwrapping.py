"""Lay a mesh flat."""

import numpy as np

from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray, Int32Array
from ddfa_rt.base.rasteriser import FAR, render


def unwrap(uv: Float32Array, triangles: Int32Array, values: FloatArray, size: int) -> tuple[Float32Array, BoolArray]:
    """(size, size, C) of the vertices' (V, C) values; and which texels are on the mesh."""
    flat = np.column_stack([uv * size - 0.5, np.zeros(len(uv))])
    texels, depth = render(flat, triangles, values, (size, size))
    return texels, depth < FAR
