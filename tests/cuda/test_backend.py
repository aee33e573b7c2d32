"""The CUDA backend's own logic, over host-compiled kernels and networks that stand in for the GPU's."""

import ctypes
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import gap

import ddfa_rt
from ddfa_rt.backends.cpu.backend import CpuBackend, open_session
from ddfa_rt.backends.cuda import startup, tensorrt_stages
from ddfa_rt.backends.cuda.engines import build_engine
from ddfa_rt.backends.cuda.torch_stages import TorchStages
from ddfa_rt.backends.protocol import CudaUnavailableError
from ddfa_rt.cascade import Cascade
from ddfa_rt.onnx_graph import stage_graph


class HostTorchStages(TorchStages):
    """The real float16 modules, on the CPU."""

    def _open_stream(self):
        return "cpu"

    _on_stream = nullcontext

    def bind(self, *arguments):
        run = super().bind(*arguments)
        return lambda: self._gpu.queue.append(run)

    def capture(self, steps):
        return self._gpu.capture(steps)


@pytest.fixture
def mock_tensorrt(host_gpu, monkeypatch):
    """TensorRT's runtime calls, answered by onnxruntime on the float16 graph that TensorRT would be given."""

    class Context:
        def __init__(self, session):
            self.session, self.shapes, self.addresses = session, {}, {}

        def set_input_shape(self, name, shape):
            return self.shapes.setdefault(name, shape) == shape

        def set_tensor_address(self, name, address):
            return self.addresses.setdefault(name, address) == address

        def execute_async_v3(self, stream):
            host_gpu.queue.append(self.run)
            return stream == host_gpu.stream

        def run(self):
            types = {name: ctypes.c_float if name == "state" else ctypes.c_uint8 for name in self.shapes}
            inputs = {
                name: np.ctypeslib.as_array(ctypes.cast(self.addresses[name], ctypes.POINTER(types[name])), shape)
                for name, shape in self.shapes.items()
            }
            changes = self.session.run(None, inputs)[0] * np.float32(module.gain)
            ctypes.memmove(self.addresses["changes"], changes.ctypes.data, changes.nbytes)

    def build(_, model, stage, *settings):
        module.builds += 1
        return stage_graph(model.architecture, model.weights(f"stage{stage + 1}"), "float16")

    def load(graph):
        return SimpleNamespace(create_execution_context=lambda: Context(open_session(graph, 1)))

    module = type(
        "Module",
        (),
        {
            "builds": 0,
            "gain": 1,
            "__version__": "1",
            "Runtime": lambda _: SimpleNamespace(deserialize_cuda_engine=load),
        },
    )
    monkeypatch.setattr(tensorrt_stages, "build_engine", build)
    monkeypatch.setattr(tensorrt_stages, "logger", lambda _: None)
    return module


def open_with(tensorrt, gpu, model):
    return startup.proven(gpu, tensorrt_stages.TensorRtStages(tensorrt, gpu, model, 256), model)


@pytest.mark.parametrize("runner", ["torch", "tensorrt"])
def test_backend_matches_float32_on_the_cpu(host_gpu, mock_tensorrt, model, portrait, turned_face, face, runner):
    backend = (
        startup.proven(host_gpu, HostTorchStages(host_gpu, model), model)
        if runner == "torch"
        else open_with(mock_tensorrt, host_gpu, model)
    )
    large = np.pad(portrait, ((600, 100), (900, 50), (0, 0)), mode="edge")
    images = [portrait[..., ::-1], turned_face[..., 1], large]
    starts = model.face_model.frontal_start(np.array([[160, 160, 130, 0], [176, 176, 140, 0.1], [1060, 760, 130, 0]]))
    host_gpu.launches = host_gpu.uploaded = 0
    fits = Cascade(backend, model, 3).run(images, starts)
    wanted = Cascade(CpuBackend(model, 1, exact=True), model, 3).run(images, starts)
    for points, wanted_points in zip(*map(model.face_model.landmarks.in_image, (fits, wanted)), strict=True):
        assert gap(points, wanted_points) < 0.002
    assert wanted[:, -1].min() > 0.9
    assert host_gpu.launches == 1
    assert host_gpu.uploaded < large.size / 3


def test_tracker_on_the_cuda_backend(host_gpu, mock_tensorrt, model, sample_frames, monkeypatch):
    monkeypatch.setattr("ddfa_rt.backends.selection.open_cuda", lambda *_: open_with(mock_tensorrt, host_gpu, model))
    cuda, cpu = ddfa_rt.Tracker(device="cuda"), ddfa_rt.Tracker(device="cpu")
    assert cuda.device == "cuda:0"
    for image in sample_frames[:30:3]:
        (face,), (wanted,) = cuda.update(image), cpu.update(image)
        assert gap(face, wanted) < 0.015


def test_engines_are_cached_and_a_damaged_one_is_rebuilt(host_gpu, mock_tensorrt, model, tmp_path):
    open_with(mock_tensorrt, host_gpu, model)
    open_with(mock_tensorrt, host_gpu, model)
    assert mock_tensorrt.builds == 3
    engine = next(tmp_path.rglob("*.engine"))
    engine.write_bytes(engine.read_bytes()[:-9])
    open_with(mock_tensorrt, host_gpu, model)
    assert mock_tensorrt.builds == 4
    host_gpu.name = "another GPU"
    open_with(mock_tensorrt, host_gpu, model)
    assert mock_tensorrt.builds == 7


@pytest.mark.parametrize("gain", [0.5, np.nan])
def test_a_wrong_engine_is_refused_and_not_cached(host_gpu, mock_tensorrt, model, tmp_path, gain):
    mock_tensorrt.gain = gain
    with pytest.raises(CudaUnavailableError, match="from the CPU's"):
        open_with(mock_tensorrt, host_gpu, model)
    assert not list(tmp_path.rglob("*.engine"))


def test_tensorrt_builds_an_engine_from_the_shipped_model(model):
    engine = build_engine(pytest.importorskip("tensorrt_rtx"), model, 2, 256, "SM89")
    weights = sum(array.size for array in model.weights("stage3").values())
    assert len(engine) > 1.9 * weights  # Two bytes each.


def test_cuda_never_falls_back_and_auto_says_why_it_did(monkeypatch, caplog):
    def no_driver(index):
        raise RuntimeError("the driver is too old\nmore detail")

    monkeypatch.setattr(startup, "Gpu", no_driver)
    with pytest.raises(RuntimeError, match=r"^device='cuda' cannot be used: the driver is too old$"):
        ddfa_rt.Tracker(device="cuda")
    with caplog.at_level("INFO", "ddfa_rt"):
        assert ddfa_rt.Tracker().device == "cpu"
    assert "the driver is too old" in caplog.text
