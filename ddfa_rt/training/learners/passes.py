"""Run torch stages over the same kernels that tracking uses, on the device that the networks are on."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.backends.buffers import Buffers, Guide, frame_record
from ddfa_rt.backends.cpu.kernels import CpuKernels
from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.backends.cuda.transfer import Transfer
from ddfa_rt.backends.protocol import Kernels, Step
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import FIT_SIZE, PARAMETER_COUNT
from ddfa_rt.networks.architecture import INPUT_ZERO, Architecture
from ddfa_rt.training.learners.learner import autocast


def open_gpu(device: torch.device) -> Gpu | None:
    """Each has a stream of its own, so threads do not wait for each other's kernels."""
    return Gpu(device.index or 0) if device.type == "cuda" else None


class _GpuKernels:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def allocate(self, values: np.ndarray) -> Any:
        with self._gpu.current():
            return self._gpu.allocate(values)

    def bind(self, name: str, *arguments: Any) -> Step:
        with self._gpu.current():
            return self._gpu.kernel(name, *arguments)


class Passes:
    """The buffers of up to `size` faces, for one thread. `fits` is on the host, and may be changed between stages."""

    def __init__(
        self, model: FaceModel, architecture: Architecture, size: int, device: str, blanked: Sequence[str] = ()
    ) -> None:
        self.device = torch.device(device)
        self._gpu = gpu = open_gpu(self.device)
        self.kernels: Kernels = _GpuKernels(gpu) if gpu else CpuKernels()
        self.buffers = Buffers(self.kernels, Guide(self.kernels, model, architecture), architecture, size)
        self.fits: Float32Array = np.zeros((size, FIT_SIZE), np.float32) if gpu else self.buffers.fits
        if gpu:
            with gpu.current():
                self._transfer = Transfer(gpu, self.buffers)
        self._features = [kernel for name, kernel in self.buffers.features.items() if name not in blanked]
        for name in ("stack", "patches"):
            self.write(self.buffers.inputs[name], torch.tensor(INPUT_ZERO))

    def load(self, images: Sequence[UInt8Array], parameters: Float32Array) -> None:
        self._images = images  # The records hold only their addresses.
        self.fits[: len(images), :PARAMETER_COUNT] = parameters
        if not self._gpu:
            self.buffers.frames[:] = 0
            self.buffers.frames[: len(images)] = [frame_record(image) for image in images]

    def look(self, kernels: Iterable[Step]) -> None:
        """Run kernels that read the images at `fits`."""
        if self._gpu:
            with self._gpu.current():
                self._transfer.upload(self._images, self.fits[: len(self._images), :PARAMETER_COUNT])
                for kernel in kernels:
                    kernel()
                self._gpu.wait()
        else:
            for kernel in kernels:
                kernel()

    def update(self, kernel: Step) -> None:
        """Run a kernel that changes `fits`."""
        if self._gpu:
            with self._gpu.current():
                kernel()
                self.fits[: len(self._images)] = self._transfer.download(len(self._images))
        else:
            kernel()

    def read(self, buffer: Any) -> Tensor:
        """A copy of a device's buffer, which the next kernel may then overwrite."""
        copy = torch.from_dlpack(buffer).clone()
        self._wait_for_torch()
        return copy

    def write(self, buffer: Any, values: Tensor) -> None:
        torch.from_dlpack(buffer).copy_(values.detach())
        self._wait_for_torch()

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def run(self, stage: nn.Module) -> tuple[dict[str, Tensor], Tensor]:
        """Advance the fits by one stage. Returns the stage's inputs and output."""
        self.look(self._features)
        inputs = {name: self.read(buffer) for name, buffer in self.buffers.inputs.items()}
        with autocast(self.device):
            change: Tensor = stage(**inputs)
        self.write(self.buffers.changes, change)
        self.update(self.buffers.update)
        return inputs, change

    @torch.no_grad()
    def align(
        self, stages: Sequence[nn.Module], images: Sequence[UInt8Array], parameters: Float32Array
    ) -> Float32Array:
        """The fits of any number of faces."""
        size, fits = len(self.fits), []
        for first in range(0, len(images), size):
            self.load(images[first : first + size], parameters[first : first + size])
            for stage in stages:
                self.run(stage)
            fits.append(self.fits.copy())
        return np.concatenate(fits)[: len(images)]

    def _wait_for_torch(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()
