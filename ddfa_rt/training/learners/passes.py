"""Run torch stages over the same kernels that tracking uses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.backends.buffers import Buffers, Guide, frame_record
from ddfa_rt.backends.cpu.kernels import CpuKernels
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import PARAMETER_COUNT
from ddfa_rt.networks.architecture import INPUT_ZERO, Architecture
from ddfa_rt.training.learners.learner import autocast


class Passes:
    def __init__(
        self, model: FaceModel, architecture: Architecture, size: int, device: str, blanked: Sequence[str] = ()
    ) -> None:
        kernels = CpuKernels()
        self.buffers = Buffers(kernels, Guide(kernels, model, architecture), architecture, size)
        self.device = torch.device(device)
        self._kernels = [kernel for name, kernel in self.buffers.features.items() if name not in blanked]
        self.buffers.inputs["stack"][:] = self.buffers.inputs["patches"][:] = INPUT_ZERO

    def load(self, images: Sequence[UInt8Array], parameters: Float32Array) -> None:
        self._images = images  # The records hold only their addresses.
        self.buffers.frames[:] = 0
        self.buffers.frames[: len(images)] = [frame_record(image) for image in images]
        self.buffers.fits[: len(images), :PARAMETER_COUNT] = parameters

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def run(self, stage: nn.Module) -> tuple[dict[str, Tensor], Tensor]:
        """Advance the fits by one stage. Returns the stage's inputs and output."""
        for kernel in self._kernels:
            kernel()
        inputs = {name: self.tensor(array) for name, array in self.buffers.inputs.items()}
        with autocast(self.device):
            change: Tensor = stage(**inputs)
        self.buffers.changes[:] = change.detach().cpu().numpy()
        self.buffers.update()
        return inputs, change

    @torch.no_grad()
    def align(
        self, stages: Sequence[nn.Module], images: Sequence[UInt8Array], parameters: Float32Array
    ) -> Float32Array:
        """The fits of any number of faces."""
        size, fits = len(self.buffers.fits), []
        for first in range(0, len(images), size):
            self.load(images[first : first + size], parameters[first : first + size])
            for stage in stages:
                self.run(stage)
            fits.append(self.buffers.fits.copy())
        return np.concatenate(fits)[: len(images)]
