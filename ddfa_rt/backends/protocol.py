"""What the cascade asks of a device."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ddfa_rt.arrays import Float32Array, UInt8Array

if TYPE_CHECKING:
    from ddfa_rt.batch import Batch

Step = Callable[[], object]
Runner = Callable[[Sequence[UInt8Array], Float32Array], Float32Array]
"""Takes each face's frame and its (N, 257) parameters; gives (N, 258) fits, valid until the next call."""


class Kernels(Protocol):
    def allocate(self, values: np.ndarray) -> Any:
        """A device array that starts with these values."""

    def bind(self, name: str, *arguments: Any) -> Step:
        """A kernel's launch, with its arguments fixed. The first argument has a row for each face."""


class Backend(Kernels, Protocol):
    device: str
    description: str
    batch_sizes: tuple[int, ...]

    def bind_stage(self, stage: int, inputs: dict[str, Any], changes: Any) -> Step:
        """A network's run from these device arrays into that one."""

    def runner(self, batch: "Batch", steps: Sequence[Step]) -> Runner:
        """Wrap the steps with whatever carries frames and fits to the device and back."""


class CudaUnavailableError(RuntimeError):
    """The GPU cannot be used; the message says why."""
