"""Every call into CuPy. Only a GPU can run `Gpu`'s own methods, so they decide nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ddfa_rt.backends.cuda import sources
from ddfa_rt.backends.protocol import CudaUnavailableError, Step
from ddfa_rt.base.extras import require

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
    def after_the_caller(self) -> Iterator[None]:
        """The block runs on the caller's own CuPy stream, and ours then waits for all that is queued there."""
        with self._cupy.cuda.Device(self.index):
            yield
            self._stream.wait_event(self._cupy.cuda.get_current_stream().record())

    def view(self, source: Any) -> Any:
        """Another library's array. DLPack has that library put its work before the current stream's."""
        return source if isinstance(source, self._cupy.ndarray) else self._cupy.from_dlpack(source)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Everything below must happen inside this block."""
        with self._cupy.cuda.Device(self.index):
            callers = self._cupy.cuda.get_current_stream()  # `with stream` would forget one that was set by `use`.
            self._stream.use()
            try:
                yield
            finally:
                callers.use()

    def allocate(self, values: np.ndarray) -> Any:
        array = self._cupy.array(np.ascontiguousarray(values))
        self.wait()
        return array

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return self._cupy.empty(shape, dtype)

    def pinned(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return np.asarray(require("cupyx", "cuda").zeros_pinned(shape, dtype))

    def mirrored(self, shape: tuple[int, ...], dtype: Any) -> "Mirror":
        return Mirror(self, self.allocate(np.zeros(shape, dtype)))

    def fetch(self, array: Any) -> Any:
        """A host copy, once the stream has got this far."""
        return array.get()

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def copy(self, target: int, source: int, size: int) -> None:
        """Queue a copy between addresses of the device or of pinned memory."""
        self._runtime.memcpyAsync(target, source, size, self._runtime.memcpyDefault, self.stream)

    def kernel(self, name: str, *arguments: Any) -> Step:
        """A launch with a block for each row of the first argument."""
        scalars = {int: np.int32, float: np.float32}
        typed = tuple(scalars[type(value)](value) if type(value) in scalars else value for value in arguments)
        return self._launcher(name, len(arguments[0]), typed)

    def _launcher(self, name: str, blocks: int, arguments: tuple[Any, ...]) -> Step:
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


class Mirror:
    """A device array, and pinned host memory of the same shape. Copies take the first rows, or all."""

    def __init__(self, gpu: Gpu, device: Any) -> None:
        self._gpu, self.device, self.host = gpu, device, gpu.pinned(device.shape, device.dtype)
        self.address, self._host_address = gpu.address(device), self.host.ctypes.data

    def upload(self, rows: int | None = None) -> None:
        self._gpu.copy(self.address, self._host_address, self.host[:rows].nbytes)

    def download(self, rows: int) -> np.ndarray:
        self._gpu.copy(self._host_address, self.address, self.host[:rows].nbytes)
        self._gpu.wait()
        return self.host[:rows]
