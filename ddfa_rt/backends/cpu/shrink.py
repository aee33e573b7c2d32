"""Sample the detector's tiles straight from the caller's frame. Twin of `kernels/shrink.cu`."""

import math

import numpy as np

from ddfa_rt.backends.cpu.crop import brightness
from ddfa_rt.backends.cpu.memory import prefetch
from ddfa_rt.base.arrays import FloatArray, Int32Array, Int64Array, UInt8Array
from ddfa_rt.base.jit import inlined, kernel
from ddfa_rt.networks.architecture import INPUT_ZERO

# Where the grey levels about a corner of the 8 px squares deviate by less than this, they are stretched towards it.
LEAST_DEVIATION, MOST_GAIN = 16, 4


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
def _square_sums(out: UInt8Array, rows: int, columns: int) -> Int32Array:
    """(squares down, squares across, 3): each one's count of pixels, their sum, and the sum of their squares."""
    sums = np.zeros(((rows + 3) // 4, (columns + 3) // 4, 3), np.int32)
    plain, squared = np.empty(16 * sums.shape[1], np.int32), np.empty(16 * sums.shape[1], np.int32)
    for down in range(len(sums)):
        plain[:], squared[:] = 0, 0
        for row in range(4 * down, min(4 * down + 4, rows)):
            line = out[row, : 4 * columns]
            for i in range(len(line)):
                plain[i] += line[i]
                squared[i] += np.int32(line[i]) * np.int32(line[i])
        for across in range(sums.shape[1]):
            total, squares = np.int32(0), np.int32(0)
            for i in range(16):
                total = np.int32(total + plain[np.uint64(16 * across + i)])
                squares = np.int32(squares + squared[np.uint64(16 * across + i)])
            sums[down, across, 0] = 4 * min(rows - 4 * down, 4) * min(columns - 4 * across, 4)
            sums[down, across, 1], sums[down, across, 2] = total, squares
    return sums


@kernel
def _stretches(sums: Int32Array, down: int, lines: Int32Array) -> None:
    """Along one row of corners, each byte's gain and offset in 128ths. `lines` is (2, 16 * squares across)."""
    last_gain = last_offset = 0
    for across in range(sums.shape[1] + 1):
        count = total = squares = 0
        for y in range(max(down - 1, 0), min(down + 1, len(sums))):
            for x in range(max(across - 1, 0), min(across + 1, sums.shape[1])):
                count, total, squares = count + sums[y, x, 0], total + sums[y, x, 1], squares + sums[y, x, 2]
        spread = np.uint32(math.sqrt(count * squares - total * total))  # The deviation, times the count.
        gain = 16
        if spread < LEAST_DEVIATION * count:
            gain = min(int(np.uint32(16 * LEAST_DEVIATION * count) // np.uint32(spread + 1)), 16 * MOST_GAIN)
        offset = (16 - gain) * int(np.uint32(total) // np.uint32(count))
        for i in range(16 if across else 0):
            share, place = i // 4 * 2 + 1, np.uint64(16 * across - 16 + i)
            lines[0, place] = 8 * last_gain + share * (gain - last_gain)
            lines[1, place] = 8 * last_offset + share * (offset - last_offset)
        last_gain, last_offset = gain, offset


@kernel
def _stretch_flat_parts(out: UInt8Array, rows: int, columns: int) -> None:
    """So that a dim face shows beside bright things. Counts are of blocks; whole numbers keep the twins equal."""
    sums = _square_sums(out, rows, columns)
    above, below = np.empty((2, 16 * sums.shape[1]), np.int32), np.empty((2, 16 * sums.shape[1]), np.int32)
    _stretches(sums, 0, below)
    for row in range(rows):
        if row % 4 == 0:
            above, below = below, above
            _stretches(sums, row // 4 + 1, below)
        line, lower, upper = out[row, : 4 * columns], np.int32(row % 4 * 2 + 1), np.int32(7 - row % 4 * 2)
        for i in range(len(line)):
            gain, offset = upper * above[0, i] + lower * below[0, i], upper * above[1, i] + lower * below[1, i]
            level = np.int32(np.int32(gain * line[i] + offset + 512) >> 10)
            line[i] = min(max(level, np.int32(0)), np.int32(255))


@kernel
def shrink(
    frames: Int64Array,  # (tiles, 8), see `crop`; each a whole frame
    tiles: FloatArray,  # (tiles, 6), the fields of a `Tile`
    most_rows: int,
    most_columns: int,
    blocks: UInt8Array,  # (tiles, most_rows / 2, most_columns / 2, 4), overwritten; what a tile leaves stands for 0
) -> None:
    """Each tile in grey and stood upright, as 2 x 2 blocks. A dim one is brightened, and flat parts are stretched."""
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
        _stretch_flat_parts(out, height // 2, width // 2)
