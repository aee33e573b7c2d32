"""Small grey pictures of a face and of its scene: enough to notice a cut, and far too little to recognise anyone."""

import math

import numpy as np

from ddfa_rt.backends.buffers import frame_record
from ddfa_rt.backends.cpu.crop import brightness, crop
from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, Int64Array
from ddfa_rt.base.geometry import matrix_entries
from ddfa_rt.base.jit import kernel
from ddfa_rt.fitting.patches import square_transforms

SCENE_SIDE = 16
CHANGED_LEVELS = 22
FACE_SIDE, FACE_MM = 24, 170.0
GREY_SHAPE, BLOCKS_SHAPE = (1, FACE_SIDE, FACE_SIDE), (1, FACE_SIDE // 2, FACE_SIDE // 2, 4)


class Thumbnails:
    """Those of one frame: `scene`, the grey levels at a grid of points over it, and `face` for any fit."""

    def __init__(self, image: Image) -> None:
        self._image = image
        # A device frame's grid is fetched. That picture's own grid is then all of its pixels.
        host = image if isinstance(image, np.ndarray) else image.grid(_grid(image.shape[0]), _grid(image.shape[1]))
        self._frames = np.array([frame_record(host)], np.int64)
        self.scene = _levels(self._frames)

    def face(self, fit: Float32Array) -> Float32Array:
        """The edges in a coarse upright crop of the face, as a unit vector."""
        if not isinstance(self._image, np.ndarray):
            return _edges(self._image.crops(face_transform(fit, FACE_MM), FACE_SIDE)[0])
        grey, blocks = np.empty(GREY_SHAPE, np.float32), np.empty(BLOCKS_SHAPE, np.uint8)
        crop(self._frames, face_transform(fit, FACE_MM), FACE_SIDE, 1.0, 4, grey, blocks)
        return _edges(grey)


@kernel
def _grid(size: int) -> Int64Array:
    places = np.empty(SCENE_SIDE, np.int64)
    for i in range(SCENE_SIDE):
        places[i] = size * (2 * i + 1) // (2 * SCENE_SIDE)
    return places


@kernel
def _levels(frames: Int64Array) -> Float32Array:
    frame = frames[0]
    picture, columns = np.empty(SCENE_SIDE * SCENE_SIDE, np.float32), _grid(frame[6] + 1)
    for row, y in enumerate(_grid(frame[7] + 1)):
        for column, x in enumerate(columns):
            picture[row * SCENE_SIDE + column] = brightness(frame[0] + y * frame[1] + x * frame[2], frame[3]) / 4
    return picture


@kernel
def scene_change(before: Float32Array, after: Float32Array) -> float:
    """The share of points that have changed."""
    changed = 0
    for i in range(len(before)):
        changed += abs(before[i] - after[i]) > CHANGED_LEVELS
    return changed / len(before)


@kernel
def face_transform(fit: Float32Array, side_mm: float) -> Float32Array:
    """(1, 4) for the crop kernel: an upright square about the face's pivot."""
    matrix, square = matrix_entries(fit[0], fit[1], fit[2], fit[3]), np.empty((1, 4))
    square[0, 0], square[0, 1], square[0, 3] = fit[4], fit[5], math.atan2(-matrix[1], matrix[4])
    square[0, 2] = side_mm * (fit[0] ** 2 + fit[1] ** 2 + fit[2] ** 2 + fit[3] ** 2)
    return square_transforms(square)


@kernel
def _edges(grey: Float32Array) -> Float32Array:
    edges = np.empty(2 * (FACE_SIDE - 2) ** 2, np.float32)
    i, total = 0, 1e-6
    for row in range(1, FACE_SIDE - 1):
        for column in range(1, FACE_SIDE - 1):
            for edge in (
                grey[0, row, column + 1] - grey[0, row, column - 1],
                grey[0, row + 1, column] - grey[0, row - 1, column],
            ):
                edges[i] = edge / (abs(edge) + np.float32(25))  # A few strong edges must not decide.
                total += edges[i] * edges[i]
                i += 1
    for i in range(len(edges)):
        edges[i] *= np.float32(1 / math.sqrt(total))
    return edges


@kernel
def blend(mean: Float32Array, picture: Float32Array, share: float) -> None:
    """Move a running mean that share of the way to a picture."""
    for i in range(len(mean)):
        mean[i] += (picture[i] - mean[i]) * np.float32(share)


@kernel
def best_half_similarity(first: Float32Array, second: Float32Array) -> float:
    """The correlation of two face pictures over their most alike half, since a hand may cover the other."""
    side = FACE_SIDE - 2
    sums = np.zeros((4, 3))  # Upper, lower, left and right.
    for row in range(side):
        for column in range(2 * side):
            a, b = first[2 * side * row + column], second[2 * side * row + column]
            for half in (2 * row // side, 2 + column // side):
                sums[half, 0] += a * b
                sums[half, 1] += a * a
                sums[half, 2] += b * b
    best = 0.0
    for half in range(4):
        best = max(best, sums[half, 0] / math.sqrt(sums[half, 1] * sums[half, 2] + 1e-6))
    return best
