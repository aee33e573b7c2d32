"""The cascade and the detector on a CUDA GPU. Each is one graph launch."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ddfa_rt.backends.buffers import Buffers
from ddfa_rt.backends.cuda.frames import GpuImage, lies_on
from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.backends.cuda.scanner import Scanner
from ddfa_rt.backends.cuda.transfer import Transfer
from ddfa_rt.backends.protocol import Image, Runner, Step, Tile
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.images import as_bytes
from ddfa_rt.model_folder import ModelFolder

BATCH_SIZES = (1, 4, 16, 64, 256)
TILE_COUNTS = (2, 32)  # For a frame's share of the sweep, and for a whole search.
SET_UP = threading.RLock()  # Building or loading in one thread can spoil a capture in another.


class Networks(Protocol):
    """TensorRT or torch."""

    name: str

    @property
    def trusted(self) -> bool: ...

    def trust(self) -> None: ...

    def bind(self, network: str, inputs: dict[str, Any], output: Any) -> Step: ...

    def capture(self, steps: Sequence[Step]) -> Step: ...


class CudaBackend:
    batch_sizes: tuple[int, ...] = BATCH_SIZES

    def __init__(self, gpu: Gpu, networks: Networks, model: ModelFolder) -> None:
        self.gpu, self._networks, self._model = gpu, networks, model
        self.device = f"cuda:{gpu.index}"
        self.description = f"CuPy kernels, float16 networks in {networks.name}, on {gpu.name}"
        self._scanners: dict[int, Scanner] = {}
        self._scanning = threading.Lock()

    def take(self, source: Any) -> Image:
        return GpuImage(self.gpu, source) if lies_on(self.gpu, source) else as_bytes(source)

    def allocate(self, values: np.ndarray) -> Any:
        with self.gpu.current():
            return self.gpu.allocate(values)

    def bind(self, name: str, *arguments: Any) -> Step:
        with self.gpu.current():
            return self.gpu.kernel(name, *arguments)

    def bind_network(self, network: str, inputs: dict[str, Any], output: Any) -> Step:
        with SET_UP, self.gpu.current():
            return self._networks.bind(network, inputs, output)

    def graph(self, steps: Sequence[Step]) -> Step:
        """The steps as one launch. No face may be live in their buffers yet."""
        with SET_UP, self.gpu.current():
            for step in steps:  # Compiling and loading cannot be captured, so they are done first.
                step()
            self.gpu.wait()
            launch = self._networks.capture(steps)
        # The graph holds only addresses, so the steps, which own the memory, must live as long as it does.
        return lambda _kept_alive=steps: launch()  # type: ignore[misc]

    def runner(self, buffers: Buffers, steps: Sequence[Step]) -> Runner:
        gpu, launch = self.gpu, self.graph(steps)
        with gpu.current():
            transfer = Transfer(gpu, buffers)

        def run(images: Sequence[Image], parameters: Float32Array) -> Float32Array:
            with gpu.current():
                transfer.upload(images, parameters)
                launch()
                return transfer.download(len(images))

        return run

    def scan(self, image: Image, tiles: Sequence[Tile]) -> Iterator[Float32Array]:
        for first in range(0, len(tiles), TILE_COUNTS[-1]):
            part = tiles[first : first + TILE_COUNTS[-1]]
            count = min(count for count in TILE_COUNTS if count >= len(part))
            with self._scanning:
                if count not in self._scanners:
                    self._scanners[count] = Scanner(self, count)
                cells = self._scanners[count](image, part)
            yield from cells

    def meshes(self, parameters: Float32Array, targets: Float32Array | None) -> Any:
        gpu, mesh = self.gpu, self._plain_mesh if targets is None else self._mesh
        with gpu.after_the_caller():  # From the caller's pool of memory, so that it is reused in the caller's order.
            points = gpu.empty((len(parameters), *mesh[0].shape), np.float32)
        if len(parameters):
            with gpu.current():
                launches = [gpu.kernel("place", gpu.allocate(parameters), *mesh, len(mesh[0]), points)]
                if targets is not None:
                    launches.append(gpu.kernel("bend", gpu.allocate(targets), *self._bending, len(mesh[0]), points))
                for launch in launches:
                    launch()
                gpu.wait()
        return points

    @cached_property
    def _plain_mesh(self) -> list[Any]:
        return [self.allocate(array) for array in self._model.face_model.packed_face]

    @cached_property
    def _mesh(self) -> list[Any]:
        return [self.allocate(array) for array in self._model.mesh_model.packed_face]

    @cached_property
    def _bending(self) -> list[Any]:
        return [self.allocate(array) for array in self._model.bending]
