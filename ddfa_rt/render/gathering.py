"""Gather a face's texture from many views, each texel from those that show it best."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, ImageLike, UInt8Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.base.rasteriser import render
from ddfa_rt.face import Face
from ddfa_rt.images import Frame, as_bgr
from ddfa_rt.morphable.cover import nearby_cover, vertex_cover
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.head import PARTS, SWATCHES, head_points, head_vertices
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.morphable.mesh_data import mesh_data
from ddfa_rt.render.unwrapping import unwrap

# A vertex's colour is not trusted at the first of each pair, and wholly at the second.
FACING = 0.42, 0.62  # The cosine between the skin and the camera.
COVER = 0.3, 0.1  # The chance that something covers it.
BEHIND_MM = 12, 7  # How far it lies behind the nearest surface.
# Where the surface drops away by this much, the picture may show what lies beyond: the fit is not exact. The margin
# to keep from there grows with the distance from the face's midline.
DROP_MM, MARGINS_MM = 30, ((25, 50), (2.5, 10))
AROUND = np.array([(0, 0), *((np.cos(angle), np.sin(angle)) for angle in np.arange(12) * np.pi / 6)])
WARY = 12  # The edge of a cover is not known exactly, so views with one nearby count for far less.
BETTER_BY, OVER_SHARE = 1.4, 0.03  # A view costs milliseconds, so it must beat the others over this much of the mesh.
MAP_PX, MAP_MM = 200, 2  # The side of the head's depth map, and of its pixels.
WEIGHT_SCALE = 1e15  # Keeps the poorest view's weight within a 32-bit float.
FILL_PX, FEATHER_PX = 64, 1.5  # Gaps are filled at this small size.
MOUTH_COLOUR, USUAL_SKIN = (35, 30, 70), 160


class GatheredTexture:
    """One person's texture, from as many frames or photos as are added.

    Each part comes from the views in which it faced the camera, close, uncovered and near rest. A part that no view
    showed takes the other side's colour, or else that of the skin around it.

    Args:
        size: The texture's side in pixels; by default 512, or 1024 for a head.
        head: Whether it is for `Face.head.uv`, and not `Face.uv`.
    """

    def __init__(self, size: int | None = None, *, head: bool = False) -> None:
        self._size, self._head = (1024 if head else 512) if size is None else size, head
        self._texels = np.zeros((self._size, self._size, 3), np.uint8)
        self._vertices: np.ndarray | None = None  # Their best merit, total weight and best trust so far.

    def add(self, image: Frame | ImageLike, face: Face) -> bool:
        """Take what this view shows better than those before. If it adds little, that takes almost no time.

        Args:
            image: The one in which the face was found.
            face: The person's face.

        Returns:
            Whether the view was used.
        """
        model, table = face.face_model, mesh_data("head")
        count = len(table["uv"] if self._head else model.uv)
        facing = (_outwards(model)[:, :count] @ -geometry.rotation(face.parameters)[2]).max(0).astype(float)
        trust = _ramp(facing, FACING)
        trust[: len(model.uv)] *= _ramp(vertex_cover(model, face._cover), COVER)
        at_rest = np.exp(-min(face.parameters[EXPRESSION].sum(), 12))
        merit = np.square(facing * facing * geometry.pixels_per_mm(face.parameters)) * at_rest
        merit[: len(model.uv)] *= np.exp(-WARY * nearby_cover(model, face._cover))
        if self._vertices is None:
            self._vertices = np.zeros((3, count))
        best, total, trusted = self._vertices
        if best.any() and (trust * merit > BETTER_BY * best).mean() < OVER_SHARE:
            return False
        # Not `Face.head`, whose perspective rests on a camera that is usually a guess.
        vertices, photo = head_vertices(model, face.parameters, face.vertices), as_bgr(image)
        self._uv = table["uv"] if self._head else face.uv
        self._triangles = table["triangles"] if self._head else face.triangles
        pixels = vertices[:count, :2]
        trust *= ((pixels > -0.5) & (pixels < np.subtract(photo.shape[1::-1], 0.5))).all(1)
        np.maximum(best, trust * merit, out=best)
        trust *= np.where(table["parts"][:count] == PARTS.index("eyes"), 1, _in_the_clear(face, vertices)[:count])
        weight = np.square(trust * merit) * WEIGHT_SCALE
        views, _ = unwrap(self._uv, self._triangles, np.column_stack([pixels, weight, total]), self._size)
        _blend(photo, views, self._texels)
        total += weight
        np.maximum(trusted, trust, out=trusted)
        return True

    def image(self) -> UInt8Array:
        """The texture so far.

        Returns:
            (size, size, 3) BGR.

        Raises:
            ValueError: No view has been added.
        """
        if self._vertices is None:
            raise ValueError("The texture has no view yet. Call add first.")
        own = (1.5 * unwrap(self._uv, self._triangles, self._vertices[2, :, None], self._size)[0] - 0.5).clip(0, 1)
        other = own[:, ::-1].copy()  # The layouts are symmetric.
        own *= 1 - other * _feathered((other - own).clip(0))
        twin = (1 - own) * other
        colours, known = own * self._texels + twin * self._texels[:, ::-1], own + twin
        texture = np.asarray(colours + (1 - known) * _spread(colours, known) + 0.5, np.uint8)
        return _with_mouth(texture, colours.sum() / (3 * known.sum() + 1)) if self._head else texture


def _ramp(values: FloatArray, ends: tuple[float, float]) -> FloatArray:
    return np.asarray(((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1))


def _blur(size: int, deviation: float) -> FloatArray:
    """The matrix that blurs one axis."""
    weights = np.exp(-np.square((np.arange(size) - np.arange(size)[:, None]) / deviation) / 2) + 1e-12
    return np.asarray(weights / weights.sum(1, keepdims=True))


@lru_cache(maxsize=4)
def _outwards(model: FaceModel) -> FloatArray:
    """(2, head's vertices, 3): which way the skin faces, without its folds and with them. Either may catch a view.

    Both are 0 inside the mouth, which is not photographed.
    """
    points, table = head_points(model).mean, mesh_data("head")
    rays = (points - 0.75 * model.origin) * [1, 0.5, 1]
    normals = geometry.vertex_normals(points, table["triangles"]) * (table["parts"] == PARTS.index("skin"))[:, None]
    both = np.array([rays / np.linalg.norm(rays, axis=1, keepdims=True), 0.8 * normals], np.float32)
    both[:, len(model.mean) :] = 0
    return both


def _in_the_clear(face: Face, vertices: Float32Array) -> FloatArray:
    """For each of the head's vertices, 1 if the head itself does not hide it and it is not at an outline."""
    points = vertices / (MAP_MM * geometry.pixels_per_mm(face.parameters))
    points += MAP_PX / 2 - (points.min(0) + points.max(0)) / 2
    depth = render(points, mesh_data("head")["triangles"], points[:, :1], (MAP_PX, MAP_PX))[1]
    margins = np.interp(np.abs(head_points(face.face_model).mean[:, 0]), *MARGINS_MM) / MAP_MM
    columns, rows = (
        (points[:, :2].T + AROUND[..., None] * margins).round().astype(int).clip(0, MAP_PX - 1).swapaxes(0, 1)
    )
    behind_mm = MAP_MM * (points[:, 2] - depth[rows, columns])
    return _ramp(behind_mm[0], BEHIND_MM) * _ramp((behind_mm < -DROP_MM).sum(0), (3, 0))


@kernel
def _blend(photo: UInt8Array, views: Float32Array, texels: UInt8Array) -> None:
    """`views` holds each texel's x and y in the photo, this view's weight, and the weight of those before."""
    last_row, last_column = photo.shape[0] - 1, photo.shape[1] - 1
    for row in range(texels.shape[0]):
        for column in range(texels.shape[1]):
            if views[row, column, 2] > 0:
                share = views[row, column, 2] / (views[row, column, 2] + max(views[row, column, 3], 0))
                x, y = min(max(views[row, column, 0], 0), last_column), min(max(views[row, column, 1], 0), last_row)
                x0, y0, x1, y1 = int(x), int(y), min(int(x) + 1, last_column), min(int(y) + 1, last_row)
                for k in range(3):
                    above = photo[y0, x0, k] * (1 - x + x0) + photo[y0, x1, k] * (x - x0)
                    below = photo[y1, x0, k] * (1 - x + x0) + photo[y1, x1, k] * (x - x0)
                    colour = above + (below - above) * (y - y0)
                    texels[row, column, k] = texels[row, column, k] * (1 - share) + colour * share + 0.5


def _small(plane: FloatArray) -> FloatArray:
    return np.asarray(Image.fromarray(plane).resize((FILL_PX, FILL_PX), Image.Resampling.BOX))


def _feathered(mask: FloatArray) -> FloatArray:
    """(size, size, 1), fading out beyond its edge, since the two sides of a face are seldom lit alike."""
    blur = _blur(FILL_PX, FEATHER_PX)
    soft = Image.fromarray((2 * blur @ _small(mask[..., 0]) @ blur.T).clip(0, 1).astype(np.float32))
    return np.asarray(soft.resize(mask.shape[:2], Image.Resampling.BILINEAR))[..., None]


def _spread(colours: FloatArray, known: FloatArray) -> UInt8Array:
    """A smooth picture that takes each texel from the nearest known ones. `colours` are multiplied by `known`."""
    small = np.array([_small(plane) for plane in (*np.moveaxis(colours, 2, 0), known[..., 0])])
    sums = sum(8.0**-level * (blur := _blur(FILL_PX, 2.0**level)) @ small @ blur.T for level in range(6))
    *totals, weights = np.asarray(sums) + 1e-12 * np.array([128, 128, 128, 1])[:, None, None]
    picture = Image.fromarray((np.dstack(totals) / weights[..., None]).astype(np.uint8))
    return np.asarray(picture.resize(known.shape[:2], Image.Resampling.BILINEAR))


def _with_mouth(texture: UInt8Array, skin: float) -> UInt8Array:
    """Its parts take their usual colours, dimmed in a dark picture."""
    table, picture, size = mesh_data("head"), Image.fromarray(texture), len(texture)
    pen, light = ImageDraw.Draw(picture), np.clip(skin / USUAL_SKIN, 0.7, 1)
    pen.polygon((table["uv"][table["rim"]] * size).ravel().tolist(), MOUTH_COLOUR)
    for place, colour in SWATCHES.values():
        corners = (np.add(place, [[-0.035], [0.035]]) * size).ravel().tolist()
        pen.rectangle(corners, tuple(round(light * level) for level in colour))
    return np.array(picture)
