"""The cascade and the detector on the CPU."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import numpy as np
import onnxruntime

from ddfa_rt.backends.buffers import Buffers, frame_record
from ddfa_rt.backends.cpu.kernels import CpuKernels
from ddfa_rt.backends.cpu.shrink import shrink
from ddfa_rt.backends.protocol import Image, Runner, Step, Tile
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.images import as_bytes
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.bending import bend
from ddfa_rt.morphable.layout import PARAMETER_COUNT
from ddfa_rt.morphable.points import place
from ddfa_rt.networks.architecture import output_name

_SESSIONS: WeakValueDictionary[tuple[ModelFolder, str], onnxruntime.InferenceSession] = WeakValueDictionary()
_POOLED: WeakSet[onnxruntime.InferenceSession] = WeakSet()


def _never_free_pools() -> None:
    """A forked child has none of a pool's threads, and to free the pool it would wait for them for ever."""
    for session in _POOLED:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_pools)


def open_session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle between frames, not busy.
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def open_network(model: ModelFolder, network: str, threads: int = 1) -> onnxruntime.InferenceSession:
    """Trackers share one copy of the weights. Not so with a pool of threads, which a fork would leave behind."""
    if threads > 1:
        _POOLED.add(session := open_session(model.int8_graph(network), threads))
        return session
    key = model, network
    return _SESSIONS.get(key) or _SESSIONS.setdefault(key, open_session(model.int8_graph(network), 1))


class CpuBackend(CpuKernels):
    device = "cpu"
    batch_sizes: tuple[int, ...] = (1, 2, 3, 4)  # Every size, so none is padded; larger ones fall out of the cache.

    def __init__(self, model: ModelFolder, threads: int, *, exact: bool = False) -> None:
        """`exact` runs the networks in float32, as the reference for every faster form. It needs the onnx package."""
        precision = "float32" if exact else "int8"
        self.description = f"numba kernels, {precision} networks in onnxruntime {onnxruntime.__version__}"
        self._model, names = model, model.architecture.device_networks()
        if exact:
            from ddfa_rt.networks.onnx_graph import network_graph

            graphs = {name: network_graph(model.architecture, name, model.weights(name), "float32") for name in names}
            self._sessions = {name: open_session(graph, threads) for name, graph in graphs.items()}
        else:
            self._sessions = {name: open_network(model, name, threads) for name in names}

    def take(self, source: Any) -> UInt8Array:
        return as_bytes(source)

    def bind_network(self, network: str, inputs: dict[str, Any], output: Any) -> Step:
        binding = self._sessions[network].io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        binding.bind_output(output_name(network), "cpu", 0, output.dtype, output.shape, output.ctypes.data)
        return partial(self._sessions[network].run_with_iobinding, binding)

    def runner(self, buffers: Buffers, steps: Sequence[Step]) -> Runner:
        frames: np.ndarray = buffers.frames
        fits: Float32Array = buffers.fits

        def run(images: Sequence[Image], parameters: Float32Array) -> Float32Array:
            for face, image in enumerate(images):
                frames[face] = frame_record(image)
            fits[:, :PARAMETER_COUNT] = parameters
            for step in steps:
                step()
            return fits

        return run

    def scan(self, image: Image, tiles: Sequence[Tile]) -> Iterator[Float32Array]:
        record = np.array([frame_record(image)], np.int64)
        for tile in tiles:
            blocks = np.empty((1, tile.height // 2, tile.width // 2, 4), np.uint8)
            shrink(record, np.array([tile], float), tile.height, tile.width, blocks)
            yield self._sessions["detector"].run(["cells"], {"image": blocks})[0][0]

    def meshes(self, parameters: Float32Array, targets: Float32Array | None) -> Float32Array:
        mesh = (self._model.face_model if targets is None else self._model.mesh_model).packed_face
        points = np.empty((len(parameters), *mesh.mean.shape), np.float32)
        place(parameters, *mesh, len(mesh.mean), points)
        if targets is not None:
            bend(targets, *self._model.bending, len(mesh.mean), points)
        return points
