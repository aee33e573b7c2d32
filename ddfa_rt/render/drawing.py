"""Overlays."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.base.rasteriser import FAR, render, shading
from ddfa_rt.face import Face
from ddfa_rt.images import as_bgr
from ddfa_rt.render import strokes
from ddfa_rt.render.ordering import far_to_near

Style = Literal["landmarks", "wireframe", "mesh", "axes", "pncc", "depth"]
DEFAULT_STYLE: tuple[Style, ...] = ("wireframe", "axes")
COLOURS = (
    (170, 255, 120),
    (255, 210, 90),
    (90, 200, 255),
    (255, 140, 230),
    (120, 255, 255),
    (140, 140, 255),
)  # BGR, by id
HIDDEN_COLOUR = (70, 70, 230)
AXES = (((60, 0, 0), (60, 60, 255)), ((0, -60, 0), (60, 220, 60)), ((0, 0, -90), (255, 120, 40)))  # mm, BGR
NOSE_TIP = 30


def draw(image: Any, faces: Iterable[Face], *, style: Style | Sequence[Style] = DEFAULT_STYLE) -> UInt8Array:
    """A BGR copy of the image with the faces drawn on it, in one style or several. Each id has its own colour."""
    painters = [PAINTERS[name] for name in checked_styles(style)]
    overlay, faces = as_bgr(image), list(faces)
    for face in far_to_near(faces) if len(faces) > 1 else faces:
        for paint in painters:
            paint(overlay, face)
    return overlay


def checked_styles(style: str | Sequence[str]) -> Sequence[str]:
    names = [style] if isinstance(style, str) else style
    for name in names:
        if name not in PAINTERS:
            raise ValueError(f"style is {name!r}; expected one of {', '.join(PAINTERS)}.")
    return names


def _colour(face: Face) -> strokes.Colour:
    return COLOURS[face.id % len(COLOURS)]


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


def _surface(overlay: UInt8Array, face: Face, colours: FloatArray, opacity: float) -> None:
    """Only the face's own part of the image is rendered."""
    x0, y0, x1, y1 = np.clip(
        geometry.bounding_box(face.vertices) + np.array([0, 0, 2, 2]), 0, overlay.shape[1::-1] * 2
    ).astype(int)
    drawn, depth = render(face.vertices - [x0, y0, 0], face.triangles, colours, (y1 - y0, x1 - x0))
    strokes.cover(overlay, x0, y0, drawn, depth < FAR, float(opacity))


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
    "pncc": _pncc,
    "depth": _depth,
}
