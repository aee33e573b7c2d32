"""Each .cu kernel against its numba twin: compiled for the host always, and on a GPU where there is one."""

import inspect
import re
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import WILD, seeded
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ddfa_rt.backends.buffers import Buffers, Guide, frame_record
from ddfa_rt.backends.close_look_pass import CloseLookPass
from ddfa_rt.backends.cpu.kernels import KERNELS, CpuKernels
from ddfa_rt.backends.cuda import sources
from ddfa_rt.backends.cuda.backend import CudaBackend
from ddfa_rt.backends.eye_pass import EyePass
from ddfa_rt.base import geometry
from ddfa_rt.morphable.layout import CHANGE_SIZE, CONFIDENCE, FIT_SIZE
from ddfa_rt.networks.architecture import FORMAT_2, READING_SIZE, READINGS, Architecture, CloseLook
from ddfa_rt.training.shape.bending import bending_of
from ddfa_rt.training.shape.morphable import with_anchors

CLOSE_CROPS = ("eyes", "close face", "close eyes", "close mouth")
cached_bending = cache(bending_of)


@pytest.fixture(params=["host_gpu", "real_gpu"])
def gpu(request):
    return request.getfixturevalue(request.param)


def bare_backend(gpu, model):
    return CudaBackend(gpu, SimpleNamespace(name="no networks"), model)


def to_host(array):
    return array.get() if hasattr(array, "get") else array


def run_twins(gpu, face_model, architecture, image, fits):
    """Every buffer after one stage's kernels, from numba and from CUDA. The last face is not live."""
    changes = np.random.default_rng(1).normal(0, 0.1, (len(fits), CHANGE_SIZE)).astype(np.float32)
    readings = np.random.default_rng(2).normal(0.2, 0.5, (2 * len(fits), 5)).astype(np.float32)
    close_readings = np.random.default_rng(3).normal(0, 1, (len(fits), READING_SIZE)).astype(np.float32)
    close_readings[:, READINGS["cover"]] += np.linspace(-2, 1, len(fits))[:, None]  # From clear to hidden.
    architecture = replace(architecture, eyes=FORMAT_2["eyes"], close_look=CloseLook())
    corrections = np.random.default_rng(4).normal(0, 0.01, (104, 205)).astype(np.float32)
    model = SimpleNamespace(
        architecture=architecture,
        face_model=face_model,
        bending=cached_bending(face_model),
        weights=lambda _: {"corrections": corrections},
    )
    cuda = bare_backend(gpu, model)
    results = []
    for kernels in (CpuKernels(), cuda):
        buffers = Buffers(kernels, Guide(kernels, face_model, architecture), architecture, len(fits))
        eyes = EyePass(kernels, model, buffers)
        look = CloseLookPass(kernels, model, buffers)
        pixels = kernels.allocate(image)
        records = np.tile(frame_record(np.array(image, order="C")), (len(fits), 1))
        records[:, 0] = pixels.ctypes.data if kernels is not cuda else gpu.address(pixels)
        records[-1, 0] = 0
        with gpu.current():
            for buffer, values in (
                (buffers.frames, records),
                (buffers.fits, fits),
                (buffers.changes, changes),
                (eyes.output, readings),
                (look.output, close_readings),
            ):
                buffer[...] = kernels.allocate(values)
            for step in (*buffers.features.values(), *eyes.features.values(), *look.features.values()):
                step()
            for step in (buffers.update, eyes.update):
                step()
            gpu.wait()
            after_eyes = to_host(buffers.fits).copy()
            look.update()
            gpu.wait()
            arrays = {
                name: getattr(buffers, name) for name in ("transforms", "anchors", "greys", "fits")
            } | buffers.inputs
            arrays |= {"eyes": eyes.inputs["image"].reshape(len(fits), -1), "fits after eyes": after_eyes}
            arrays |= {f"close {name}": array for name, array in look.inputs.items()}
            results.append({name: to_host(array) for name, array in arrays.items()})
    return results


def varied_fits(count):
    random = np.random.default_rng(0)
    fits = np.zeros((count, FIT_SIZE), np.float32)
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
    for name in ("transforms", "state", "anchors", "fits after eyes", "fits"):
        np.testing.assert_allclose(cuda[name], numba[name], rtol=1e-4, atol=2e-3, err_msg=name)
    for name in ("greys", "stack", "patches", *CLOSE_CROPS):
        # Rounding may move a tap or a triangle's edge across a pixel.
        assert np.mean(np.abs(cuda[name].astype(float) - numba[name]) > 1) < 5e-4, name
        assert numba[name][:-1].std() > 10
        assert not cuda[name][-1].any()
    np.testing.assert_array_equal(cuda["fits"][-1], fits[-1])


def test_a_fit_that_is_no_longer_finite_loses_confidence(gpu, model, portrait):
    fits = varied_fits(4)
    fits[0, :4], fits[1, 4], fits[2, :4] = np.nan, np.inf, 0
    for buffers in run_twins(gpu, model.face_model, Architecture(), portrait, fits):
        assert buffers["fits"][:3, CONFIDENCE].tolist() == [0, 0, 0]


def shrunk(gpu, model, image, tiles):
    results = []
    for kernels in (CpuKernels(), bare_backend(gpu, model)):
        pixels, blocks = kernels.allocate(image), kernels.allocate(np.zeros((len(tiles), 20, 30, 4), np.uint8))
        record = [gpu.address(pixels) if results else pixels.ctypes.data, *frame_record(image.copy())[1:]]
        frames, places = kernels.allocate(np.array([record] * len(tiles))), kernels.allocate(np.array(tiles, float))
        launch = kernels.bind("shrink", frames, places, 40, 60, blocks)
        with gpu.current():
            launch()
            gpu.wait()
            results.append(to_host(blocks))
    return results


@pytest.mark.parametrize("dimming", [1, 5])
def test_shrink_twins_agree(gpu, model, portrait, dimming):
    tiles = [(150.3, 170.1, 2.3 + turns, 60 - 8 * turns, 36, turns) for turns in range(4)]
    numba, cuda = shrunk(gpu, model, portrait // dimming, tiles)
    np.testing.assert_array_equal(cuda, numba)
    assert numba[0, :18].std() > 30
    assert (numba[:, 18:] == 128).all()


SHAPES = st.sampled_from([(1, 1, 3), (2, 7), (40, 50, 4)])


@seeded(25)
@given(shape=SHAPES, poses=arrays(np.float32, (4, 6), elements=WILD), expression=WILD)
def test_no_geometry_reads_outside_the_frame(gpu, model, shape, poses, expression):
    fits = varied_fits(4)
    fits[:, :6], fits[0, 6:] = poses, expression
    for buffers in run_twins(gpu, model.face_model, Architecture(), np.full(shape, 77, np.uint8), fits):
        assert np.abs(buffers["greys"][:-1]).max() < 1  # Any byte from outside the flat image would show.
        assert all((buffers[name][:-1] == 128).all() for name in CLOSE_CROPS)
        assert not any(buffers[name][-1].any() for name in ("greys", "stack", "patches", *CLOSE_CROPS))


@seeded(25)
@given(shape=SHAPES, place=st.tuples(WILD, WILD, WILD), turns=st.integers(0, 3))
def test_no_tile_reads_outside_the_frame(gpu, model, shape, place, turns):
    for blocks in shrunk(gpu, model, np.full(shape, 177, np.uint8), [(*place, 60, 40, turns)]):
        assert (blocks == 177).all()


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
