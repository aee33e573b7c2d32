"""Paint a texture on a face. Only the parts of the texture and of the image that hold paint are worked on."""

import math

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, ImageLike, Int32Array, UInt8Array
from ddfa_rt.base.jit import inlined, kernel
from ddfa_rt.base.rasteriser import COORDINATE_LIMIT, FAR, rasterise
from ddfa_rt.face import Face
from ddfa_rt.images import as_bytes
from ddfa_rt.morphable.cover import vertex_cover

TILE = 16  # Texels.
CELL = 4  # Pixels.
SAMPLES = 2  # Along each side of a pixel.
TEXTURE_MM = 250  # About how much skin a texture's side spans.
FADE = 0.3, 0.6  # Between these chances of a cover, the paint fades out.


class Paint:
    """A texture, and where it is not transparent."""

    def __init__(self, texture: ImageLike) -> None:
        if hasattr(texture, "getbands"):  # Pillow's, whose alpha `as_bytes` would drop.
            texture = np.asarray(texture.convert("RGBA"))[..., [2, 1, 0, 3]]  # type: ignore[union-attr]
        texels = as_bytes(texture)
        if texels.shape[2:] != (4,):
            raise ValueError(
                f"texture has shape {texels.shape}; expected height x width x 4, as BGRA. "
                "Keep a file's alpha with PIL.Image.open(path) or cv2.imread(path, cv2.IMREAD_UNCHANGED)."
            )
        self._levels = {1: np.require(texels, requirements=("C", "W"))}
        self._tiles = _painted_tiles(self._levels[1].view(np.uint32)[..., 0])

    def apply(self, image: UInt8Array, face: Face) -> None:
        whole = self._levels[1]
        height, width = whole.shape[:2]
        texels_per_pixel = min(height, width) / TEXTURE_MM / max(float(geometry.pixels_per_mm(face.parameters)), 1e-3)
        step = 1 << int(math.log2(max(texels_per_pixel, 1)))
        if step not in self._levels:
            self._levels[step] = _shrunk(whole, self._tiles, step)
        places = np.empty((len(face.uv), 3), np.float32)
        places[:, 0], places[:, 1] = face.uv[:, 0] * width, face.uv[:, 1] * height
        places[:, 2] = (FADE[1] - vertex_cover(face.face_model, face._cover)) / (FADE[1] - FADE[0])
        painted = _painted_triangles(places, face.triangles, self._tiles, step)
        _paint(image, face.vertices, face.triangles, painted, places, self._levels[step], step)


