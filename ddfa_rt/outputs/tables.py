"""CSV with OpenFace's columns, and JSON Lines."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ddfa_rt.base.pending import PathName, PendingFile
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.morphable.action_units import action_units
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.outputs import digits, openface
from ddfa_rt.outputs.calibration import Head, Neutral
from ddfa_rt.outputs.details import details_json, details_path, place_details
from ddfa_rt.outputs.event_tables import event_rows, person_rows
from ddfa_rt.outputs.events import Events
from ddfa_rt.outputs.text import TextOutput
from ddfa_rt.pose import Pose

COLUMNS = ("frame", "face_id", "timestamp", "confidence", "success", *openface.MEASURES)
_NO_FACE = "".join(",-1" if name == "person" else ",0" for name in openface.MEASURES)


class TableWriter(TextOutput):
    """What `CsvWriter` and `JsonlWriter` share.

    Args:
        path: The file, or "-" for standard output.
        overwrite: Whether a file of that name may be replaced.
        files: For photos: each record then also names the one that its frame's index stands for.
        neutral: Give each person's pose, blendshapes and action units relative to their first second.
        options: The keyword arguments that the `Tracker` or `Aligner` was given. With them, a JSON file beside the
            table records the version, the model and these options, and for video the events and each person's totals.

    Raises:
        FileExistsError: The file exists, and `overwrite` is off.
    """

    def __init__(
        self,
        path: PathName,
        *,
        overwrite: bool = False,
        files: Sequence[PathName] | None = None,
        neutral: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(path, overwrite)
        self._files, self._overwrite = files, overwrite
        self._neutrals = defaultdict[int, Neutral](Neutral) if neutral else None
        self._options = None if options is None or self._file.direct else {**options, "neutral": neutral}
        self._events = Events() if self._options and files is None else None
        self._place = Path(path).absolute()
        self._may_wait = not self._file.direct  # A pipe's reader wants each frame at once.

    def _write_settled(self, frame: Frame, faces: Sequence[Face]) -> None:
        self._emit(self._lines(frame, faces))
        if self._events:
            self._events.write(frame, faces)

    @abstractmethod
    def _lines(self, frame: Frame, faces: Sequence[Face]) -> str: ...

    def _adjusted(self, frame: Frame, face: Face, head: Head) -> Head:
        return head if self._neutrals is None else self._neutrals[face.person].apply(head, frame.time_s)

    def _commit(self, *, whole: bool) -> Path | None:
        if self._options is None:
            return super()._commit(whole=whole)
        findings: dict[str, Any] = {"frames": self._written, "complete": whole}
        if self._events:
            self._events.close()
            findings |= {"people": person_rows(self._events), "events": event_rows(self._events)}
        details = PendingFile(details_path(self._place), overwrite=True)
        with details.guard():  # Written before the table gets its name, so that a full disk leaves the old pair.
            details.path.write_text(details_json(self._options, findings), encoding="ascii")
            beside = super()._commit(whole=whole)
            place_details(details.path, beside or self._place, self._overwrite and not beside)
        return beside


class CsvWriter(TableWriter):
    """A table with OpenFace's columns: one row a face and frame. A frame with no face has one row with `success` 0.

    The arguments are `TableWriter`'s.
    """

    def _lines(self, frame: Frame, faces: Sequence[Face]) -> str:
        header = "" if self._written else ",".join(COLUMNS if self._files is None else ("file", *COLUMNS)) + "\n"
        start = ("" if self._files is None else _text_cell(str(self._files[frame.index])) + ",") + str(frame.index + 1)
        rows = []
        for face in faces:
            cells = digits.joined(openface.measures(face, partial(self._adjusted, frame, face)), openface.DECIMALS)
            rows.append(f"{start},{face.id},{frame.time_s:.6f},{face.confidence:.3f},1{cells}\n")
        return header + ("".join(rows) or f"{start},-1,{frame.time_s:.6f},0,0{_NO_FACE}\n")


class JsonlWriter(TableWriter):
    """JSON Lines: one object a frame, with its faces in this library's own conventions.

    The arguments are `TableWriter`'s.
    """

    def _lines(self, frame: Frame, faces: Sequence[Face]) -> str:
        named = {} if self._files is None else {"file": str(self._files[frame.index])}
        record = {
            **named,
            "index": frame.index,
            "time_s": round(frame.time_s, 6),
            "faces": [_record(face, self._adjusted(frame, face, Head.of(face))) for face in faces],
        }
        return json.dumps(record, separators=(",", ":")) + "\n"


def _text_cell(path: str) -> str:
    """A spreadsheet would run a name like "=x.jpg" as a formula; as "./=x.jpg" it is text, and the same file."""
    safe = "./" + path if path.startswith(("=", "+", "-", "@", "\t", "\r", " ")) else path
    return '"' + safe.replace('"', '""') + '"'


def _record(face: Face, head: Head) -> dict[str, Any]:
    def rounded(values: Any, decimals: int) -> Any:
        return np.round(np.asarray(values, float), decimals).tolist()

    pose = Pose(head.rotation, head.position_mm)
    return {
        "id": face.id,
        "person": face.person,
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
        "visibility": rounded(face.visibility, 2),
        "eye_opening_mm": rounded(face.eye_opening_mm, 1),
        "irises": rounded(face.irises, 2),
        "blendshapes": dict(zip(BLENDSHAPES, rounded(head.blendshapes, 3), strict=True)),
        "action_units": {unit: round(value, 2) for unit, value in action_units(head.blendshapes).items()},
    }
