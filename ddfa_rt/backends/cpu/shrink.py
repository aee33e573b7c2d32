"""Sample the detector's tiles straight from the caller's frame. Twin of `kernels/shrink.cu`."""

import numpy as np

from ddfa_rt.architecture import INPUT_ZERO
from ddfa_rt.arrays import FloatArray, Int64Array, UInt8Array
from ddfa_rt.backends.cpu.crop import brightness
from ddfa_rt.jit import inlined, kernel


@kernel
def _tap_offsets(middle: float, step: float, count: int, last: int, stride: int) -> Int64Array:
    """(2 * count,) bytes along one axis of a frame: two taps for each of a tile's pixels."""
    offsets = np.empty(2 * count, np.int64)
    for i in range(2 * count):
        place = middle + (i - count + 0.5) / 2 * step + 0.5
        offsets[i] = int(min(place, last) if place > 0 else 0.0) * stride  # NaN becomes 0.
    return offsets


@inlined
def _shrink_row(upper: int, lower: int, columns: Int64Array, channel_stride: int, out: UInt8Array) -> None:
    """Inlined, so that a constant channel stride makes a loop of its own. `out` steps through blocks of four."""
    for column in range(len(columns) // 2):
        left, right = columns[np.uint64(2 * column)], columns[np.uint64(2 * column + 1)]
        total = brightness(upper + left, channel_stride) + brightness(upper + right, channel_stride)
        total += brightness(lower + left, channel_stride) + brightness(lower + right, channel_stride)
        out[np.uint64(2 * column - (column & 1))] = (total + 8) >> 4


@kernel
def shrink(
    frames: Int64Array,  # (tiles, 8), see `crop`; each a whole frame
    tiles: FloatArray,  # (tiles, 6), the fields of a `Tile`
    most_rows: int,
    most_columns: int,
    blocks: UInt8Array,  # (tiles, most_rows / 2, most_columns / 2, 4), overwritten; what a tile leaves stands for 0
) -> None:
    """Each tile in grey and stood upright, as 2 x 2 blocks. A dim one's contrast is stretched."""
    for tile in range(len(frames)):
        frame, out = frames[tile], blocks[tile].reshape(most_rows // 2, 2 * most_columns)
        if frame[0] == 0:
            continue
        x, y, step, turns = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2], int(tiles[tile, 5])
        width, height = min(int(tiles[tile, 3]), most_columns), min(int(tiles[tile, 4]), most_rows)
        step_x, step_y = -step if turns in (1, 2) else step, -step if turns in (2, 3) else step
        along_x = _tap_offsets(x, step_x, height if turns % 2 else width, frame[6], frame[2])
        along_y = _tap_offsets(y, step_y, width if turns % 2 else height, frame[7], frame[1])
        rows, columns = (along_x, along_y) if turns % 2 else (along_y, along_x)
        out[:] = INPUT_ZERO
        for row in range(height):
            upper, lower, line = frame[0] + rows[2 * row], frame[0] + rows[2 * row + 1], out[row >> 1, 2 * (row & 1) :]
            if frame[3] == 0:
                _shrink_row(upper, lower, columns, 0, line)
            else:
                _shrink_row(upper, lower, columns, frame[3], line)
        brightest = np.uint8(0)
        for row in range(height // 2):
            line = out[row, : 2 * width]
            for i in range(len(line)):
                brightest = max(brightest, line[i])
        if brightest < 128:
            gain = np.uint8(200 // max(int(brightest), 25))
            for row in range(height // 2):
                for i in range(2 * width):
                    out[row, i] *= gain
