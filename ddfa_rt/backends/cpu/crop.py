"""Sample a face's crop straight from the caller's frame. Twin of `kernels/crop.cu`."""

import math

import numpy as np

from ddfa_rt.backends.cpu.memory import byte_at, prefetch
from ddfa_rt.base.arrays import Float32Array, Int32Array, Int64Array, UInt8Array
from ddfa_rt.base.jit import inlined, kernel
from ddfa_rt.networks.architecture import INPUT_SCALE, INPUT_ZERO

VARIANCE_FLOOR = 4.0  # Grey levels squared: keeps a blank crop from becoming pure noise.
SHARED_ROWS = 3  # From this reach on, taps keep to every reach-th row, so that later stages find them in the cache.
ROWS_AHEAD = 3  # A new frame is in no cache, so its pixels are asked for this many of the crop's rows early.


@kernel
def brightness(address: int, channel_stride: int) -> np.int32:
    """Four times a pixel's grey level. Red and blue count alike, so their order does not matter."""
    return np.int32(byte_at(address) + 2 * byte_at(address + channel_stride) + byte_at(address + 2 * channel_stride))


@kernel
def clamp(value: np.float32, low: np.float32, high: np.float32) -> np.float32:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high


@inlined
def _gather(addresses: Int64Array, across: int, down: int, ahead: int, channel_stride: int, taps: Int32Array) -> None:
    """Inlined, so that a constant channel stride makes a loop of its own."""
    for i in range(len(addresses)):
        at = addresses[i]
        prefetch(at + ahead)
        prefetch(at + ahead + down)
        taps[0, i], taps[1, i] = brightness(at, channel_stride), brightness(at + across, channel_stride)
        taps[2, i], taps[3, i] = brightness(at + down, channel_stride), brightness(at + down + across, channel_stride)


@kernel
def crop(
    frames: Int64Array,  # (faces, 8): address of pixel (0, 0), or 0 for no face; strides of rows, columns and
    # channels in bytes; left, top, right and bottom of the pixels that may be read, inclusive
    transforms: Float32Array,  # (faces, 4)
    size: int,
    crop_mm: float,
    channels: int,
    greys: Float32Array,  # (faces, size, size), overwritten: normalised, within ±127
    stacks: UInt8Array,  # (faces, size / 2, size / 2, channels): channels 0 to 3 take each 2 x 2 block of the crop
) -> None:
    """Four taps a pixel, spread wider as the face gets larger. Contrast is set by the middle of the crop."""
    addresses, weights, taps = np.empty(size, np.int64), np.empty((2, size), np.float32), np.empty((4, size), np.int32)
    for face in range(len(frames)):
        address, row_stride, column_stride, channel_stride = (
            frames[face, 0],
            frames[face, 1],
            frames[face, 2],
            frames[face, 3],
        )
        if address == 0:
            continue
        left, top, right, bottom = frames[face, 4], frames[face, 5], frames[face, 6], frames[face, 7]
        grey, stack = greys[face], stacks[face].reshape(size // 2, size // 2, channels)
        centre_x, centre_y = transforms[face, 2], transforms[face, 3]
        a, b = np.float32(transforms[face, 0] * crop_mm / size), np.float32(transforms[face, 1] * crop_mm / size)
        reach = int(clamp(np.float32(0.55 * math.hypot(a, b) + 0.5), np.float32(1), np.float32(4096)))
        reach_x, reach_y = min(reach, right - left), min(reach, bottom - top)
        across, down = reach_x * column_stride, reach_y * row_stride
        back, per_reach, middle = np.float32((reach - 1) / 2), np.float32(1 / reach), np.float32((size - 1) / 2)
        pitch, lift = (np.float32(reach), np.float32(0)) if reach >= SHARED_ROWS else (np.float32(1), back)
        ahead = round(ROWS_AHEAD * a / pitch) * int(pitch) * row_stride - round(ROWS_AHEAD * b) * column_stride
        # Each row takes three loops, so that the two without scattered reads are vectorised.
        for row in range(size):
            v = np.float32(row) - middle
            for column in range(size):
                u = np.float32(column) - middle
                x = clamp(centre_x + a * u - b * v, np.float32(left), np.float32(right))
                y = clamp(centre_y + b * u + a * v, np.float32(top), np.float32(bottom))
                x0 = clamp(np.trunc(x - back), np.float32(left), np.float32(right - reach_x))
                y0 = clamp(np.trunc((y - lift) / pitch) * pitch, np.float32(top), np.float32(bottom - reach_y))
                addresses[column] = address + np.int32(y0) * row_stride + np.int32(x0) * column_stride
                weights[0, column], weights[1, column] = (x - x0) * per_reach, (y - y0) * per_reach
            if channel_stride == 0:
                _gather(addresses, across, down, ahead, 0, taps)
            elif channel_stride == 1:
                _gather(addresses, across, down, ahead, 1, taps)
            else:
                _gather(addresses, across, down, ahead, channel_stride, taps)
            for column in range(size):
                t00, t01 = np.float32(taps[0, column]), np.float32(taps[1, column])
                t10, t11 = np.float32(taps[2, column]), np.float32(taps[3, column])
                upper, lower = t00 + weights[0, column] * (t01 - t00), t10 + weights[0, column] * (t11 - t10)
                grey[row, column] = (upper + weights[1, column] * (lower - upper)) * np.float32(0.25)

        margin = size // 6
        total, squares = 0.0, 0.0
        for row in range(margin, size - margin):
            line = grey[row, margin : size - margin]
            for column in range(len(line)):
                total += line[column]
                squares += line[column] * line[column]
        count = (size - 2 * margin) ** 2
        mean = np.float32(total / count)
        gain = np.float32(
            1 / (INPUT_SCALE * math.sqrt(max(squares / count - (total / count) ** 2, 0) + VARIANCE_FLOOR))
        )
        for row in range(size):
            for column in range(size):
                grey[row, column] = clamp((grey[row, column] - mean) * gain, np.float32(-127), np.float32(127))
        for row in range(size // 2):
            for column in range(size // 2):
                for k in range(4):
                    stack[row, column, k] = np.int32(
                        grey[2 * row + k // 2, 2 * column + k % 2] + np.float32(INPUT_ZERO + 0.5)
                    )
