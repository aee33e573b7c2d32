"""Sample the detector's tiles straight from the caller's frame. Twin of `kernels/shrink.cu`."""

import numpy as np

from ddfa_rt.backends.cpu.crop import brightness
from ddfa_rt.backends.cpu.memory import prefetch
from ddfa_rt.base.arrays import FloatArray, Int64Array, UInt8Array
from ddfa_rt.base.jit import inlined, kernel
from ddfa_rt.networks.architecture import INPUT_ZERO


@kernel
def _tap_offsets(middle: float, step: float, count: int, last: int, stride: int, start: int) -> Int64Array:
    """(2 * count,) bytes along one axis of a frame: two taps for each of a tile's pixels."""
    offsets = np.empty(2 * count, np.int64)
    for i in range(2 * count):
        place = middle + (i - count + 0.5) / 2 * step + 0.5
        offsets[i] = start + int(min(place, last) if place > 0 else 0.0) * stride  # NaN becomes 0.
    return offsets


@kernel
def _block_offsets(count: int, block: int, within: int) -> Int64Array:
    """(count,) places along one axis of an array of 2 x 2 blocks."""
    offsets = np.empty(count, np.int64)
    for i in range(count):
        offsets[i] = (i >> 1) * block + (i & 1) * within
    return offsets


@inlined
def _shrink_row(
    rows: Int64Array, columns: Int64Array, channel_stride: int, places: Int64Array, out: UInt8Array
) -> None:
    """Inlined, so that a constant channel stride makes a loop of its own. `rows` has two addresses, then the next."""
    upper, lower, next_upper, next_lower = rows[0], rows[1], rows[-2], rows[-1]
    for column in range(len(places)):
        left, right = columns[np.uint64(2 * column)], columns[np.uint64(2 * column + 1)]
        prefetch(next_upper + left)
        prefetch(next_lower + left)
        total = brightness(upper + left, channel_stride) + brightness(upper + right, channel_stride)
        total += brightness(lower + left, channel_stride) + brightness(lower + right, channel_stride)
        out[np.uint64(places[column])] = (total + 8) >> 4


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
        across, down = _block_offsets(width, 4, 1), _block_offsets(height, 2 * most_columns, 2)
        if turns % 2:  # The frame is read along its own rows, whichever way they lie in the tile.
            across, down = down, across
        columns = _tap_offsets(x, step_x, len(across), frame[6], frame[2], 0)
        rows = _tap_offsets(y, step_y, len(down), frame[7], frame[1], frame[0])
        out[:] = INPUT_ZERO
        for row in range(len(down)):
            taps, line = rows[2 * row : 2 * row + 6], out.reshape(-1)[down[row] :]
            if frame[3] == 0:
                _shrink_row(taps, columns, 0, across, line)
            elif frame[3] == 1:
                _shrink_row(taps, columns, 1, across, line)
            else:
                _shrink_row(taps, columns, frame[3], across, line)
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
