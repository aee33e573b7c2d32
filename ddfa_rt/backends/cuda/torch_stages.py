"""Run the stages with torch, where TensorRT is not installed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch

from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.backends.protocol import CudaUnavailableError, Step
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.network import Stage
from ddfa_rt.weights import fold_normalisation


def load_stage(model: ModelFolder, stage: int, device: str, dtype: torch.dtype) -> Stage:
    network = Stage(model.architecture, normalise=False)
    weights = fold_normalisation(model.weights(f"stage{stage + 1}"))
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for part in network.children():  # Not the stage's own vectors: Δp is put together in float32.
        part.to(dtype)
    return network


class TorchStages:
    trusted = False  # Nothing is cached, so each start is checked.

    def __init__(self, gpu: Gpu, model: ModelFolder) -> None:
        self.name = f"torch {torch.__version__}"
        self._gpu = gpu
        device = self._open_stream()
        with self._on_stream():
            self._stages = [
                load_stage(model, stage, device, torch.float16) for stage in range(model.architecture.stages)
            ]

    def trust(self) -> None:
        self.trusted = True

    def bind(self, stage: int, inputs: dict[str, Any], changes: Any) -> Step:
        tensors = {name: torch.from_dlpack(array) for name, array in inputs.items()}
        output = torch.from_dlpack(changes)

        def run() -> None:
            with self._on_stream():
                output.copy_(self._stages[stage](**tensors))

        return run

    def capture(self, steps: Sequence[Step]) -> Step:
        """torch does the capturing, since its allocator must set the graph's memory aside."""
        graph = torch.cuda.CUDAGraph()
        with self._on_stream():  # Not torch.cuda.graph, which waits for the whole device.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                for step in steps:
                    step()
            finally:
                graph.capture_end()

        def replay() -> None:
            with self._on_stream():
                graph.replay()

        return replay

    def _open_stream(self) -> str:
        if not torch.cuda.is_available():
            raise CudaUnavailableError(f"{self.name} has no CUDA. Install tensorrt, or a CUDA build of torch.")
        device = f"cuda:{self._gpu.index}"
        self._stream = torch.cuda.ExternalStream(self._gpu.stream, device)
        return device

    def _on_stream(self) -> AbstractContextManager[Any]:
        return torch.cuda.stream(self._stream)
