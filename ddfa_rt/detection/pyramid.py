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

MIN_SCORE, MIN_TURNED_SCORE = 0.3, 0.6  # Low, since the cascade checks every candidate.
TILE_SIDE, TILE_OVERLAP = 208, 32
BORDER = 4  # Pixels beyond the searched area, for faces that its edge cuts.

Area = tuple[float, float, float, float]


class Tile(NamedTuple):
    x: float  # Its middle, in the image.
    y: float
    step: float  # Image pixels to one of the tile's.
    width: int  # Even, and along the image's axes.
    height: int
    turns: int  # The quarter turns clockwise by which the faces that it stands upright are rolled.


@lru_cache(maxsize=64)
def tiles(area: Area, smallest_face: float) -> tuple[Tile, ...]:
    """Tiles that cover the area for every size of face from the smallest up."""

    def spans(low: float, high: float, step: float) -> list[tuple[float, int]]:
        length = (high - low) / step + 2 * BORDER
        count = max(math.ceil((length - TILE_OVERLAP) / (TILE_SIDE - TILE_OVERLAP)), 1)
        advance = (length - TILE_OVERLAP) / count
        side = advance + TILE_OVERLAP
        return [
            (low + (number * advance + side / 2 - BORDER) * step, 2 * math.ceil(side / 2)) for number in range(count)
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
def _tap_offsets(middle: float, step: float, count: int, last: int, stride: int) -> Int64Array:
    """(count, 2) bytes along one axis of a frame: two taps for each of a tile's pixels."""
    offsets = np.empty((count, 2), np.int64)
    for i in range(count):
        for tap in range(2):
            offsets[i, tap] = min(max(round(middle + (i - count / 2 + 0.25 + tap / 2) * step), 0), last) * stride
    return offsets


@kernel
def shrink(frame: Int64Array, x: float, y: float, step: float, width: int, height: int, turns: int) -> UInt8Array:
    """A grey tile of a frame record, stood upright, as (H / 2, W / 2, 4) blocks. A dim one's contrast is stretched."""
    along_x = _tap_offsets(x, -step if turns in (1, 2) else step, width, frame[6], frame[2])
    along_y = _tap_offsets(y, -step if turns in (2, 3) else step, height, frame[7], frame[1])
    rows, columns = (along_x, along_y) if turns % 2 else (along_y, along_x)
    out, channel_stride = np.empty((len(rows) // 2, len(columns) // 2, 4), np.uint8), frame[3]
    for row in range(len(rows)):
        upper, lower = frame[0] + rows[row, 0], frame[0] + rows[row, 1]
        for column in range(len(columns)):
            left, right = columns[column, 0], columns[column, 1]
            total = brightness(upper + left, channel_stride) + brightness(upper + right, channel_stride)
            total += brightness(lower + left, channel_stride) + brightness(lower + right, channel_stride)
            out[row >> 1, column >> 1, 2 * (row & 1) + (column & 1)] = (total + 8) >> 4
    flat = out.reshape(-1)
    brightest = 0
    for i in range(len(flat)):
        brightest = max(brightest, flat[i])
    if brightest < 128:
        gain = 200 // max(brightest, 25)
        for i in range(len(flat)):
            flat[i] *= gain
    return out


class PyramidDetector:
    def __init__(self, model: ModelFolder, threads: int) -> None:
        self._session = open_session(model.int8_graph("detector"), threads)

    def parts(self, area: Area, smallest_face: float, turns: int | None = None) -> list[int]:
        """The whole search; or its upright tiles with those that have one number of turns."""
        found = tiles(area, smallest_face)
        return [number for number, tile in enumerate(found) if turns is None or tile.turns in (0, turns)]

    def find(self, image: UInt8Array, area: Area, smallest_face: float, part: int) -> FloatArray:
        tile = tiles(area, smallest_face)[part]
        blocks = shrink(np.array(frame_record(image), np.int64), *tile)
        cells = self._session.run(["cells"], {"image": blocks[None]})[0][0]
        candidates = decode(cells, MIN_TURNED_SCORE if tile.turns else MIN_SCORE)
        if len(candidates):
            angle = tile.turns * math.pi / 2
            from_middle = candidates[:, :2] - blocks.shape[1::-1] + 0.5
            candidates[:, :2] = from_middle @ geometry.planar_turn(angle).T * tile.step + (tile.x, tile.y)
            candidates[:, 2] *= tile.step
            candidates[:, 3] += angle
        return candidates
