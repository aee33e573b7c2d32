"""Carry the pixels around each face to the device, and the fits back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ddfa_rt.architecture import PARAMETER_COUNT
from ddfa_rt.arrays import Float32Array, UInt8Array
from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.batch import Batch

WINDOW_CROPS = 1.8  # The side of the uploaded square: a crop at any roll, with room for the stages to move it.


def window(image: UInt8Array, parameters: Float32Array, crop_mm: float) -> tuple[int, int, int, int]:
    """Left, top, right and bottom, inclusive, of at least one pixel."""
    *quaternion, x, y = parameters[:6].tolist()
    reach = sum(part * part for part in quaternion) * crop_mm * WINDOW_CROPS / 2 + 2

    def within(value: float, size: int) -> int:
        return int(min(value, size - 1)) if value > 0 else 0

    height, width = image.shape[:2]
    left, top = within(x - reach, width), within(y - reach, height)
    return left, top, max(within(x + reach, width), left), max(within(y + reach, height), top)


class Transfer:
    def __init__(self, gpu: Gpu, batch: Batch) -> None:
        self._gpu, self._batch = gpu, batch
        self._records = gpu.pinned(batch.frames.shape, np.int64)
        self._fits: Float32Array = gpu.pinned(batch.fits.shape, np.float32)
        self._staging = np.empty(0, np.uint8)
        self._pixels: Any = None

    def upload(self, images: Sequence[UInt8Array], parameters: Float32Array) -> None:
        gpu = self._gpu
        windows = [window(image, row, self._batch.crop_mm) for image, row in zip(images, parameters, strict=True)]
        parts = [
            image[top : bottom + 1, left : right + 1]
            for image, (left, top, right, bottom) in zip(images, windows, strict=True)
        ]
        total = sum(part.size for part in parts)
        if total > len(self._staging):
            self._staging = gpu.pinned((total * 3 // 2,), np.uint8)
            self._pixels = gpu.allocate(self._staging)
        base, offset = gpu.address(self._pixels), 0
        for face, (part, (left, top, right, bottom)) in enumerate(zip(parts, windows, strict=True)):
            self._staging[offset : offset + part.size].reshape(part.shape)[...] = part
            column_stride = part.shape[2] if part.ndim == 3 else 1
            row_stride = part.shape[1] * column_stride
            origin = base + offset - top * row_stride - left * column_stride
            self._records[face] = origin, row_stride, column_stride, part.ndim - 2, left, top, right, bottom
            offset += part.size
        self._records[len(parts) :, 0] = 0
        self._fits[: len(parts), :PARAMETER_COUNT] = parameters
        gpu.copy(base, self._staging.ctypes.data, total)
        gpu.copy(gpu.address(self._batch.frames), self._records.ctypes.data, self._records.nbytes)
        gpu.copy(gpu.address(self._batch.fits), self._fits.ctypes.data, self._fits[: len(parts)].nbytes)

    def download(self, count: int) -> Float32Array:
        self._gpu.copy(self._fits.ctypes.data, self._gpu.address(self._batch.fits), self._fits[:count].nbytes)
        self._gpu.wait()
        return self._fits
