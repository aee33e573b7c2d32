"""Detectors that are not ours: any callable that returns boxes, and MediaPipe's."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.base.extras import require
from ddfa_rt.fitting.options import Box

Boxes = Iterable[Sequence[float]] | np.ndarray
"""Rows of x0, y0, x1, y1 in pixels."""
BoxFinder = Callable[[UInt8Array], Boxes | None]
"""Takes an image as bytes; gives the boxes of its faces."""
LARGEST_COORDINATE = 1e6
MOST_BOXES = 10_000


def box_squares(boxes: Any) -> FloatArray:
    """A caller's boxes as (N, 4) rows of x, y, size and roll."""
    try:
        rows = np.asarray(list(islice(boxes, MOST_BOXES + 1)), float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("boxes must be a list of (x0, y0, x1, y1) in pixels.") from None
    if len(rows) > MOST_BOXES:
        raise ValueError(f"There are more than {MOST_BOXES:,} boxes for one image.")
    if len(rows) and rows.shape[1:] != (4,):
        raise ValueError(f"boxes has shape {rows.shape}; expected a list of (x0, y0, x1, y1) in pixels.")
    rows = rows.reshape(-1, 4)
    sound = (np.abs(rows) < LARGEST_COORDINATE).all(1) & (rows[:, 2:] >= rows[:, :2] + 1).all(1)
    if not sound.all():
        raise ValueError(
            f"box {tuple(rows[~sound][0].tolist())} is not (x0, y0, x1, y1) in pixels, at least one pixel each way."
        )
    return geometry.box_square(rows)


class ExternalDetector:
    def __init__(self, find_boxes: BoxFinder) -> None:
        self._find_boxes = find_boxes

    def parts(self, area: Box, smallest_face: float, turns: int | None = None) -> Sequence[Any]:
        return [0]

    def find(self, image: Image, parts: Sequence[Any]) -> FloatArray:
        boxes = self._find_boxes(image if isinstance(image, np.ndarray) else image.whole())
        squares = box_squares([] if boxes is None else boxes)
        return np.column_stack([squares, np.ones(len(squares))])


class MediaPipeBoxes:
    """MediaPipe's near and far detectors. They want RGB; they get grey, so that the channel order cannot matter."""

    def __init__(self) -> None:
        solution = require("mediapipe", "mediapipe").solutions.face_detection
        self._detectors = [
            solution.FaceDetection(model_selection=reach, min_detection_confidence=0.4) for reach in (0, 1)
        ]

    def __call__(self, image: UInt8Array) -> FloatArray:
        grey = np.repeat((image if image.ndim == 2 else image[..., 1])[..., None], 3, axis=2)
        found = [
            d.location_data.relative_bounding_box
            for detector in self._detectors
            for d in detector.process(grey).detections or []
        ]
        boxes = np.array([(box.xmin, box.ymin, box.xmin + box.width, box.ymin + box.height) for box in found]).reshape(
            -1, 4
        )
        return boxes * (image.shape[1::-1] * 2)
