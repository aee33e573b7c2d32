"""Small turned squares of a frame, and the helper networks that read them. Those run on the CPU on any device."""

import math

import numpy as np

from ddfa_rt.backends.buffers import frame_record
from ddfa_rt.backends.cpu.backend import open_network
from ddfa_rt.backends.cpu.crop import crop
from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray, UInt8Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.networks.architecture import Helper


@kernel
def square_transforms(squares: FloatArray) -> Float32Array:
    """The crop kernel's transforms for rows of x, y, side and roll."""
    transforms = np.empty((len(squares), 4), np.float32)
    for i in range(len(squares)):
        x, y, side, roll = squares[i, 0], squares[i, 1], squares[i, 2], squares[i, 3]
        transforms[i, 0], transforms[i, 1] = side * math.cos(roll), side * math.sin(roll)
        transforms[i, 2], transforms[i, 3] = x, y
    return transforms


def crops(image: Image, transforms: Float32Array, size: int) -> tuple[Float32Array, UInt8Array]:
    """Squares cropped as the cascade's are: (N, size, size), and (N, size / 2, size / 2, 4)."""
    if not isinstance(image, np.ndarray):
        return image.crops(transforms, size)
    count = len(transforms)
    greys, blocks = np.empty((count, size, size), np.float32), np.empty((count, size // 2, size // 2, 4), np.uint8)
    crop(np.array([frame_record(image)] * count, np.int64), transforms, size, 1.0, 4, greys, blocks)
    return greys, blocks


def helper_input(helper: Helper, image: Image, squares: FloatArray) -> UInt8Array:
    _, blocks = crops(image, square_transforms(np.ascontiguousarray(squares, float)), helper.size)
    return blocks.reshape(-1, *helper.input_shape)


class HelperNetwork:
    def __init__(self, model: ModelFolder, name: str) -> None:
        self._helper, self._session = model.architecture.helpers[name], open_network(model, name)

    def __call__(self, image: Image, squares: FloatArray) -> Float32Array:
        values: Float32Array = self._session.run(["values"], {"image": helper_input(self._helper, image, squares)})[0]
        return values
