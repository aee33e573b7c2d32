"""Array type names for annotations, and the freezing of results."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
UInt8Array = NDArray[np.uint8]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]
Float32Array = NDArray[np.float32]
FloatArray = NDArray[np.floating]

Array = TypeVar("Array", bound=np.ndarray)


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
