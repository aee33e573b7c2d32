"""Every call into CuPy. Only a GPU can run this file, so it decides nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ddfa_rt.backends.cuda import sources
from ddfa_rt.backends.protocol import CudaUnavailableError, Step
from ddfa_rt.extras import require

THREADS = 512


class Gpu:
    """One device, and a stream of our own on it."""

    def __init__(self, index: int) -> None:
        self._cupy = require("cupy", "cuda")
        self._runtime = self._cupy.cuda.runtime
        count = self._runtime.getDeviceCount()
        if index >= count:
            raise CudaUnavailableError(f"there is no GPU {index}; CUDA sees {count}.")
        self.index = index
        properties = self._runtime.getDeviceProperties(index)
        self.capability = f"SM{properties['major']}{properties['minor']}"
        self.name = f"{properties['name'].decode()} ({self.capability})"
        with self._cupy.cuda.Device(index):
            self._stream = self._cupy.cuda.Stream(non_blocking=True)
        self.stream: int = self._stream.ptr

    @contextmanager
    def current(self) -> Iterator[None]:
        """Everything below must happen inside this block."""
        with self._cupy.cuda.Device(self.index), self._stream:
            yield

    def allocate(self, values: np.ndarray) -> Any:
        array = self._cupy.array(np.ascontiguousarray(values))
        self.wait()
        return array

    def pinned(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return np.asarray(require("cupyx", "cuda").zeros_pinned(shape, dtype))

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def copy(self, target: int, source: int, size: int) -> None:
        """Queue a copy between addresses of the device or of pinned memory."""
        self._runtime.memcpyAsync(target, source, size, self._runtime.memcpyDefault, self.stream)

    def kernel(self, name: str, blocks: int, arguments: tuple[Any, ...]) -> Step:
        function = self._cupy.RawKernel(sources.source(name), name, options=sources.OPTIONS)
        return partial(function, (blocks,), (THREADS,), arguments)

    def capture(self, steps: Sequence[Step]) -> Step:
        self._stream.begin_capture()
        try:
            for step in steps:
                step()
        finally:
            graph = self._stream.end_capture()
        return partial(graph.launch, self._stream)

    def wait(self) -> None:
        self._stream.synchronize()
