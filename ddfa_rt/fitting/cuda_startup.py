"""Open a GPU, and prove that it gives the CPU's answer before anyone relies on it."""

import importlib
from importlib.util import find_spec

import numpy as np

from ddfa_rt.backends.cpu.backend import CpuBackend
from ddfa_rt.backends.cuda.backend import BATCH_SIZES, SET_UP, CudaBackend, Networks
from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.backends.cuda.tensorrt_networks import TensorRtNetworks
from ddfa_rt.backends.protocol import Backend, CudaUnavailableError, Tile
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.base.rasteriser import render, shading
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.layout import CONFIDENCE, COVER, EXPRESSION, IRISES, LANDMARKS
from ddfa_rt.networks.architecture import DETECTOR_TILE

RUNNERS = ("tensorrt", "tensorrt_rtx", "torch")
TOLERANCE = 0.005  # Of the face's size.
PROBE_SIDE = 256
PROBE_TILE = Tile(PROBE_SIDE / 2, PROBE_SIDE / 2, 4, DETECTOR_TILE, DETECTOR_TILE, 0)


def open_cuda(model: ModelFolder, index: int) -> CudaBackend:
    """The first installed runner that works. Raises CudaUnavailableError with the reason for each that does not."""
    try:
        gpu = Gpu(index)
    except Exception as error:  # A missing package, driver or library: each has its own type.
        raise CudaUnavailableError(_first_line(error)) from error
    failures = []
    for runner in RUNNERS:
        if find_spec(runner):
            try:
                with SET_UP, gpu.current():
                    networks = _open_networks(runner, gpu, model)
                return proven(gpu, networks, model)
            except Exception as error:
                failures.append(f"{runner}: {_first_line(error)}")
    raise CudaUnavailableError(" ".join(failures) or f"none of {', '.join(RUNNERS)} is installed.")


def proven(gpu: Gpu, networks: Networks, model: ModelFolder) -> CudaBackend:
    """Find and fit a rendered head. Networks that are new must agree on it with float32 on the CPU."""
    backend = CudaBackend(gpu, networks, model)
    image, start = _probe(model)

    def answers(device: Backend) -> tuple[Float32Array, Float32Array]:
        fit = Cascade(device, model, model.architecture.stages).run([image], start)[0]
        return fit, next(device.scan(image, [PROBE_TILE]))

    fit, cells = answers(backend)
    if not networks.trusted:
        wanted, wanted_cells = answers(CpuBackend(model, 1, exact=True))
        points, wanted_points = model.face_model.landmarks.in_image(np.stack([fit, wanted]))
        size = geometry.box_size(geometry.bounding_box(wanted_points))
        error = np.linalg.norm(points - wanted_points, axis=1).mean() / size
        if not error < TOLERANCE:
            raise CudaUnavailableError(f"its landmarks are {error:.1%} of the face's size from the CPU's.")
        for what, gap in (
            ("expression", (fit - wanted)[EXPRESSION.start : CONFIDENCE + 1]),
            ("cover", (fit - wanted)[COVER]),
            ("close look", (fit - wanted)[LANDMARKS.start : IRISES.stop] / 10),  # In centimetres.
            ("detector", cells - wanted_cells),
        ):
            if not np.abs(gap).max() < 0.15:
                raise CudaUnavailableError(f"its {what} is {np.abs(gap).max():.2f} from the CPU's.")
        networks.trust()
    return backend


def _open_networks(runner: str, gpu: Gpu, model: ModelFolder) -> Networks:
    if runner != "torch":
        return TensorRtNetworks(importlib.import_module(runner), gpu, model, BATCH_SIZES[-1])
    from ddfa_rt.backends.cuda.torch_networks import TorchNetworks

    return TorchNetworks(gpu, model)


def _probe(model: ModelFolder) -> tuple[UInt8Array, Float32Array]:
    """An image of the mean head, turned a little, and the frontal start for it."""
    face_model = model.face_model
    start = face_model.frontal_start(np.array([[PROBE_SIDE / 2, PROBE_SIDE / 2, PROBE_SIDE / 2, 0]]))
    posed = start[0].copy()
    posed[:4] = geometry.multiply(geometry.turn([0.1, 0.4, 0.1]), posed[:4])
    vertices = geometry.project(posed, face_model.mean).astype(np.float32)
    light = np.repeat(255 * shading(vertices, face_model.head_triangles)[:, None], 3, axis=1)
    return render(vertices, face_model.head_triangles, light, (PROBE_SIDE, PROBE_SIDE))[0].astype(np.uint8), start


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
