"""Array type names for annotations, and the freezing of results."""

from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
UInt8Array = NDArray[np.uint8]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]
Float32Array = NDArray[np.float32]
FloatArray = NDArray[np.floating]


class ArraySource(Protocol):
    """A torch tensor, or anything else that NumPy converts."""

    def __array__(self) -> np.ndarray: ...


class DeviceArray(Protocol):
    """An array on a GPU, such as CuPy's."""

    def __dlpack_device__(self) -> Any: ...


class PillowImage(Protocol):
    """A `PIL.Image.Image`."""

    def getbands(self) -> tuple[str, ...]: ...


class AvFrame(Protocol):
    """An `av.VideoFrame`."""

    def to_ndarray(self) -> Any: ...


ImageLike = np.ndarray | PillowImage | AvFrame | ArraySource | DeviceArray
"""An image as callers have them. Protocols name the types, so that none of those libraries need be imported."""

Array = TypeVar("Array", bound=np.ndarray)


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
