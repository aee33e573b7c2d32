"""Carry the pixels around each face to the device, and the fits back."""

from collections.abc import Sequence

import numpy as np

from ddfa_rt.backends.buffers import Buffers, frame_record
from ddfa_rt.backends.cpu.crop import clamp
from ddfa_rt.backends.cpu.memory import byte_at
from ddfa_rt.backends.cuda.gpu import Gpu, Mirror
from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import BoolArray, Float32Array, Int64Array, UInt8Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.layout import PARAMETER_COUNT

WINDOW_CROPS = 1.8  # The side of the uploaded square: a crop at any roll, with room for the stages to move it.
FIRST_STAGING_BYTES = 1 << 20


@kernel
def narrow(frames: Int64Array, on_host: BoolArray, fits: Float32Array, crop_mm: float) -> int:
    """Narrow each host frame's record to the pixels around its face, at least one. Returns their bytes."""
    total, zero = 0, np.float32(0)
    for face in range(len(on_host)):
        if on_host[face]:
            frame, p = frames[face], fits[face]
            reach = np.float32((p[0] ** 2 + p[1] ** 2 + p[2] ** 2 + p[3] ** 2) * crop_mm * WINDOW_CROPS / 2 + 2)
            for axis in range(2):
                last = np.float32(frame[6 + axis])
                first = clamp(p[4 + axis] - reach, zero, last)
                frame[4 + axis], frame[6 + axis] = first, clamp(p[4 + axis] + reach, first, last)
            total += (frame[6] - frame[4] + 1) * (frame[7] - frame[5] + 1) * _pixel_bytes(frame)
    return total


@kernel
def _pixel_bytes(frame: Int64Array) -> int:
    """Interleaved pixels keep their layout, alpha and all, so that a row is one plain copy."""
    return 1 if frame[3] == 0 else 4 if frame[2] == 4 and frame[3] == 1 else 3


@kernel
def pack(frames: Int64Array, on_host: BoolArray, staging: UInt8Array, device_address: int) -> None:
    """Copy the narrowed frames end to end, and point their records at where they will lie on the device."""
    offset = 0
    for face in range(len(on_host)):
        if not on_host[face]:
            continue
        frame, size = frames[face], _pixel_bytes(frames[face])
        left, top, columns = frame[4], frame[5], frame[6] - frame[4] + 1
        origin = device_address + offset - (top * columns + left) * size
        for row in range(top, frame[7] + 1):
            source, line = frame[0] + row * frame[1] + left * frame[2], staging[offset : offset + columns * size]
            if frame[2] == size and 0 <= frame[3] <= 1:
                for i in range(len(line) - (size == 4)):  # A view of three channels may end before the fourth.
                    line[i] = byte_at(source + i)
            else:
                for column in range(columns):
                    for channel in range(size):
                        line[column * size + channel] = byte_at(source + column * frame[2] + channel * frame[3])
            offset += len(line)
        frame[0], frame[1], frame[2], frame[3] = origin, columns * size, size, size > 1


class Transfer:
    def __init__(self, gpu: Gpu, buffers: Buffers) -> None:
        self._gpu, self._crop_mm = gpu, buffers.crop_mm
        self._frames, self._fits = Mirror(gpu, buffers.frames), Mirror(gpu, buffers.fits)
        self._pixels = gpu.mirrored((FIRST_STAGING_BYTES,), np.uint8)

    def upload(self, images: Sequence[Image], parameters: Float32Array) -> None:
        count, frames, fits = len(images), self._frames.host, self._fits.host
        frames[:count], frames[count:, 0] = [frame_record(image) for image in images], 0
        fits[:count, :PARAMETER_COUNT] = parameters
        on_host = np.array([isinstance(image, np.ndarray) for image in images])
        if total := narrow(frames, on_host, fits, self._crop_mm):
            if total > len(self._pixels.host):
                self._pixels = self._gpu.mirrored((total * 3 // 2,), np.uint8)
            pack(frames, on_host, self._pixels.host, self._pixels.address)
            self._pixels.upload(total)
        self._frames.upload()
        self._fits.upload(count)

    def download(self, count: int) -> Float32Array:
        return self._fits.download(count)
