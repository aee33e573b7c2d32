"""The paper's loop: p += Net(PAF(p, I), PNCC(p, I)), stage after stage, on any backend."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from ddfa_rt.backends.buffers import Buffers, Guide
from ddfa_rt.backends.close_look_pass import CloseLookPass
from ddfa_rt.backends.eye_pass import EyePass
from ddfa_rt.backends.protocol import Backend, Image, Kernels, Pass, Runner, Step
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.layout import CONFIDENCE, FIT_SIZE, PARAMETER_COUNT

PASSES: dict[str, Callable[[Kernels, ModelFolder, Buffers], Pass]] = {"eyes": EyePass, "close_look": CloseLookPass}


class Cascade:
    def __init__(self, backend: Backend, model: ModelFolder, stages: int) -> None:
        self.backend, self.model, self.stages = backend, model, stages
        self._guide = Guide(backend, model.face_model, model.architecture)
        self._runners: dict[int, Runner] = {}
        self._lock = threading.Lock()

    def plan(self, size: int) -> tuple[Buffers, list[tuple[str, Step]]]:
        """New buffers for that many faces, and the named steps that take their fits through the stages and passes."""
        backend, architecture = self.backend, self.model.architecture
        buffers, steps = Buffers(backend, self._guide, architecture, size), []
        for stage in range(self.stages):
            network = backend.bind_network(f"stage{stage + 1}", buffers.inputs, buffers.changes)
            steps += [*buffers.features.items(), ("network", network), ("update", buffers.update)]
        for name in architecture.passes():
            look = PASSES[name](backend, self.model, buffers)
            network = backend.bind_network(name, look.inputs, look.output)
            steps += [(name, step) for step in (*look.features.values(), network, look.update)]
        return buffers, steps

    def run(self, images: Sequence[Image], starts: Float32Array) -> Float32Array:
        """A new row of fit for the face in each image. With no stages it is the start, with a confidence of 1."""
        fits = np.zeros((len(images), FIT_SIZE), np.float32)
        if not self.stages:
            fits[:, :PARAMETER_COUNT], fits[:, CONFIDENCE] = starts, 1
            return fits
        largest = self.backend.batch_sizes[-1]
        with self._lock:
            for first in range(0, len(images), largest):
                part = images[first : first + largest]
                runner = self._runners.get(len(part)) or self._runner(len(part))
                fits[first : first + largest] = runner(part, starts[first : first + largest])[: len(part)]
        return fits

    def _runner(self, count: int) -> Runner:
        size = min(size for size in self.backend.batch_sizes if size >= count)
        if size not in self._runners:
            buffers, steps = self.plan(size)
            self._runners[size] = self.backend.runner(buffers, [step for _, step in steps])
        return self._runners[size]
