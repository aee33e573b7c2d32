"""The pinhole camera that turns pixels into millimetres."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ddfa_rt.base.arrays import FloatArray

USUAL_FOV_DEG = 60.0  # Across the longer side: about what webcams and phones have.


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A pinhole camera: `Camera(fov_deg=70)`, or `Camera(fx=900, fy=900, cx=640, cy=360)`. It has no distortion.

    Args:
        fov_deg: The horizontal field of view. Give this or `fx`.
        fx: The focal length, in pixels across.
        fy: The same in pixels down; `fx` if not given.
        cx: The principal point's x in pixels; the image's middle if not given.
        cy: Its y.
        width: With `height`, the image size that the numbers are for. Frames of another size rescale them.
        height: See `width`.

    Raises:
        ValueError: A number is out of range, or they do not go together.
    """

    fov_deg: float | None = None
    fx: float | None = None
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None
    width: int | None = None
    height: int | None = None

    def __post_init__(self) -> None:
        if (self.fov_deg is None) == (self.fx is None):
            raise ValueError("A Camera takes either fov_deg or fx.")
        if self.fov_deg is not None and not 0 < self.fov_deg < 180:
            raise ValueError(f"fov_deg is {self.fov_deg}; expected between 0 and 180.")
        for name in ("fx", "fy", "width", "height"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} is {value}; expected a positive number.")
        if not math.isfinite((self.cx or 0) + (self.cy or 0)):
            raise ValueError(f"cx and cy are {self.cx} and {self.cy}; expected finite numbers.")
        if (self.width is None) != (self.height is None):
            raise ValueError("A Camera takes both width and height, or neither.")

    def for_image(self, width: int, height: int) -> "Camera":
        """The same camera with every intrinsic filled in for an image of this size."""
        zoom_x, zoom_y = width / (self.width or width), height / (self.height or height)
        if self.fx is None:
            fx = fy = width / 2 / math.tan(math.radians(self.fov_deg or 0) / 2)
        else:
            fx, fy = self.fx * zoom_x, (self.fy or self.fx) * zoom_y
        cx = (width - 1) / 2 if self.cx is None else (self.cx + 0.5) * zoom_x - 0.5
        cy = (height - 1) / 2 if self.cy is None else (self.cy + 0.5) * zoom_y - 0.5
        return Camera(fx=fx, fy=fy, cx=cx, cy=cy, width=width, height=height)

    def projection_matrix(self) -> FloatArray:
        """(3, 4), from millimetres in the camera's frame to homogeneous pixels.

        Raises:
            ValueError: The camera knows neither its image's size nor its principal point. `face.camera` always does.
        """
        known = self.for_image(self.width, self.height) if self.width and self.height else self
        if known.fx is None or known.cx is None or known.cy is None:
            raise ValueError(
                "This Camera does not know its image's size. Give it width and height, or use face.camera."
            )
        return np.array([[known.fx, 0, known.cx, 0], [0, known.fy or known.fx, known.cy, 0], [0, 0, 1, 0]], float)


@dataclass(frozen=True)
class View:
    """How a face was seen."""

    camera: Camera  # With every intrinsic.
    corrected: bool  # Whether angles allow for perspective.
    face_width_mm: float | None


@lru_cache(maxsize=64)
def view_of(camera: Camera | None, width: int, height: int, corrected: bool, face_width_mm: float | None) -> View:
    usual = Camera(fx=max(width, height) / 2 / math.tan(math.radians(USUAL_FOV_DEG) / 2))
    return View((camera or usual).for_image(width, height), corrected, face_width_mm)
