"""Gather the patches of the pose adaptive feature. Twin of `kernels/paf.cu`."""

import numpy as np

from ddfa_rt.backends.cpu.crop import clamp
from ddfa_rt.base.arrays import Float32Array, Int64Array, UInt8Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.networks.architecture import INPUT_ZERO


@kernel
def paf(
    frames: Int64Array,  # (faces, 8)
    greys: Float32Array,  # (faces, size, size)
    anchors: Float32Array,  # (faces, 3, side * side), pixels of the half-size crop
    size: int,
    side: int,
    patch: int,
    patches: UInt8Array,  # (faces, side, side, patch * patch), overwritten
) -> None:
    """Each anchor's patch, halved where the surface faces away: the filters that read it are linear."""
    for face in range(len(frames)):
        if frames[face, 0] == 0:
            continue
        grey, xs, ys, out = greys[face].reshape(-1), anchors[face, 0], anchors[face, 1], patches[face].reshape(-1)
        shift, limit = np.float32(1 - patch / 2), np.float32(size - patch - 0.01)
        for row in range(side):
            for column in range(side):
                here = row * side + column
                west, east = here - (column > 0), here + (column < side - 1)
                north, south = here - side * (row > 0), here + side * (row < side - 1)
                area = (xs[east] - xs[west]) * (ys[south] - ys[north]) - (ys[east] - ys[west]) * (xs[south] - xs[north])
                gain = np.float32(1) if area > 0 else np.float32(0.5)
                x = clamp(xs[here] + xs[here] + shift, np.float32(0), limit)
                y = clamp(ys[here] + ys[here] + shift, np.float32(0), limit)
                wx, wy = x - np.float32(int(x)), y - np.float32(int(y))
                for i in range(patch):
                    for j in range(patch):
                        at = np.uint64((int(y) + i) * size + int(x) + j)
                        below, one = at + np.uint64(size), np.uint64(1)
                        upper = grey[at] + wx * (grey[at + one] - grey[at])
                        lower = grey[below] + wx * (grey[below + one] - grey[below])
                        value = gain * (upper + wy * (lower - upper)) + np.float32(INPUT_ZERO + 0.5)
                        out[np.uint64((here * patch + i) * patch + j)] = np.int32(value)
