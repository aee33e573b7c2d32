"""Dense 3D face tracking in live video, out to full profile.

`Tracker` follows the faces in a video, and `Aligner` fits those in photos. Both give `Face`s. `read_video` and
`read_image` open files, cameras and streams; `draw`, `ddfa_rt.maps` and `ddfa_rt.outputs` show and save the results.
"""

import importlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ddfa_rt.io import x11

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads this as it starts.
if sys.platform == "linux":
    x11.load_opencvs_first()

if TYPE_CHECKING:
    from ddfa_rt.aligner import Aligner as Aligner
    from ddfa_rt.camera import Camera as Camera
    from ddfa_rt.face import Face as Face
    from ddfa_rt.images import Frame as Frame
    from ddfa_rt.io.decoding import DamagedVideoWarning as DamagedVideoWarning
    from ddfa_rt.io.photos import read_image as read_image
    from ddfa_rt.io.video import read_video as read_video
    from ddfa_rt.morphable.face_model import BLENDSHAPES as BLENDSHAPES
    from ddfa_rt.pose import Pose as Pose
    from ddfa_rt.render.drawing import draw as draw
    from ddfa_rt.tracker import Tracker as Tracker
    from ddfa_rt.tracker import update_many as update_many

# Loaded on first use: numba, onnxruntime and av are slow to import, and OpenCV needs libGL.
_MODULES = {
    "Aligner": "aligner",
    "BLENDSHAPES": "morphable.face_model",
    "Camera": "camera",
    "DamagedVideoWarning": "io.decoding",
    "Face": "face",
    "Frame": "images",
    "Pose": "pose",
    "Tracker": "tracker",
    "draw": "render.drawing",
    "read_image": "io.photos",
    "read_video": "io.video",
    "update_many": "tracker",
}
__all__ = ["SAMPLE_VIDEO", *_MODULES]

SAMPLE_VIDEO = Path(__file__).with_name("sample.mp4")
"""A short clip of a turning head, to try things on."""


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
