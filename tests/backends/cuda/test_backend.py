"""The CUDA backend's own logic, over host-compiled kernels and networks that stand in for the GPU's."""

import ctypes
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import gap

import ddfa_rt
from ddfa_rt.backends.cpu.backend import CpuBackend, open_session
from ddfa_rt.backends.cuda import tensorrt_networks
from ddfa_rt.backends.cuda.engines import build_engine
from ddfa_rt.backends.cuda.torch_networks import TorchNetworks
from ddfa_rt.backends.protocol import CudaUnavailableError
from ddfa_rt.fitting import cuda_startup as startup
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.morphable.layout import CONFIDENCE, EXPRESSION
from ddfa_rt.networks.onnx_graph import network_graph


class HostTorchNetworks(TorchNetworks):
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
            (output,) = self.session.get_outputs()
            result = self.session.run(None, inputs)[0] * np.float32(module.gains.get(output.name, 1))
            ctypes.memmove(self.addresses[output.name], result.ctypes.data, result.nbytes)

    def build(_, model, name, *settings):
        module.builds += 1
        return network_graph(model.architecture, name, model.weights(name), "float16")

    def load(graph):
        return SimpleNamespace(create_execution_context=lambda: Context(open_session(graph, 1)))

    module = type(
        "Module",
        (),
        {
            "builds": 0,
            "gains": {},
            "__version__": "1",
            "Runtime": lambda _: SimpleNamespace(deserialize_cuda_engine=load),
        },
    )
    monkeypatch.setattr(tensorrt_networks, "build_engine", build)
    monkeypatch.setattr(tensorrt_networks, "logger", lambda _: None)
    return module


def open_with(tensorrt, gpu, model):
    return startup.proven(gpu, tensorrt_networks.TensorRtNetworks(tensorrt, gpu, model, 256), model)


