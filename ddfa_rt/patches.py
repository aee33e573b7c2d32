"""Small turned squares of a frame, and the helper networks that read them. These run on the CPU on any device."""

import math

import numpy as np

from ddfa_rt.architecture import HELPERS
from ddfa_rt.arrays import Float32Array, FloatArray, Int64Array, UInt8Array
from ddfa_rt.backends.cpu.backend import open_session
from ddfa_rt.backends.cpu.crop import crop
from ddfa_rt.batch import frame_record
from ddfa_rt.jit import kernel
from ddfa_rt.model_folder import ModelFolder


@kernel
def sample_squares(frame: Int64Array, squares: FloatArray, size: int) -> tuple[Float32Array, UInt8Array]:
    """Rows of x, y, side and roll, cropped as the cascade's are: (N, size, size) and (N, size / 2, size / 2, 4)."""
    count = len(squares)
    frames, transforms = np.empty((count, len(frame)), np.int64), np.empty((count, 4), np.float32)
    for i in range(count):
        for k in range(len(frame)):
            frames[i, k] = frame[k]
        transforms[i, 0], transforms[i, 1] = (
            squares[i, 2] * math.cos(squares[i, 3]),
            squares[i, 2] * math.sin(squares[i, 3]),
        )
        transforms[i, 2], transforms[i, 3] = squares[i, 0], squares[i, 1]
    greys, blocks = np.empty((count, size, size), np.float32), np.empty((count, size // 2, size // 2, 4), np.uint8)
    crop(frames, transforms, size, 1.0, greys, blocks)
    return greys, blocks


def helper_input(name: str, image: UInt8Array, squares: FloatArray) -> UInt8Array:
    helper = HELPERS[name]
    blocks = sample_squares(np.array(frame_record(image), np.int64), np.ascontiguousarray(squares, float), helper.size)[
        1
    ]
    return blocks.reshape(-1, *helper.input_shape)


class HelperNetwork:
    def __init__(self, model: ModelFolder, name: str) -> None:
        self._name, self._session = name, open_session(model.int8_graph(name), 1)

    def __call__(self, image: UInt8Array, squares: FloatArray) -> Float32Array:
        values: Float32Array = self._session.run(["values"], {"image": helper_input(self._name, image, squares)})[0]
        return values
