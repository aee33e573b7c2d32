"""Each .cu kernel against its numba twin: compiled for the host always, and on a GPU where there is one."""

import inspect
import re

import numpy as np
import pytest

from ddfa_rt import geometry
from ddfa_rt.architecture import Architecture
from ddfa_rt.backends.cpu.kernels import KERNELS, CpuKernels
from ddfa_rt.backends.cuda import sources
from ddfa_rt.backends.cuda.backend import CudaBackend
from ddfa_rt.batch import Batch, Guide, frame_record
from ddfa_rt.training.morphable import with_anchors


@pytest.fixture(params=["host_gpu", "real_gpu"])
def gpu(request):
    return request.getfixturevalue(request.param)


def to_host(array):
    return array.get() if hasattr(array, "get") else array


def run_twins(gpu, face_model, architecture, image, fits):
    """Every buffer after one stage's kernels, from numba and from CUDA. The last face is not live."""
    changes = np.random.default_rng(1).normal(0, 0.1, fits.shape).astype(np.float32)
    cuda = CudaBackend(gpu, stages=type("NoStages", (), {"name": ""}))
    results = []
    for kernels in (CpuKernels(), cuda):
        batch = Batch(kernels, Guide(kernels, face_model, architecture), architecture, len(fits))
        pixels = kernels.allocate(image)
        records = np.tile(frame_record(np.array(image, order="C")), (len(fits), 1))
        records[:, 0] = pixels.ctypes.data if kernels is not cuda else gpu.address(pixels)
        records[-1, 0] = 0
        with gpu.current():
            for buffer, values in ((batch.frames, records), (batch.fits, fits), (batch.changes, changes)):
                buffer[...] = kernels.allocate(values)
            for step in (*batch.features.values(), batch.update):
                step()
            gpu.wait()
            buffers = {name: getattr(batch, name) for name in ("transforms", "anchors", "greys", "fits")} | batch.inputs
            results.append({name: to_host(array) for name, array in buffers.items()})
    return results


def varied_fits(count):
    random = np.random.default_rng(0)
    fits = np.zeros((count, 258), np.float32)
    fits[:, :4] = geometry.turn(random.normal(0, [0.4, 0.9, 1.5], (count, 3))) * random.choice([-1, 1], (count, 1))
    fits[:, :4] *= np.sqrt(np.geomspace(0.2, 4, count))[:, None]
    fits[:, 4:6] = random.uniform(20, 300, (count, 2))
    fits[:, 6:205], fits[:, 205:257] = random.normal(0, 1, (count, 199)), random.uniform(-1, 1, (count, 52)).clip(0)
    return fits


@pytest.mark.parametrize(
    ("architecture", "channels"),
    [(Architecture(), [0, 1, 2]), (Architecture(), 1), (Architecture.paper(), [2, 1, 0, 0])],
)
def test_twins_agree(gpu, model, portrait, architecture, channels):
    face_model = with_anchors(model.face_model, architecture.anchors)
    fits = varied_fits(9)
    numba, cuda = run_twins(gpu, face_model, architecture, portrait[..., channels], fits)
    for name in ("transforms", "state", "anchors", "fits"):
        np.testing.assert_allclose(cuda[name], numba[name], rtol=1e-4, atol=2e-3, err_msg=name)
    for name in ("greys", "stack", "patches"):
        # Rounding may move a tap or a triangle's edge across a pixel.
        assert np.mean(np.abs(cuda[name].astype(float) - numba[name]) > 1) < 5e-4, name
        assert numba[name][:-1].std() > 10
        assert not cuda[name][-1].any()
    np.testing.assert_array_equal(cuda["fits"][-1], fits[-1])


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 7), (40, 50, 3)])
def test_wild_geometry_stays_in_bounds_and_loses_confidence(gpu, model, shape):
    fits = varied_fits(8)
    fits[0, :4], fits[1, 4], fits[2, :4], fits[3, 4:6], fits[4, :4], fits[5, 6:] = np.nan, np.inf, 1e15, -1e20, 0, 1e25
    for buffers in run_twins(gpu, model.face_model, Architecture(), np.full(shape, 77, np.uint8), fits):
        assert np.abs(buffers["greys"][:-1]).max() < 1  # Any byte from outside the flat image would show.
        assert buffers["fits"][[0, 1, 4], -1].tolist() == [0, 0, 0]


@pytest.mark.parametrize("name", KERNELS)
def test_twins_have_one_signature(name):
    declared = re.search(rf"void {name}\((.*?)\)", sources.source(name), re.DOTALL)[1]
    assert [part.split()[-1] for part in declared.split(",")] == list(
        inspect.signature(KERNELS[name].py_func).parameters
    )


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize("name", KERNELS)
def test_nvrtc_compiles(name, target):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    _, program = nvrtc.nvrtcCreateProgram(sources.source(name).encode(), b"kernel.cu", 0, [], [])
    options = [option.encode() for option in (*sources.OPTIONS, f"--gpu-architecture={target}")]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (int(status), log.strip(b"\0 ")) == (0, b"")
    binary = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, binary)
    assert f".text.{name}".encode() in binary
