"""The options that `Tracker` and `Aligner` share."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, get_args

from ddfa_rt.camera import Camera
from ddfa_rt.fitting.detection.external import BoxFinder, box_squares
from ddfa_rt.fitting.detection.pyramid import Area
from ddfa_rt.model_folder import ModelName

MOST_FACES = 1024
Init = Literal["box", "nose", "nose-width"]


class OptionValues(TypedDict, total=False):
    """`Options` as keyword arguments, for type checkers."""

    device: str
    max_faces: int
    min_confidence: float
    min_face_size: float
    region: Area | None
    detector: Literal["default", "mediapipe"] | BoxFinder
    init: Init
    stages: int | None
    refine: bool
    model: ModelName
    threads: int
    camera: Camera | None
    face_width_mm: float | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """docs/interface.md says what each means."""

    device: str = "auto"
    max_faces: int = 8
    min_confidence: float = 0.5
    min_face_size: float
    region: Area | None = None
    detector: Literal["default", "mediapipe"] | BoxFinder = "default"
    init: Init = "box"
    stages: int | None = None
    refine: bool = False
    model: ModelName = None
    threads: int = 1
    camera: Camera | None = None
    face_width_mm: float | None = None

    def __post_init__(self) -> None:
        check_range("max_faces", self.max_faces, 1, MOST_FACES, Integral)
        check_range("min_confidence", self.min_confidence, 0, 1)
        check_range("min_face_size", self.min_face_size, 0, 1)
        check_range("threads", self.threads, 1, 256, Integral)
        if self.face_width_mm is not None:
            check_range("face_width_mm", self.face_width_mm, 50, 300)
        if self.region is not None:
            try:
                box_squares([self.region])
            except ValueError:
                raise ValueError(f"region is {self.region!r}; expected (x0, y0, x1, y1) in pixels.") from None
        if not callable(self.detector) and self.detector not in ("default", "mediapipe"):
            raise ValueError(
                f"detector is {self.detector!r}; expected 'default', 'mediapipe' or a callable that returns boxes."
            )
        if self.init not in get_args(Init):
            raise ValueError(f"init is {self.init!r}; expected 'box', 'nose' or 'nose-width'.")
        if self.camera is not None and not isinstance(self.camera, Camera):
            raise TypeError(f"camera is {self.camera!r}; expected a ddfa_rt.Camera.")


def check_range(name: str, value: Any, low: float, high: float = math.inf, kind: type = Real) -> None:
    if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
        number = "a whole number" if kind is Integral else "a number"
        raise ValueError(
            f"{name} is {value!r}; expected {number} "
            + (f"from {low} to {high}." if high < math.inf else f"of {low} or more.")
        )
