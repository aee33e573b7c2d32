"""Turn the `device` option into a backend."""

import logging
import re

from ddfa_rt.backends.cpu.backend import CpuBackend
from ddfa_rt.backends.protocol import Backend, CudaUnavailableError
from ddfa_rt.fitting.cuda_startup import open_cuda
from ddfa_rt.model_folder import ModelFolder

log = logging.getLogger("ddfa_rt")


def check_device(device: str) -> None:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise ValueError(f"device is {device!r}; expected 'auto', 'cpu', 'cuda' or 'cuda:N'.")


def open_backend(device: str, model: ModelFolder, threads: int) -> tuple[Backend, str]:
    """The backend, and why it is that one."""
    check_device(device)
    if device == "cpu":
        return CpuBackend(model, threads), "it was asked for"
    try:
        backend = open_cuda(model, int(device.partition(":")[2] or 0))
    except CudaUnavailableError as error:
        if device != "auto":
            raise CudaUnavailableError(f"device={device!r} cannot be used: {error}") from error.__cause__
        log.info("Using the CPU: %s", error)
        return CpuBackend(model, threads), f"CUDA cannot be used: {error}"
    return backend, "a CUDA GPU is usable" if device == "auto" else "it was asked for"
