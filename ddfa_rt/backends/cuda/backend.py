"""The cascade on a CUDA GPU: all its stages are one graph launch."""

import threading
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ddfa_rt.arrays import Float32Array, UInt8Array
from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.backends.cuda.transfer import Transfer
from ddfa_rt.backends.protocol import Runner, Step
from ddfa_rt.batch import Batch

BATCH_SIZES = (1, 4, 16, 64, 256)
SET_UP = threading.RLock()  # Building or loading in one thread can spoil a capture in another.


class Stages(Protocol):
    """The networks, in TensorRT or in torch."""

    name: str

    @property
    def trusted(self) -> bool: ...

    def trust(self) -> None: ...

    def bind(self, stage: int, inputs: dict[str, Any], changes: Any) -> Step: ...

    def capture(self, steps: Sequence[Step]) -> Step: ...


class CudaBackend:
    batch_sizes: tuple[int, ...] = BATCH_SIZES

    def __init__(self, gpu: Gpu, stages: Stages) -> None:
        self.gpu, self._stages = gpu, stages
        self.device = f"cuda:{gpu.index}"
        self.description = f"CuPy kernels, float16 networks in {stages.name}, on {gpu.name}"

    def allocate(self, values: np.ndarray) -> Any:
        with self.gpu.current():
            return self.gpu.allocate(values)

    def bind(self, name: str, *arguments: Any) -> Step:
        scalars = {int: np.int32, float: np.float32}
        typed = tuple(scalars[type(value)](value) if type(value) in scalars else value for value in arguments)
        with self.gpu.current():
            return self.gpu.kernel(name, len(arguments[0]), typed)

    def bind_stage(self, stage: int, inputs: dict[str, Any], changes: Any) -> Step:
        with SET_UP, self.gpu.current():
            return self._stages.bind(stage, inputs, changes)

    def runner(self, batch: Batch, steps: Sequence[Step]) -> Runner:
        with SET_UP, self.gpu.current():
            transfer = Transfer(self.gpu, batch)
            for step in steps:  # Compiling and loading cannot be captured, so they are done first, with no face live.
                step()
            self.gpu.wait()
            launch = self._stages.capture(steps)

        # The graph holds only addresses, so the steps, which own the memory, must live as long as it does.
        def run(images: Sequence[UInt8Array], parameters: Float32Array, _kept_alive: object = steps) -> Float32Array:
            with self.gpu.current():
                transfer.upload(images, parameters)
                launch()
                return transfer.download(len(images))

        return run
