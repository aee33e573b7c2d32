"""The paper's loop: p += Net(PAF(p, I), PNCC(p, I)), stage after stage, on any backend."""

import threading
from collections.abc import Sequence

import numpy as np

from ddfa_rt.backends.buffers import Batch, Guide
from ddfa_rt.backends.protocol import Backend, Image, Runner, Step
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.layout import PARAMETER_COUNT


class Cascade:
    def __init__(self, backend: Backend, model: ModelFolder, stages: int) -> None:
        self.backend, self.model, self.stages = backend, model, stages
        self._guide = Guide(backend, model.face_model, model.architecture)
        self._runners: dict[int, Runner] = {}
        self._lock = threading.Lock()

    def plan(self, size: int) -> tuple[Batch, list[tuple[str, Step]]]:
        """New buffers for that many faces, and the named steps that take their fits through the stages."""
        batch = Batch(self.backend, self._guide, self.model.architecture, size)
        steps = []
        for stage in range(self.stages):
            network = self.backend.bind_network(f"stage{stage + 1}", batch.inputs, batch.changes)
            steps += [*batch.features.items(), ("network", network), ("update", batch.update)]
        if self.model.architecture.reads_eyes:
            network = self.backend.bind_network("eyes", batch.eye_inputs, batch.eye_readings)
            steps += [("eyes", step) for step in (*batch.eye_features.values(), network, batch.eye_update)]
        return batch, steps

    def run(self, images: Sequence[Image], parameters: Float32Array) -> Float32Array:
        """(N, 258): the refined parameters of the face in each image, then the confidence. With no stages that is 1."""
        fits = np.empty((len(images), PARAMETER_COUNT + 1), np.float32)
        if not self.stages:
            fits[:, :PARAMETER_COUNT], fits[:, PARAMETER_COUNT] = parameters, 1
            return fits
        largest = self.backend.batch_sizes[-1]
        with self._lock:
            for first in range(0, len(images), largest):
                part = images[first : first + largest]
                runner = self._runners.get(len(part)) or self._runner(len(part))
                fits[first : first + largest] = runner(part, parameters[first : first + largest])[: len(part)]
        return fits

    def _runner(self, count: int) -> Runner:
        size = min(size for size in self.backend.batch_sizes if size >= count)
        if size not in self._runners:
            batch, steps = self.plan(size)
            self._runners[size] = self.backend.runner(batch, [step for _, step in steps])
        return self._runners[size]