@pytest.mark.parametrize("runner", ["torch", "tensorrt"])
def test_backend_matches_float32_on_the_cpu(host_gpu, mock_tensorrt, model, portrait, turned_face, face, runner):
    backend = (
        startup.proven(host_gpu, HostTorchNetworks(host_gpu, model), model)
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
    assert wanted[:, CONFIDENCE].min() > 0.9
    assert host_gpu.launches == 1
    assert host_gpu.uploaded < large.size / 3
    assert np.abs(fits - wanted)[:, EXPRESSION.start : CONFIDENCE + 1].max() < 0.03


@pytest.fixture
def cuda(host_gpu, mock_tensorrt, model, monkeypatch):
    """Makes device="cuda" the host's stand-in."""
    monkeypatch.setattr("ddfa_rt.fitting.devices.open_cuda", lambda *_: open_with(mock_tensorrt, host_gpu, model))
    return host_gpu


class OnDevice:
    """Another library's array, which the host cannot read, and whose pixels that library has yet to write."""

    def __init__(self, gpu, pixels, view=np.s_[:]):
        self.memory = np.zeros_like(pixels)[view]
        gpu.callers_queue.append(lambda: np.copyto(self.memory, pixels[view]))

    def __dlpack_device__(self):
        return 2, 0


def test_tracker_on_the_cuda_backend(cuda, sample_frames):
    tracker, cpu = ddfa_rt.Tracker(device="cuda"), ddfa_rt.Tracker(device="cpu")
    assert tracker.device == "cuda:0"
    for image in sample_frames[:30:3]:
        (face,), (wanted,) = tracker.update(image), cpu.update(image)
        assert gap(face, wanted) < 0.015


def test_a_tracked_frame_is_one_launch(cuda, portrait):
    tracker = ddfa_rt.Tracker(device="cuda", max_faces=1)
    tracker.update(portrait)
    cuda.launches = 0
    assert len(tracker.update(portrait)) == cuda.launches == 1


@pytest.mark.parametrize(
    "options", [{}, {"init": "nose", "refine": True}, {"detector": lambda _: [(99, 99, 250, 250)]}]
)
def test_frames_on_the_device_are_read_in_place_and_in_order(cuda, sample_frames, options):
    on_device, on_host = (ddfa_rt.Tracker(device="cuda", **options) for _ in range(2))
    for image in sample_frames[:12:3]:
        cuda.uploaded = 0
        (face,) = on_device.update(OnDevice(cuda, image, np.s_[:, ::-1]))
        assert cuda.uploaded < image.nbytes / 4  # Only rows of fits go up.
        (wanted,) = on_host.update(image[:, ::-1])
        assert face.id == 0
        assert face.landmarks_2d == pytest.approx(wanted.landmarks_2d, abs=0.3)


@pytest.mark.parametrize("layout", ["bgra", "bgr of bgra", "planar", "grey column-major"])
def test_any_layout_of_host_pixels_uploads_the_same(cuda, portrait, layout):
    four = np.dstack([portrait, portrait[..., 0]])
    image = {
        "bgra": four,
        "bgr of bgra": four[..., :3],
        "planar": np.moveaxis(np.moveaxis(portrait, 2, 0).copy(), 0, 2),
        "grey column-major": np.asfortranarray(portrait[..., 1]),
    }[layout]
    (face,), (wanted,) = ddfa_rt.Aligner(device="cuda").align_batch(
        [image, image.copy()[..., : 3 if image.ndim == 3 else None]]
    )
    assert face.confidence > 0.9
    assert gap(face, wanted) < 1e-3


def test_a_changing_number_of_faces_and_streams_builds_nothing_new(cuda, mock_tensorrt, portrait, monkeypatch):
    aligner, captures, capture = ddfa_rt.Aligner(device="cuda"), [], cuda.capture
    monkeypatch.setattr(cuda, "capture", lambda steps: captures.append(1) or capture(steps))
    for count in (4, 2, 3, 4):
        faces = aligner.align_batch(
            [portrait, OnDevice(cuda, portrait)], [[(95, 95, 225, 225)] * n for n in (1, count - 1)]
        )
        assert max(gap(face, faces[0][0]) for face in faces[1]) < 1e-3
    assert (len(captures), mock_tensorrt.builds) == (1, 5)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_meshes_are_the_faces_vertices(cuda, face, aligner, turned_face, device):
    faces, other = [face, *aligner.align(turned_face)], ddfa_rt.Aligner(device=device)
    assert other.meshes(faces) == pytest.approx(np.stack([face.vertices for face in faces]), abs=1e-3)
    assert other.meshes([]).shape == (0, *face.vertices.shape)


def test_engines_are_cached_and_a_damaged_one_is_rebuilt(host_gpu, mock_tensorrt, model, tmp_path):
    open_with(mock_tensorrt, host_gpu, model)
    open_with(mock_tensorrt, host_gpu, model)
    assert mock_tensorrt.builds == 5
    engine = next(tmp_path.rglob("*.engine"))
    engine.write_bytes(engine.read_bytes()[:-9])
    open_with(mock_tensorrt, host_gpu, model)
    assert mock_tensorrt.builds == 6
    host_gpu.name = "another GPU"
    open_with(mock_tensorrt, host_gpu, model)
    assert mock_tensorrt.builds == 11


@pytest.mark.parametrize("gains", [{"changes": 0.5}, {"changes": np.nan}, {"cells": 0.5}, {"values": 50}])
def test_a_wrong_engine_is_refused_and_not_cached(host_gpu, mock_tensorrt, model, tmp_path, gains):
    mock_tensorrt.gains = gains
    with pytest.raises(CudaUnavailableError, match="from the CPU's"):
        open_with(mock_tensorrt, host_gpu, model)
    assert not list(tmp_path.rglob("*.engine"))


@pytest.mark.parametrize("network", ["stage3", "close_look", "detector"])
def test_tensorrt_builds_an_engine_from_the_shipped_model(model, network):
    engine = build_engine(pytest.importorskip("tensorrt_rtx"), model, network, 256, "SM89")
    weights = sum(array.size for array in model.weights(network).values())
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
