"""HEIC photos.

FFmpeg decodes their tiles, but `av` does not tell how the tiles are laid out, cropped and turned. That is read here,
from the file's `meta` box (ISO/IEC 23008-12).
"""

import math
import struct
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import av
import numpy as np

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.base.pictures import Picture
from ddfa_rt.io.boxes import boxes

BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1"}
LIMITED_RANGE = 1  # FFmpeg's number for it. Full range is the next.


def is_heif(header: bytes) -> bool:
    """By the file's first 12 bytes, since such photos are often renamed to .jpg."""
    return header[4:8] == b"ftyp" and header[8:12] in BRANDS


class Heif:
    """The primary image of a file, and not its thumbnail, depth map or gain map."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        meta = dict(_contents(dict(_contents(data))[b"meta"][4:]))
        self._primary = int.from_bytes(meta[b"pitm"][4:])
        self._properties = _properties(meta[b"iprp"])
        self._tiles = _tiles(meta[b"iref"]) if b"iref" in meta else {}
        self.size = self._size(self._primary)

    def bgr(self) -> UInt8Array:
        """(H, W, 3), upright."""
        container: Any
        with av.open(BytesIO(self._data), "r", format="mov") as container:
            packets = {packet.stream.id: packet for packet in container.demux() if packet.size}
            return np.ascontiguousarray(self._image(self._primary, packets))

    def _size(self, item: int) -> tuple[int, int]:
        return struct.unpack_from(">4x2I", dict(self._properties[item])[b"ispe"])

    def _image(self, item: int, packets: dict[int, Any]) -> UInt8Array:
        width, height = self._size(item)
        pixels = self._grid(self._tiles[item], width, packets) if item in self._tiles else self._decoded(item, packets)
        pixels = pixels[:height, :width]
        for kind, content in self._properties[item]:
            if kind == b"clap":
                pixels = _cropped(pixels, content)
            elif kind == b"irot":
                pixels = np.rot90(pixels, content[0] & 3)
            elif kind == b"imir":
                pixels = np.flip(pixels, content[0] & 1)
        return pixels

    def _grid(self, items: list[int], width: int, packets: dict[int, Any]) -> UInt8Array:
        tile_width, tile_height = self._size(items[0])
        columns = math.ceil(width / tile_width)
        grid = np.empty((len(items) // columns, tile_height, columns, tile_width, 3), np.uint8)
        for place, item in enumerate(items):
            grid[place // columns, :, place % columns] = self._decoded(item, packets)[:tile_height, :tile_width]
        return grid.reshape(-1, columns * tile_width, 3)

    def _decoded(self, item: int, packets: dict[int, Any]) -> UInt8Array:
        packet = packets[item]
        if packet.is_corrupt:
            raise EOFError
        packet.stream.codec_context.thread_count = 1  # Each tile has a decoder of its own.
        frame = (packet.decode() + packet.stream.decode(None))[0]
        for kind, content in self._properties[self._primary] + self._properties[item]:
            if kind == b"colr" and content.startswith(b"nclx"):  # It overrules what the tile's own bits say.
                frame.color_primaries, frame.color_trc, frame.colorspace, flags = struct.unpack_from(">4x3HB", content)
                frame.color_range = LIMITED_RANGE + (flags >> 7)
        return Picture(frame).bgr()


def _contents(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    file = BytesIO(data)
    return ((kind, file.read(min(length, len(data)))) for kind, length in boxes(file))


def _properties(iprp: bytes) -> dict[int, list[tuple[bytes, bytes]]]:
    """Each item's properties, in the order in which they apply."""
    parts = dict(_contents(iprp))
    known, table = list(_contents(parts[b"ipco"])), BytesIO(parts[b"ipma"])
    version, flags, count = struct.unpack(">B2xBI", table.read(8))
    index, mask = ("H", 0x7FFF) if flags & 1 else ("B", 0x7F)
    properties = {}
    for _ in range(count):
        item, length = _read(table, ">IB" if version else ">HB")
        properties[item] = [known[(entry & mask) - 1] for entry in _read(table, f">{length}{index}") if entry & mask]
    return properties


def _tiles(iref: bytes) -> dict[int, list[int]]:
    """The items that each grid is made of, row by row."""
    number, tiles = "I" if iref[0] else "H", {}
    for kind, content in _contents(iref[4:]):
        if kind == b"dimg":
            reference = BytesIO(content)
            item, count = _read(reference, f">{number}H")
            tiles[item] = list(_read(reference, f">{count}{number}"))
    return tiles


def _read(file: BytesIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _cropped(pixels: UInt8Array, clap: bytes) -> UInt8Array:
    """The box holds four fractions: a width and a height, and how far their centre lies from the picture's."""
    terms = struct.unpack_from(">4IiIiI", clap)
    width, height, right, down = (above / below for above, below in zip(terms[::2], terms[1::2], strict=True))
    top, left = int((pixels.shape[0] - height) / 2 + down), int((pixels.shape[1] - width) / 2 + right)
    return pixels[top : top + round(height), left : left + round(width)]
