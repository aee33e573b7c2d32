"""Run the networks with torch, where TensorRT is not installed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch

from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.backends.protocol import CudaUnavailableError, Step
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.networks.modules import CloseLooker, Detector, Regressor, Stage
from ddfa_rt.networks.weights import fold_normalisation


class _DetectorOnBlocks(Detector):
    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return super().forward(torch.pixel_shuffle(image.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1))


def load_network(model: ModelFolder, name: str, device: str, dtype: torch.dtype) -> torch.nn.Module:
    network: torch.nn.Module
    if name in model.architecture.helpers:
        network = Regressor(model.architecture.helpers[name], normalise=False)
    elif name == "close_look" and model.architecture.close_look:
        network = CloseLooker(model.architecture.close_look, normalise=False)
    else:
        network = (_DetectorOnBlocks if name == "detector" else Stage)(model.architecture, normalise=False)
    weights = fold_normalisation(model.weights(name))
    network.load_state_dict({key: torch.tensor(weights[key]) for key in network.state_dict()})
    network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for part in network.children():  # Not a stage's own vectors: Δp is put together in float32.
        part.to(dtype)
    return network


class TorchNetworks:
    trusted = False  # Nothing is cached, so each start is checked.

    def __init__(self, gpu: Gpu, model: ModelFolder) -> None:
        self.name = f"torch {torch.__version__}"
        self._gpu = gpu
        device = self._open_stream()
        with self._on_stream():
            names = model.architecture.device_networks()
            self._networks = {name: load_network(model, name, device, torch.float16) for name in names}

    def trust(self) -> None:
        self.trusted = True

    def bind(self, network: str, inputs: dict[str, Any], output: Any) -> Step:
        tensors = {name: torch.from_dlpack(array) for name, array in inputs.items()}
        result = torch.from_dlpack(output)

        def run() -> None:
            with self._on_stream():
                result.copy_(self._networks[network](**tensors))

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
