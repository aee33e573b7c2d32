"""Lines and dots on a BGR image. In numba, so that overlays need no OpenCV, and so no libGL."""

import numpy as np

from ddfa_rt.arrays import Float32Array, Int32Array, UInt8Array
from ddfa_rt.jit import kernel

Colour = tuple[int, int, int]
FAR_OFF = 1e6


@kernel
def _blend(image: UInt8Array, x: int, y: int, colour: Colour, opacity: float) -> None:
    if 0 <= x < image.shape[1] and 0 <= y < image.shape[0]:
        row, column, share = np.uint32(y), np.uint32(x), np.int32(opacity * 256)
        for channel in range(3):
            old = np.int32(image[row, column, channel])
            image[row, column, channel] = old + ((np.int32(colour[channel]) - old) * share >> 8)


@kernel
def line(
    image: UInt8Array, x0: float, y0: float, x1: float, y1: float, colour: Colour, opacity: float, width: int
) -> None:
    """Antialiased, and without its last pixel, so that joined lines do not darken their joints."""
    if not abs(x0) + abs(y0) + abs(x1) + abs(y1) < FAR_OFF:
        return
    steep = abs(y1 - y0) > abs(x1 - x0)
    if steep:
        x0, y0, x1, y1 = y0, x0, y1, x1
    if x0 > x1:
        x0, y0, x1, y1 = x1, y1, x0, y0
    slope = (y1 - y0) / max(x1 - x0, 1e-6)
    for along in range(max(int(np.ceil(x0)), 0), min(int(np.ceil(x1)), image.shape[0 if steep else 1])):
        edge = y0 + slope * (along - x0) - (width - 1) / 2
        first = int(np.floor(edge))
        for step in range(width + 1):
            cover = 1 - (edge - first) if step == 0 else edge - first if step == width else 1.0
            _blend(image, first + step if steep else along, along if steep else first + step, colour, opacity * cover)


@kernel
def wireframe(image: UInt8Array, vertices: Float32Array, edges: Int32Array, colour: Colour, opacity: float) -> None:
    """Each edge is two vertices, then the third of a triangle on it; it is drawn if that triangle faces the camera."""
    for i in range(len(edges)):
        a, b, c = edges[i, 0], edges[i, 1], edges[i, 2]
        x0, y0, x1, y1 = vertices[a, 0], vertices[a, 1], vertices[b, 0], vertices[b, 1]
        if (y1 - y0) * (vertices[c, 0] - x0) > (x1 - x0) * (vertices[c, 1] - y0):
            # Short edges are fainter, or the eyes and lips would be solid.
            line(image, x0, y0, x1, y1, colour, opacity * min(0.1 + (abs(x1 - x0) + abs(y1 - y0)) / 9, 1), 1)


@kernel
def dots(image: UInt8Array, points: Float32Array, radius: float, colour: Colour) -> None:
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        if abs(x) + abs(y) < FAR_OFF:
            for row in range(max(int(y - radius), 0), min(int(y + radius) + 2, image.shape[0])):
                for column in range(max(int(x - radius), 0), min(int(x + radius) + 2, image.shape[1])):
                    _blend(image, column, row, colour, min(max(radius + 0.5 - np.hypot(column - x, row - y), 0), 1))
