"""The cascade on the CPU."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnxruntime

from ddfa_rt.architecture import PARAMETER_COUNT
from ddfa_rt.arrays import Float32Array, UInt8Array
from ddfa_rt.backends.cpu.kernels import CpuKernels
from ddfa_rt.backends.protocol import Runner, Step
from ddfa_rt.batch import Batch, frame_record
from ddfa_rt.model_folder import ModelFolder


def open_session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle between frames, not busy.
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class CpuBackend(CpuKernels):
    device = "cpu"
    batch_sizes: tuple[int, ...] = (1, 2, 3, 4)  # Every size, so none is padded; larger ones fall out of the cache.

    def __init__(self, model: ModelFolder, threads: int, *, exact: bool = False) -> None:
        """`exact` runs the networks in float32, as the reference for every faster form. It needs the onnx package."""
        self.description = (
            f"numba kernels, {'float32' if exact else 'int8'} networks in onnxruntime {onnxruntime.__version__}"
        )
        names = [f"stage{stage + 1}" for stage in range(model.architecture.stages)]
        if exact:
            from ddfa_rt.onnx_graph import stage_graph

            graphs = [stage_graph(model.architecture, model.weights(name), "float32") for name in names]
        else:
            graphs = [model.int8_graph(name) for name in names]
        self._sessions = [open_session(graph, threads) for graph in graphs]

    def bind_stage(self, stage: int, inputs: dict[str, Any], changes: Any) -> Step:
        binding = self._sessions[stage].io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        binding.bind_output("changes", "cpu", 0, changes.dtype, changes.shape, changes.ctypes.data)
        return partial(self._sessions[stage].run_with_iobinding, binding)

    def runner(self, batch: Batch, steps: Sequence[Step]) -> Runner:
        frames: np.ndarray = batch.frames
        fits: Float32Array = batch.fits

        def run(images: Sequence[UInt8Array], parameters: Float32Array) -> Float32Array:
            for face, image in enumerate(images):
                frames[face] = frame_record(image)
            fits[:, :PARAMETER_COUNT] = parameters
            for step in steps:
                step()
            return fits

        return run
