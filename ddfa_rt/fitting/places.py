"""Where a face is, and the part of an image in which faces count."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.base.geometry import matrix_entries
from ddfa_rt.fitting.options import Box, Options
from ddfa_rt.morphable.layout import CONFIDENCE, POSE, ROTATION

FACE_SIZE_MM = 140  # The side of a square as large as the landmarks' box.
SAME_FACE_MM = 55  # Two fits whose pivots are nearer than this sit on one face.
EYES_Y_Z_MM = -37, -27  # The point between the eyes, in the head's frame.
SAME_EYES_MM = 22
SMALLEST_FACE_PIXELS = 14

Place = tuple[float, float, float]
"""The pivot's x and y, and the face's size, in pixels. A detector's candidate begins with the same three."""


def place_of(fit: Float32Array) -> Place:
    w, x, y, z, column, row = fit[POSE].tolist()
    return column, row, (w * w + x * x + y * y + z * z) * FACE_SIZE_MM


def same_face(first: Sequence[float], second: Sequence[float], within_mm: float = SAME_FACE_MM) -> bool:
    """Whether two places are one face."""
    gap = math.hypot(first[0] - second[0], first[1] - second[1])
    return gap < max(first[2], second[2]) * within_mm / FACE_SIZE_MM


def eyes_of(fit: Float32Array) -> tuple[float, float]:
    """The pixel between the eyes."""
    *rotation, column, row = fit[POSE].tolist()
    matrix, (y, z) = matrix_entries(*rotation), EYES_Y_Z_MM
    return column + matrix[1] * y + matrix[2] * z, row + matrix[4] * y + matrix[5] * z


def roll_of(fit: Float32Array) -> float:
    """In radians, as a candidate's."""
    matrix = matrix_entries(*fit[ROTATION].tolist())
    return math.atan2(-matrix[1], matrix[4])


def share_eyes(first: Float32Array, second: Float32Array) -> bool:
    """Whether two fits lie on one pair of eyes. Upside down, eyes and a forehead can pass for a second face."""
    return math.dist(eyes_of(first), eyes_of(second)) < place_of(first)[2] * SAME_EYES_MM / FACE_SIZE_MM


def merit(fit: Float32Array) -> float:
    """Of two fits that share their eyes, the one with more is the face: its confidence, doubted more if upside down."""
    return 1 - (1 - fit.item(CONFIDENCE)) * (1.5 - 0.5 * math.cos(roll_of(fit)))


class SearchSpace(NamedTuple):
    """The part of an image where faces count, and the size in pixels of the smallest that does."""

    area: Box
    smallest: float

    @classmethod
    def of(cls, shape: Sequence[int], options: Options) -> Self:
        height, width = shape[:2]
        x0, y0, x1, y1 = options.region or (0, 0, width, height)
        area = (max(x0, 0), max(y0, 0), min(x1, width), min(y1, height))
        if area[0] >= area[2] or area[1] >= area[3]:
            raise ValueError(f"region {options.region} lies outside the {width} x {height} image.")
        return cls(area, max(options.min_face_size * min(height, width), SMALLEST_FACE_PIXELS))

    def holds(self, place: Sequence[float], share_of_smallest: float = 1) -> bool:
        """Whether a face is large enough, no larger than an image can show, and at least a third within the area."""
        (x0, y0, x1, y1), size = self.area, place[2]
        slack = size / 6
        within = x0 - slack < place[0] < x1 + slack and y0 - slack < place[1] < y1 + slack
        return within and share_of_smallest * self.smallest <= size < 2.5 * max(x1, y1)
