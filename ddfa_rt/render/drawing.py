"""Overlays."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, ImageLike, UInt8Array
from ddfa_rt.base.rasteriser import FAR, render_window, shading
from ddfa_rt.face import Face
from ddfa_rt.images import Frame, as_bgr
from ddfa_rt.morphable.regions import EYES
from ddfa_rt.render import strokes
from ddfa_rt.render.ordering import far_to_near
from ddfa_rt.render.painting import Paint
from ddfa_rt.render.styles import DEFAULT_STYLE, Style, checked_styles

COLOURS = (
    (170, 255, 120),
    (255, 210, 90),
    (90, 200, 255),
    (255, 140, 230),
    (120, 255, 255),
    (140, 140, 255),
)  # BGR, by person
HIDDEN_COLOUR = (70, 70, 230)
AXES = (((60, 0, 0), (60, 60, 255)), ((0, -60, 0), (60, 220, 60)), ((0, 0, -90), (255, 120, 40)))  # mm, BGR
NOSE_TIP = 30
GAZE_MM, GAZE_COLOUR = 70, (0, 255, 255)


def draw(
    image: Frame | ImageLike,
    faces: Iterable[Face],
    *,
    style: Style | Sequence[Style] | None = None,
    texture: ImageLike | None = None,
) -> UInt8Array:
    """Draw faces on a copy of their image. Each person has their own colour.

    Args:
        image: The frame or photo in which they were found.
        faces: The faces.
        style: One or several, drawn in their order. "landmarks" are red where hidden; "wireframe" and "mesh" are the
            surface as lines or shaded; "axes" show the pose; "gaze" is a line from each eye that shows; "number" is
            `Face.person`; "pncc" and "depth" are those maps. With none given: "wireframe", "axes", "gaze" and
            "number", or nothing if there is a texture.
        texture: (H, W, 4) BGRA of any size, or a Pillow image, laid out as `Face.uv` is. It is painted on each face by
            its alpha, under the styles, and not on what covers the face.

    Returns:
        (H, W, 3) BGR.

    Raises:
        ValueError: A style is not known, or the texture has no alpha.
    """
    if style is None:
        style = DEFAULT_STYLE if texture is None else ()
    painters = [PAINTERS[name] for name in checked_styles(style)]
    if texture is not None:
        painters.insert(0, Paint(texture).apply)
    overlay, faces = as_bgr(image), list(faces)
    for face in far_to_near(faces) if len(faces) > 1 else faces:
        for paint in painters:
            paint(overlay, face)
    return overlay


def _colour(face: Face) -> strokes.Colour:
    return COLOURS[face.person % len(COLOURS)]


def _size(face: Face) -> float:
    return max(face.box[2] - face.box[0], face.box[3] - face.box[1])


def _landmarks(overlay: UInt8Array, face: Face) -> None:
    for shown, colour in ((~face.visible, HIDDEN_COLOUR), (face.visible, _colour(face))):
        strokes.dots(overlay, face.landmarks[shown], max(_size(face) / 110, 1.0), colour)


def _wireframe(overlay: UInt8Array, face: Face) -> None:
    strokes.wireframe(overlay, face.vertices, face.face_model.edges, _colour(face), 0.55)


def _axes(overlay: UInt8Array, face: Face) -> None:
    """Red to the subject's left, green up, blue out of the nose."""
    x, y, _ = face.landmarks[NOSE_TIP].tolist()
    matrix = geometry.scaled_rotation(face.parameters)[:2]
    for direction, colour in AXES:
        dx, dy = (matrix @ direction).tolist()
        strokes.line(overlay, x, y, x + dx, y + dy, colour, max(round(_size(face) / 90), 2))


def _gaze(overlay: UInt8Array, face: Face) -> None:
    reaches = GAZE_MM * face.gaze @ face.pose.rotation @ geometry.scaled_rotation(face.parameters)[:2].T
    for eye, (dx, dy) in zip(EYES, reaches.tolist(), strict=True):
        if face.visibility[eye].mean() > 0.5:
            centre, width = face.landmarks[eye].mean(0, keepdims=True), max(round(_size(face) / 130), 1)
            x, y, _ = centre[0].tolist()
            strokes.line(overlay, x, y, x + dx, y + dy, GAZE_COLOUR, width)
            strokes.dots(overlay, centre, float(width), GAZE_COLOUR)


def _number(overlay: UInt8Array, face: Face) -> None:
    """Above the face's corner, and moved inside the image where it would leave it."""
    tag = _tag(face.person, _colour(face), min(max(4 * round(_size(face) / 24), 12), 96))[
        : len(overlay), : overlay.shape[1]
    ]
    height, width = tag.shape[:2]
    left = min(max(round(face.box[0]), 0), overlay.shape[1] - width)
    top = min(max(round(face.box[1] - _size(face) / 5) - height, 0), len(overlay) - height)
    overlay[top : top + height, left : left + width] = tag


@lru_cache(maxsize=256)
def _tag(number: int, colour: strokes.Colour, size: int) -> UInt8Array:
    font = ImageFont.load_default(size)
    tag = Image.new("RGB", (round(font.getlength(str(number)) + size / 2), size), colour)
    ImageDraw.Draw(tag).text((tag.width / 2, size / 2), str(number), "black", font, "mm")
    return np.asarray(tag)


def _surface(overlay: UInt8Array, face: Face, colours: FloatArray, opacity: float) -> None:
    (rows, columns), drawn, depth = render_window(face.vertices, face.triangles, colours, overlay.shape)
    strokes.cover(overlay, columns.start, rows.start, drawn, depth < FAR, float(opacity))


def _mesh(overlay: UInt8Array, face: Face) -> None:
    _surface(
        overlay, face, shading(face.vertices, face.triangles)[:, None] * (np.array(_colour(face)) * 0.25 + 180), 0.85
    )


def _pncc(overlay: UInt8Array, face: Face) -> None:
    _surface(overlay, face, 255 * face.face_model.codes(face.face_model.face.mean)[:, ::-1], 1)


def _depth(overlay: UInt8Array, face: Face) -> None:
    depth = face.vertices[:, 2:]
    _surface(overlay, face, np.repeat(255 * (depth.max() - depth) / np.ptp(depth), 3, axis=1), 1)


PAINTERS: dict[str, Callable[[UInt8Array, Face], None]] = {
    "landmarks": _landmarks,
    "wireframe": _wireframe,
    "mesh": _mesh,
    "axes": _axes,
    "gaze": _gaze,
    "number": _number,
    "pncc": _pncc,
    "depth": _depth,
}
