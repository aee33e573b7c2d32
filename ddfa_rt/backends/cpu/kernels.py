"""The numba kernels behind the interface that the cascade builds on."""

from functools import partial
from typing import Any

import numpy as np

from ddfa_rt.backends.cpu.aim import aim
from ddfa_rt.backends.cpu.close_look import update_close_look
from ddfa_rt.backends.cpu.crop import crop
from ddfa_rt.backends.cpu.eyes import update_eyes
from ddfa_rt.backends.cpu.paf import paf
from ddfa_rt.backends.cpu.parameters import project, update
from ddfa_rt.backends.cpu.pncc import pncc
from ddfa_rt.backends.cpu.shrink import shrink
from ddfa_rt.backends.protocol import Step
from ddfa_rt.morphable.bending import bend
from ddfa_rt.morphable.points import place

KERNELS: dict[str, Any] = {
    kernel.__name__: kernel
    for kernel in (project, crop, pncc, paf, update, aim, update_eyes, shrink, place, bend, update_close_look)
}


class CpuKernels:
    def allocate(self, values: np.ndarray) -> np.ndarray:
        return np.array(values, order="C")

    def bind(self, name: str, *arguments: Any) -> Step:
        return partial(KERNELS[name], *arguments)
