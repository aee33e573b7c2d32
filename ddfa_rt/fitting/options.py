"""The options of `Tracker` and `Aligner`: each one's default, and its check. Quick to import, for the commands."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Final, Literal, Self, get_args

if TYPE_CHECKING:
    from ddfa_rt.camera import Camera
    from ddfa_rt.fitting.detection.external import BoxFinder
    from ddfa_rt.model_folder import ModelName

Box = tuple[float, float, float, float]
DetectorName = Literal["default", "mediapipe"]
Init = Literal["box", "nose", "nose-width"]

# An option that is not here is None or False by default.
DEVICE: Final = "auto"
MAX_FACES: Final = 1024  # The limit too.
MIN_CONFIDENCE: Final = 0.5
MIN_FACE_SIZE_IN_VIDEO: Final = 0.07
MIN_FACE_SIZE_IN_PHOTOS: Final = 0.04
SMOOTHING: Final = 1.0
FORGET_AFTER_S: Final = 1.5
DETECTOR: Final = "default"
INIT: Final = "box"
THREADS: Final = 1


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those that both take. `Tracker` says what each means."""

    device: str
    max_faces: int
    min_confidence: float
    min_face_size: float
    region: Box | None
    camera: "Camera | None"
    face_width_mm: float | None
    detector: "DetectorName | BoxFinder"
    init: Init
    stages: int | None
    refine: bool
    model: "ModelName"
    threads: int

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    def __post_init__(self) -> None:
        from ddfa_rt.camera import Camera
        from ddfa_rt.fitting.detection.external import box_squares

        check_range("max_faces", self.max_faces, 1, MAX_FACES, Integral)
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
        if not callable(self.detector) and self.detector not in get_args(DetectorName):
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