@kernel
def _painted_tiles(texels: np.ndarray) -> BoolArray:
    """`texels` is (H, W) little-endian words, so alpha is the top byte."""
    height, width = texels.shape
    tiles, columns = np.zeros((-(-height // TILE), -(-width // TILE)), np.bool_), np.empty(width, np.uint32)
    for band in range(len(tiles)):
        columns[:] = 0
        for row in range(band * TILE, min(band * TILE + TILE, height)):
            for column in range(width):
                columns[column] |= texels[row, column]
        for column in range(width):
            tiles[band, column // TILE] |= columns[column] >> 24 > 0
    return tiles


@kernel
def _shrunk(texture: UInt8Array, tiles: BoolArray, step: int) -> UInt8Array:
    """The mean of each square of `step` texels. Transparent ones lend no colour."""
    height, width = texture.shape[:2]
    small = np.zeros((-(-height // step), -(-width // step), 4), np.uint8)
    for y in range(small.shape[0]):
        for x in range(small.shape[1]):
            if step > TILE or tiles[y * step // TILE, x * step // TILE]:
                blue = green = red = alpha = count = np.int64(0)
                for row in range(y * step, min(y * step + step, height)):
                    for column in range(x * step, min(x * step + step, width)):
                        a = np.int64(texture[row, column, 3])
                        blue += a * texture[row, column, 0]
                        green += a * texture[row, column, 1]
                        red += a * texture[row, column, 2]
                        alpha, count = alpha + a, count + 1
                if alpha:
                    small[y, x, 0], small[y, x, 1], small[y, x, 2] = blue // alpha, green // alpha, red // alpha
                    small[y, x, 3] = alpha // count
    return small


@inlined
def _span(points: Float32Array, triangles: Int32Array, t: int, axis: int) -> tuple[float, float]:
    a, b, c = points[triangles[t, 0], axis], points[triangles[t, 1], axis], points[triangles[t, 2], axis]
    return min(a, b, c), max(a, b, c)


@inlined
def _any_within(grid: BoolArray, left: float, right: float, top: float, bottom: float) -> bool:
    found = False
    for row in range(max(int(top), 0), min(int(bottom + 1), grid.shape[0])):
        for column in range(max(int(left), 0), min(int(right + 1), grid.shape[1])):
            found |= grid[row, column]
    return found


@kernel
def _painted_triangles(places: Float32Array, triangles: Int32Array, tiles: BoolArray, reach: int) -> BoolArray:
    painted = np.empty(len(triangles), np.bool_)
    for t in range(len(triangles)):
        (u0, u1), (v0, v1) = _span(places, triangles, t, 0), _span(places, triangles, t, 1)
        painted[t] = _any_within(
            tiles, (u0 - reach) / TILE, (u1 + reach) / TILE, (v0 - reach) / TILE, (v1 + reach) / TILE
        )
    return painted


@kernel
def _paint(
    image: UInt8Array,  # (H, W, 3), updated
    vertices: Float32Array,  # (V, 3) pixels
    triangles: Int32Array,
    painted: BoolArray,  # (T,) the others can only hide these
    places: Float32Array,  # (V, 3): column and row in the whole texture, and the paint's strength before clipping
    texture: UInt8Array,  # shrunk by `step`
    step: int,
) -> None:
    height, width = image.shape[:2]
    cells = np.zeros((-(-height // CELL), -(-width // CELL)), np.bool_)
    left, top, right, bottom = cells.shape[1], cells.shape[0], 0, 0
    in_cells = np.empty((len(vertices), 2), np.float32)
    for i in range(len(vertices)):
        if not abs(vertices[i, 0]) + abs(vertices[i, 1]) < COORDINATE_LIMIT:
            return
        in_cells[i, 0], in_cells[i, 1] = (vertices[i, 0] + 0.5) / CELL, (vertices[i, 1] + 0.5) / CELL
    for t in range(len(triangles)):
        if painted[t]:
            (x0, x1), (y0, y1) = _span(in_cells, triangles, t, 0), _span(in_cells, triangles, t, 1)
            for row in range(max(int(y0), 0), min(int(y1 + 1), cells.shape[0])):
                for column in range(max(int(x0), 0), min(int(x1 + 1), cells.shape[1])):
                    cells[row, column] = True
                    left, top, right, bottom = min(left, column), min(top, row), max(right, column), max(bottom, row)
    if left > right or top > bottom:
        return

    needed, count = np.empty((len(triangles), 3), np.int32), 0
    for t in range(len(triangles)):
        (x0, x1), (y0, y1) = _span(in_cells, triangles, t, 0), _span(in_cells, triangles, t, 1)
        if painted[t] or (y1 >= top and y0 < bottom + 1 and _any_within(cells, x0, x1, y0, y1)):
            for corner in range(3):
                needed[count, corner] = triangles[t, corner]
            count += 1
    side, fine = CELL * SAMPLES, np.empty((3, len(vertices)), np.float32)
    for i in range(len(vertices)):
        fine[0, i], fine[1, i] = (in_cells[i, 0] - left) * side - 0.5, (in_cells[i, 1] - top) * side - 0.5
        fine[2, i] = vertices[i, 2]
    depth = np.full(((bottom + 1 - top) * side, (right + 1 - left) * side), FAR, np.float32)
    samples = np.empty((depth.shape[0], depth.shape[1], 3), np.float32)
    rasterise(fine, needed[:count], places, 3, depth, samples)

    for y in range(top * CELL, min((bottom + 1) * CELL, height)):
        for x in range(left * CELL, min((right + 1) * CELL, width)):
            if not cells[y // CELL, x // CELL]:
                continue
            blue = green = red = alpha = np.float32(0)
            for sample in range(SAMPLES * SAMPLES):
                down = np.uint32((y - top * CELL) * SAMPLES + sample // SAMPLES)
                across = np.uint32((x - left * CELL) * SAMPLES + sample % SAMPLES)
                if depth[down, across] < FAR and samples[down, across, 2] > 0:
                    share = min(samples[down, across, 2], np.float32(1)) * np.float32(1 / 255 / SAMPLES**2)
                    b, g, r, a = _filtered(texture, samples[down, across, 0] / step, samples[down, across, 1] / step)
                    blue, green, red, alpha = blue + share * b, green + share * g, red + share * r, alpha + share * a
            if alpha > 0:
                for channel, colour in enumerate((blue, green, red)):
                    image[y, x, channel] = min(image[y, x, channel] * (1 - alpha) + colour + 0.5, 255)


@inlined
def _filtered(texture: UInt8Array, u: float, v: float) -> tuple[np.float32, ...]:
    """Bilinear, with the colours multiplied by alpha."""
    x, y = np.float32(max(u - 0.5, 0)), np.float32(max(v - 0.5, 0))
    wx, wy, one = x - np.float32(int(x)), y - np.float32(int(y)), np.float32(1)
    blue = green = red = alpha = np.float32(0)
    for corner in range(4):
        row = np.uint32(min(int(y) + corner // 2, texture.shape[0] - 1))
        column = np.uint32(min(int(x) + corner % 2, texture.shape[1] - 1))
        a = (wx if corner % 2 else one - wx) * (wy if corner // 2 else one - wy) * np.float32(texture[row, column, 3])
        blue += a * np.float32(texture[row, column, 0])
        green += a * np.float32(texture[row, column, 1])
        red += a * np.float32(texture[row, column, 2])
        alpha += a
    return blue, green, red, alpha
