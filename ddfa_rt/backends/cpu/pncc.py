"""The PNCC kernel. Twin of `kernels/pncc.cu`."""

import numpy as np

from ddfa_rt.base.arrays import Float32Array, Int32Array, Int64Array, UInt8Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.base.rasteriser import FAR, rasterise
from ddfa_rt.networks.architecture import INPUT_ZERO

INSIDE_CROP = INPUT_ZERO + 40  # A constant channel, which shows the first convolution where the crop ends.
# Channels 4 to 7 as the top of a little-endian word.
BACKGROUND = np.uint64(int.from_bytes(bytes([0, 0, 0, 0, INSIDE_CROP, *[INPUT_ZERO] * 3]), "little"))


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
        rasterise(anchors[face], triangles[:triangle_count], codes[:anchor_count], 3, depth, stacks[face])
