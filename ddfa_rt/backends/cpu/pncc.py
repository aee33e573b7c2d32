"""The z-buffer rasteriser, and the PNCC kernel built on it. Twin of `kernels/pncc.cu`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ddfa_rt.architecture import INPUT_ZERO
from ddfa_rt.arrays import Float32Array, Int32Array, Int64Array, UInt8Array
from ddfa_rt.jit import kernel

FAR = np.float32(1e30)
COORDINATE_LIMIT = np.float32(1e6)
# Channels 4 to 7 as the top of a little-endian word. The constant shows the first convolution where the crop ends.
BACKGROUND = np.uint64(int.from_bytes(bytes([0, 0, 0, 0, INPUT_ZERO + 40, *[INPUT_ZERO] * 3]), "little"))


@kernel
def rasterise(
    vertices: Float32Array,  # (3, V), pixels of `out`
    triangles: Int32Array,  # (T, 3); those that face away are skipped
    values: Float32Array,  # (V, 3)
    depth: Float32Array,  # (H, W), updated
    out: NDArray[Any],  # (H, W, 3 or more); the last three channels take the nearest surface's values
) -> None:
    height, width = depth.shape
    first = out.shape[2] - 3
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
                    for k in range(3):
                        out[y, x, first + k] = wa * values[a, k] + wb * values[b, k] + wc * values[c, k]


@kernel
def pncc(
    frames: Int64Array,  # (faces, 8)
    anchors: Float32Array,  # (faces, 3, anchors), pixels of the half-size crop
    triangles: Int32Array,  # (T, 3) over the anchors
    codes: Float32Array,  # (anchors, 3), as byte values
    anchor_count: int,
    triangle_count: int,
    half_size: int,
    depths: Int64Array,  # (faces, half_size, half_size), scratch
    stacks: UInt8Array,  # (faces, half_size, half_size, 8): channel 4 takes a constant, 5 to 7 the code
) -> None:
    """Z-buffer each face's normalised coordinate code. The background stands for 0."""
    for face in range(len(frames)):
        if frames[face, 0] == 0:
            continue
        depth = depths[face].reshape(-1).view(np.float32)[: half_size * half_size].reshape(half_size, half_size)
        depth[:] = FAR
        words = stacks[face].reshape(-1).view(np.uint64)
        for i in range(len(words)):
            words[i] = words[i] & np.uint64(0xFFFFFFFF) | BACKGROUND
        rasterise(anchors[face], triangles[:triangle_count], codes[:anchor_count], depth, stacks[face])
