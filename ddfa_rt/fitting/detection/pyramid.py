"""Our own detector, run over an image pyramid in tiles that can be spread over frames."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ddfa_rt.backends.protocol import Backend, Image, Tile
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.fitting.detection.cells import decode
from ddfa_rt.fitting.options import Box
from ddfa_rt.networks.architecture import DETECTOR_TILE, FaceSizes

MIN_SCORE, MIN_TURNED_SCORE = 0.3, 0.6  # Low, since the cascade checks every candidate.
OUTLINE_SCORE = 0.15  # A fainter candidate than `MIN_SCORE` counts only as the outline of a head in shadow.
TILE_OVERLAP = 32
BORDER = 4  # Pixels beyond the searched area, for faces that its edge cuts.


@lru_cache(maxsize=64)
def tiles(area: Box, smallest_face: float, known: FaceSizes) -> tuple[Tile, ...]:
    """Tiles that cover the area for every size of face from the smallest up."""

    def spans(low: float, high: float, step: float) -> list[tuple[float, int]]:
        length = (high - low) / step + 2 * BORDER
        count = max(math.ceil((length - TILE_OVERLAP) / (DETECTOR_TILE - TILE_OVERLAP)), 1)
        advance = (length - TILE_OVERLAP) / count
        side = advance + TILE_OVERLAP
        return [
            (low + (number * advance + side / 2 - BORDER) * step, 2 * math.ceil(side / 2)) for number in range(count)
        ]

    x0, y0, x1, y1 = area
    found: list[Tile] = []
    step = smallest_face / known.smallest
    while not found or step / 2 * known.largest < 1.1 * min(x1 - x0, y1 - y0):
        # The network knows rolls up to about 45 degrees. Turning the finest level too would double the whole cost.
        turns = range(4 if found else 1)
        for (y, down), (x, across), turn in itertools.product(spans(y0, y1, step), spans(x0, x1, step), turns):
            found.append(Tile(x, y, step, *((down, across) if turn % 2 else (across, down)), turn))
        step *= 2
    return tuple(found)


@lru_cache(maxsize=64)
def _parts(area: Box, smallest_face: float, known: FaceSizes, turns: int | None) -> tuple[Tile, ...]:
    return tuple(tile for tile in tiles(area, smallest_face, known) if turns is None or tile.turns in (0, turns))


class PyramidDetector:
    def __init__(self, backend: Backend, known: FaceSizes) -> None:
        self._backend, self._known = backend, known

    def parts(self, area: Box, smallest_face: float, turns: int | None = None) -> Sequence[Tile]:
        """The whole search; or its upright tiles with those that have one number of turns."""
        return _parts(area, smallest_face, self._known, turns)

    def find_in_middle(self, image: Image, size: float, roll: float) -> FloatArray:
        """The best clear candidate, if any, in a square image whose middle may hold a face of about this size."""
        middle, step = (image.shape[0] - 1) / 2, size / self._known.usual
        side = 2 * math.ceil(image.shape[0] / step / 2)
        candidates = self.find(image, [Tile(middle, middle, step, side, side, round(2 * roll / math.pi) % 4)])
        return candidates[:1][candidates[:1, 4] >= MIN_TURNED_SCORE]

    def find(self, image: Image, parts: Sequence[Tile]) -> FloatArray:
        found = []
        for tile, cells in zip(parts, self._backend.scan(image, parts), strict=True):
            candidates = decode(cells, MIN_TURNED_SCORE if tile.turns else OUTLINE_SCORE, float(self._known.usual))
            if len(candidates):
                angle = tile.turns * math.pi / 2
                from_middle = candidates[:, :2] - (tile.width / 2 - 0.5, tile.height / 2 - 0.5)
                candidates[:, :2] = from_middle @ geometry.planar_turn(angle).T * tile.step + (tile.x, tile.y)
                candidates[:, 2] *= tile.step
                candidates[:, 3] += angle
                found.append(candidates)
        return np.concatenate(found) if found else np.empty((0, 5))
