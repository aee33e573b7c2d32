"""Frames that already lie on the GPU."""

from typing import Any

import numpy as np

from ddfa_rt.backends.buffers import layout_record
from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.base.arrays import Float32Array, Int64Array, UInt8Array
from ddfa_rt.images import checked_bytes

DLPACK_CUDA = 2


def lies_on(gpu: Gpu, source: Any) -> bool:
    return hasattr(source, "__dlpack_device__") and tuple(source.__dlpack_device__()) == (DLPACK_CUDA, gpu.index)


class GpuImage:
    """The caller's own memory, unless it had to be converted to bytes."""

    def __init__(self, gpu: Gpu, source: Any) -> None:
        self._gpu = gpu
        with gpu.after_the_caller():
            self._array = checked_bytes(gpu.view(source.detach() if hasattr(source, "detach") else source))
        self.shape: tuple[int, ...] = self._array.shape
        self.record = layout_record(gpu.address(self._array), self.shape, self._array.strides)

    def whole(self) -> UInt8Array:
        with self._gpu.current():
            return self._gpu.fetch(self._array)

    def grid(self, rows: Int64Array, columns: Int64Array) -> UInt8Array:
        gpu = self._gpu
        with gpu.current():
            return gpu.fetch(self._array[gpu.allocate(rows[:, None]), gpu.allocate(columns)])

    def crops(self, transforms: Float32Array, size: int) -> tuple[Float32Array, UInt8Array]:
        gpu, count = self._gpu, len(transforms)
        with gpu.current():
            frames = gpu.allocate(np.tile(np.array(self.record, np.int64), (count, 1)))
            greys = gpu.empty((count, size, size), np.float32)
            blocks = gpu.empty((count, size // 2, size // 2, 4), np.uint8)
            launch = gpu.kernel("crop", frames, gpu.allocate(transforms), size, 1.0, 4, greys, blocks)
            launch()
            return gpu.fetch(greys), gpu.fetch(blocks)
