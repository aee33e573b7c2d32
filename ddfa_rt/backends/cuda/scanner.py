"""The detector on the GPU: every tile is padded to one size, so that a few graphs serve all frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ddfa_rt.backends.buffers import RECORD_SIZE, frame_record
from ddfa_rt.backends.cpu.shrink import shrink
from ddfa_rt.backends.protocol import Image, Tile
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.networks.architecture import DETECTOR_OUTPUTS, DETECTOR_STRIDE, DETECTOR_TILE

if TYPE_CHECKING:
    from ddfa_rt.backends.cuda.backend import CudaBackend

CELLS = DETECTOR_TILE // DETECTOR_STRIDE


class Scanner:
    def __init__(self, backend: "CudaBackend", count: int) -> None:
        self._gpu = gpu = backend.gpu
        with gpu.current():
            self._frames = gpu.mirrored((count, RECORD_SIZE), np.int64)
            self._tiles = gpu.mirrored((count, len(Tile._fields)), float)
            self._blocks = gpu.mirrored((count, DETECTOR_TILE // 2, DETECTOR_TILE // 2, 4), np.uint8)
            self._cells = gpu.mirrored((count, CELLS, CELLS, DETECTOR_OUTPUTS), np.float32)
        frames, tiles, blocks = self._frames.device, self._tiles.device, self._blocks.device
        self._launch = backend.graph(
            [
                backend.bind("shrink", frames, tiles, DETECTOR_TILE, DETECTOR_TILE, blocks),
                backend.bind_network("detector", {"image": blocks}, self._cells.device),
            ]
        )

    def __call__(self, image: Image, tiles: Sequence[Tile]) -> list[Float32Array]:
        count, frames = len(tiles), self._frames.host
        frames[:count], frames[count:], self._tiles.host[:count] = frame_record(image), 0, tiles
        with self._gpu.current():
            if isinstance(image, np.ndarray):  # A tile is far fewer bytes than the part of the frame that it covers.
                shrink(frames, self._tiles.host, DETECTOR_TILE, DETECTOR_TILE, self._blocks.host)
                frames[:] = 0
                self._blocks.upload(count)
            self._frames.upload()
            self._tiles.upload()
            self._launch()
            cells = self._cells.download(count)
        return [
            part[: -(-tile.height // DETECTOR_STRIDE), : -(-tile.width // DETECTOR_STRIDE)].copy()
            for part, tile in zip(cells, tiles, strict=True)
        ]
