"""What the cascade and the detector ask of a device."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ddfa_rt.base.arrays import Float32Array, Int64Array, UInt8Array

if TYPE_CHECKING:
    from ddfa_rt.backends.buffers import Buffers


class DeviceImage(Protocol):
    """A frame that lies on a GPU. Its methods give host arrays."""

    shape: tuple[int, ...]
    record: tuple[int, ...]

    def whole(self) -> UInt8Array: ...

    def grid(self, rows: Int64Array, columns: Int64Array) -> UInt8Array: ...

    def crops(self, transforms: Float32Array, size: int) -> tuple[Float32Array, UInt8Array]: ...


class Tile(NamedTuple):
    """A piece of the detector's pyramid."""

    x: float  # Its middle, in the image.
    y: float
    step: float  # Image pixels to one of the tile's.
    width: int  # Even, and of the tile as it is stood upright.
    height: int
    turns: int  # The quarter turns clockwise by which the faces that it stands upright are rolled.


Image = UInt8Array | DeviceImage
Step = Callable[[], object]
Runner = Callable[[Sequence[Image], Float32Array], Float32Array]
"""Takes each face's frame and the (N, 257) starts; gives the fits, valid until the next call."""


class Kernels(Protocol):
    def allocate(self, values: np.ndarray) -> Any:
        """A device array that starts with these values."""

    def bind(self, name: str, *arguments: Any) -> Step:
        """A kernel's launch, with its arguments fixed. The first argument has a row for each face."""


class Pass(Protocol):
    """A network's look at the faces after the stages. It owns its buffers and kernels, and writes into the fits."""

    features: dict[str, Step]  # The kernels that fill `inputs`, in order.
    inputs: dict[str, Any]
    output: Any
    update: Step  # The kernel that takes `output` into the fits.


class Backend(Kernels, Protocol):
    device: str
    description: str
    batch_sizes: tuple[int, ...]

    def take(self, source: Any) -> Image:
        """A caller's image, where it lies if this device can read it there."""

    def bind_network(self, network: str, inputs: dict[str, Any], output: Any) -> Step:
        """A network's run from these device arrays into that one."""

    def runner(self, buffers: "Buffers", steps: Sequence[Step]) -> Runner:
        """Wrap the steps with whatever carries frames and fits to the device and back."""

    def scan(self, image: Image, tiles: Sequence[Tile]) -> Iterator[Float32Array]:
        """The detector's (rows, columns, outputs) cells for each tile."""

    def meshes(self, parameters: Float32Array, targets: Float32Array | None) -> Any:
        """(N, V, 3) pixels for (N, 257), bent through any targets, in a new array of this device."""


class CudaUnavailableError(RuntimeError):
    """The GPU cannot be used; the message says why."""
