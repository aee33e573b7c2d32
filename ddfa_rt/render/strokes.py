"""Lines, dots and patches on a contiguous BGR image. In numba, so that overlays need no OpenCV, and so no libGL."""

import numpy as np

from ddfa_rt.base.arrays import BoolArray, Float32Array, Int32Array, UInt8Array
from ddfa_rt.base.jit import inlined, kernel

Colour = tuple[int, int, int]
FAR_OFF = 1e6


@inlined
def _blend(pixels: UInt8Array, at: int, colour: Colour, share: int) -> None:
    """`pixels` is the image made flat, and `share` is out of 256."""
    for channel in range(3):
        index = np.uint64(at + channel)
        pixels[index] += (colour[channel] - np.int64(pixels[index])) * share >> 8


@inlined
def _line(
    pixels: UInt8Array,
    rows: int,
    columns: int,
    x0: float,
    y0: float,
    x1: float,
    y1: float,
    colour: Colour,
    opacity: float,
    width: int,
) -> None:
    """Antialiased, and without its last pixel, so that joined lines do not darken their joints."""
    if not abs(x0) + abs(y0) + abs(x1) + abs(y1) < FAR_OFF:
        return
    length, breadth, along_stride, across_stride = columns, rows, 3, 3 * columns
    if abs(y1 - y0) > abs(x1 - x0):
        x0, y0, x1, y1 = y0, x0, y1, x1
        length, breadth, along_stride, across_stride = rows, columns, 3 * columns, 3
    if x0 > x1:
        x0, y0, x1, y1 = x1, y1, x0, y0
    start, slope, full = max(int(np.ceil(x0)), 0), (y1 - y0) / max(x1 - x0, 1e-6), int(256 * opacity)
    edge, rise = int(65536 * (y0 + slope * (start - x0) - (width - 1) / 2)), int(65536 * slope)  # Fixed point.
    for along in range(start, min(int(np.ceil(x1)), length)):
        first, spill = edge >> 16, (edge & 65535) * full >> 16
        if 0 <= first < breadth - width:
            at = along * along_stride + first * across_stride
            _blend(pixels, at, colour, full - spill)
            for step in range(1, width):
                _blend(pixels, at + step * across_stride, colour, full)
            _blend(pixels, at + width * across_stride, colour, spill)
        edge += rise


@kernel
def line(image: UInt8Array, x0: float, y0: float, x1: float, y1: float, colour: Colour, width: int) -> None:
    _line(image.reshape(-1), image.shape[0], image.shape[1], x0, y0, x1, y1, colour, 1.0, width)


@kernel
def wireframe(image: UInt8Array, vertices: Float32Array, edges: Int32Array, colour: Colour, opacity: float) -> None:
    """Each edge is two vertices, then the third of a triangle on it; it is drawn if that triangle faces the camera."""
    pixels = image.reshape(-1)
    for i in range(len(edges)):
        a, b, c = edges[i, 0], edges[i, 1], edges[i, 2]
        x0, y0, x1, y1 = vertices[a, 0], vertices[a, 1], vertices[b, 0], vertices[b, 1]
        if (y1 - y0) * (vertices[c, 0] - x0) > (x1 - x0) * (vertices[c, 1] - y0):
            # Short edges are fainter, or the eyes and lips would be solid.
            faded = opacity * min(0.1 + (abs(x1 - x0) + abs(y1 - y0)) / 9, 1)
            _line(pixels, image.shape[0], image.shape[1], x0, y0, x1, y1, colour, faded, 1)


@kernel
def cover(image: UInt8Array, left: int, top: int, colours: Float32Array, where: BoolArray, opacity: float) -> None:
    """Lay (H, W, 3) colours, which must fit, over the image."""
    pixels, share = image.reshape(-1), int(256 * opacity)
    for row in range(where.shape[0]):
        for column in range(where.shape[1]):
            if where[row, column]:
                colour = int(colours[row, column, 0]), int(colours[row, column, 1]), int(colours[row, column, 2])
                _blend(pixels, 3 * ((top + row) * image.shape[1] + left + column), colour, share)


@kernel
def dots(image: UInt8Array, points: Float32Array, radius: float, colour: Colour) -> None:
    pixels = image.reshape(-1)
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        if abs(x) + abs(y) < FAR_OFF:
            for row in range(max(int(y - radius), 0), min(int(y + radius) + 2, image.shape[0])):
                for column in range(max(int(x - radius), 0), min(int(x + radius) + 2, image.shape[1])):
                    cover = min(max(radius + 0.5 - np.hypot(column - x, row - y), 0), 1)
                    _blend(pixels, 3 * (row * image.shape[1] + column), colour, int(256 * cover))
