"""CSV with OpenFace's columns, and JSON Lines."""

import json
import math
import sys
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np

from ddfa_rt.base.pending import STANDARD_OUTPUT, PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.outputs.base import FileOutput

# Each group of columns after the first five, with its number of decimals.
MEASURES = (
    ([*(f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"), "gaze_angle_x", "gaze_angle_y"], 4),
    ([f"pose_T{axis}" for axis in "xyz"], 1),
    ([f"pose_R{axis}" for axis in "xyz"], 4),
    ([f"{axis}_{number}" for axis in "xy" for number in range(68)], 2),
    ([f"{axis}_{number}" for axis in "XYZ" for number in range(68)], 1),
    (list(BLENDSHAPES), 3),
)
COLUMNS = ("frame", "face_id", "timestamp", "confidence", "success", *(name for names, _ in MEASURES for name in names))
_FORMAT = ",".join(f"%.{decimals}f" for names, decimals in MEASURES for _ in names)
_NO_FACE = ",".join("0" for names, _ in MEASURES for _ in names)


class _TextOutput(FileOutput):
    """The path "-" is standard output, which is flushed after each frame.

    With `files`, each record also names the photo that its frame's index stands for.
    """

    def __init__(self, path: PathName, *, overwrite: bool = False, files: Sequence[PathName] | None = None) -> None:
        super().__init__(path, overwrite)
        self._files = files
        self._text: TextIO = sys.stdout
        if path != STANDARD_OUTPUT:
            self._text = self._file.path.open("w", encoding="utf-8", errors="surrogateescape", newline="")

    def _emit(self, text: str) -> None:
        self._text.write(text)
        if self._text is sys.stdout:
            self._text.flush()

    def _release(self) -> None:
        if self._text is not sys.stdout:
            self._text.close()


class CsvWriter(_TextOutput):
    """One row a face and frame; a frame with no face has one row with `success` 0."""

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        header = "" if self._written else ",".join(COLUMNS if self._files is None else ("file", *COLUMNS)) + "\n"
        start = ("" if self._files is None else _text_cell(str(self._files[frame.index])) + ",") + str(frame.index + 1)
        rows = [
            f"{start},{face.id},{frame.time_s:.6f},{face.confidence:.3f},1,{_FORMAT % _measures(face)}\n"
            for face in faces
        ]
        self._emit(header + ("".join(rows) or f"{start},-1,{frame.time_s:.6f},0,0,{_NO_FACE}\n"))


class JsonlWriter(_TextOutput):
    """One line a frame, with its faces in this library's own conventions."""

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        named = {} if self._files is None else {"file": str(self._files[frame.index])}
        record = {
            **named,
            "index": frame.index,
            "time_s": round(frame.time_s, 6),
            "faces": [_record(face) for face in faces],
        }
        self._emit(json.dumps(record, separators=(",", ":")) + "\n")


def _text_cell(path: str) -> str:
    """A spreadsheet would run a name like "=x.jpg" as a formula; as "./=x.jpg" it is text, and the same file."""
    safe = "./" + path if path.startswith(("=", "+", "-", "@", "\t", "\r", " ")) else path
    return '"' + safe.replace('"', '""') + '"'


def _measures(face: Face) -> tuple[float, ...]:
    rotation, gaze = face.pose.rotation, face.gaze[::-1]  # OpenFace's eye 0 is the one on the image's left.
    x, y, z = (gaze[0] + gaze[1]).tolist()
    (r00, r01, r02), (_, _, r12), (_, _, r22) = rotation.tolist()
    angles = math.atan2(-r12, r22), math.asin(min(max(r02, -1), 1)), math.atan2(-r01, r00)  # R = Rx Ry Rz
    in_camera = face.landmarks_mm @ rotation.T + face.pose.position_mm
    parts = (
        gaze,
        (math.atan2(x, -z), math.atan2(y, -z)),
        face.pose.position_mm,
        angles,
        face.landmarks_2d.T,
        in_camera.T,
        face.parameters[EXPRESSION],
    )
    return tuple(np.concatenate(parts, axis=None).tolist())


def _record(face: Face) -> dict[str, Any]:
    def rounded(values: Any, decimals: int) -> Any:
        return np.round(np.asarray(values, float), decimals).tolist()

    pose = face.pose
    return {
        "id": face.id,
        "confidence": round(face.confidence, 3),
        "box": rounded(face.box, 2),
        "pose": {
            **{name: round(getattr(pose, name), 2) for name in ("yaw_deg", "pitch_deg", "roll_deg")},
            "rotation": rounded(pose.rotation, 5),
            "position_mm": rounded(pose.position_mm, 1),
        },
        "gaze": rounded(face.gaze, 4),
        "landmarks": rounded(face.landmarks, 2),
        "landmarks_2d": rounded(face.landmarks_2d, 2),
        "visible": face.visible.tolist(),
        "blendshapes": dict(zip(BLENDSHAPES, rounded(face.parameters[EXPRESSION], 3), strict=True)),
    }
