"""The numba kernels behind the interface that the cascade builds on."""

from functools import partial
from typing import Any

import numpy as np

from ddfa_rt.backends.cpu.crop import crop
from ddfa_rt.backends.cpu.paf import paf
from ddfa_rt.backends.cpu.parameters import project, update
from ddfa_rt.backends.cpu.pncc import pncc
from ddfa_rt.backends.protocol import Step

KERNELS: dict[str, Any] = {"project": project, "crop": crop, "pncc": pncc, "paf": paf, "update": update}


class CpuKernels:
    def allocate(self, values: np.ndarray) -> np.ndarray:
        return np.array(values, order="C")

    def bind(self, name: str, *arguments: Any) -> Step:
        return partial(KERNELS[name], *arguments)
