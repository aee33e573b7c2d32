"""Our own detector, run over an image pyramid in tiles that can be spread over frames."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ddfa_rt import geometry
from ddfa_rt.architecture import DETECTOR_LARGEST_FACE, DETECTOR_SMALLEST_FACE
from ddfa_rt.arrays import FloatArray, Int64Array, UInt8Array
from ddfa_rt.backends.cpu.backend import open_session
from ddfa_rt.backends.cpu.crop import brightness
from ddfa_rt.batch import frame_record
from ddfa_rt.detection.cells import decode
from ddfa_rt.jit import kernel
from ddfa_rt.model_folder import ModelFolder

MIN_SCORE, MIN_TURNED_SCORE = 0.35, 0.6  # Low, since the cascade checks every candidate.
TILE_SIDE, TILE_OVERLAP = 208, 32
BORDER = 4  # Pixels beyond the searched area, for faces that its edge cuts.

Area = tuple[float, float, float, float]


class Tile(NamedTuple):
    x: float  # The image's pixel at the tile's (0, 0).
    y: float
    step: float  # Image pixels to one of the tile's.
    width: int
    height: int
    turns: int  # Quarter turns anticlockwise, which stand up a face that is rolled as far clockwise.


@lru_cache(maxsize=64)
def tiles(area: Area, smallest_face: float) -> tuple[Tile, ...]:
    """Tiles that cover the area for every size of face from the smallest up."""

    def spans(low: float, high: float, step: float) -> list[tuple[float, int]]:
        length = (high - low) / step + 2 * BORDER
        count = max(math.ceil((length - TILE_OVERLAP) / (TILE_SIDE - TILE_OVERLAP)), 1)
        advance = (length - TILE_OVERLAP) / count
        return [
            (low + (number * advance - BORDER) * step, math.ceil(advance + TILE_OVERLAP)) for number in range(count)
        ]

    x0, y0, x1, y1 = area
    found: list[Tile] = []
    step = smallest_face / DETECTOR_SMALLEST_FACE
    while not found or step / 2 * DETECTOR_LARGEST_FACE < 1.1 * min(x1 - x0, y1 - y0):
        # The network knows rolls up to about 45 degrees. Turning the finest level too would double the whole cost.
        turns = range(4 if found else 1)
        places = list(itertools.product(spans(y0, y1, step), spans(x0, x1, step), turns))
        found += [Tile(x, y, step, width, height, turn) for (y, height), (x, width), turn in places]
        step *= 2
    return tuple(found)


@kernel
def shrink(frame: Int64Array, x: float, y: float, step: float, out: UInt8Array) -> None:
    """Sample a grey (H, W) tile from a frame record, 2 x 2 taps a pixel, and stretch a dim one's contrast."""
    address, row_stride, column_stride, channel_stride = frame[0], frame[1], frame[2], frame[3]
    height, width = out.shape
    columns = np.empty((width, 2), np.int64)
    for column in range(width):
        for tap in range(2):
            columns[column, tap] = (
                min(max(round(x + (column + tap / 2 - 0.25) * step), frame[4]), frame[6]) * column_stride
            )
    for row in range(height):
        upper = address + min(max(round(y + (row - 0.25) * step), frame[5]), frame[7]) * row_stride
        lower = address + min(max(round(y + (row + 0.25) * step), frame[5]), frame[7]) * row_stride
        for column in range(width):
            left, right = columns[column, 0], columns[column, 1]
            total = brightness(upper + left, channel_stride) + brightness(upper + right, channel_stride)
            total += brightness(lower + left, channel_stride) + brightness(lower + right, channel_stride)
            out[row, column] = (total + 8) >> 4
    flat = out.reshape(-1)
    brightest = 0
    for i in range(len(flat)):
        brightest = max(brightest, flat[i])
    if brightest < 128:
        gain = 200 // max(brightest, 25)
        for i in range(len(flat)):
            flat[i] *= gain


class PyramidDetector:
    def __init__(self, model: ModelFolder, threads: int) -> None:
        self._session = open_session(model.int8_graph("detector"), threads)

    def parts(self, area: Area, smallest_face: float) -> int:
        return len(tiles(area, smallest_face))

    def find(self, image: UInt8Array, area: Area, smallest_face: float, part: int) -> FloatArray:
        tile = tiles(area, smallest_face)[part]
        grey = np.empty((tile.height, tile.width), np.uint8)
        shrink(np.array(frame_record(image), np.int64), tile.x, tile.y, tile.step, grey)
        turned = np.ascontiguousarray(np.rot90(grey, tile.turns)) if tile.turns else grey
        cells = self._session.run(["cells"], {"image": turned[None, ..., None]})[0][0]
        candidates = decode(cells, MIN_TURNED_SCORE if tile.turns else MIN_SCORE)
        if len(candidates):
            angle = tile.turns * math.pi / 2
            from_middle = (candidates[:, :2] - (np.array(turned.shape[::-1]) - 1) / 2) @ geometry.planar_turn(angle).T
            candidates[:, :2] = (from_middle + (np.array(grey.shape[::-1]) - 1) / 2) * tile.step + (tile.x, tile.y)
            candidates[:, 2] *= tile.step
            candidates[:, 3] += angle
        return candidates
