"""A chart of pose, blinks and mouth over time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ddfa_rt.base.pending import PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.outputs.base import FileOutput

FORMATS = ("png", "svg", "pdf", "jpg")
PANELS = {
    "pose (degrees)": ("yaw_deg", "pitch_deg", "roll_deg"),
    "blinks": ("eyeBlinkLeft", "eyeBlinkRight"),
    "mouth": ("jawOpen", "mouthSmileLeft", "mouthSmileRight"),
}
MOST_FACES = 4


class PlotWriter(FileOutput):
    """A column of charts for each of the faces that were seen longest."""

    def __init__(self, path: PathName, *, overwrite: bool = False) -> None:
        self._format = Path(path).suffix.lower().removeprefix(".")
        if self._format not in FORMATS:
            raise ValueError(f"{path} must end in one of {', '.join(FORMATS)}.")
        super().__init__(path, overwrite)
        self._rows: dict[int, bytearray] = {}
        self._last_seen: dict[int, int] = {}

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        for face in faces:
            blendshapes = face.blendshapes
            values = [
                blendshapes[name] if name in blendshapes else getattr(face.pose, name)
                for names in PANELS.values()
                for name in names
            ]
            unbroken = self._last_seen.get(face.id) == self._written - 1
            rows = [[frame.time_s, *values]] if unbroken else [[np.nan] * (1 + len(values)), [frame.time_s, *values]]
            self._rows.setdefault(face.id, bytearray()).extend(np.array(rows, np.float32).tobytes())
            self._last_seen[face.id] = self._written

    def _finish(self) -> None:
        from matplotlib.figure import Figure

        ids = sorted(sorted(self._rows, key=lambda face_id: -len(self._rows[face_id]))[:MOST_FACES])
        figure = Figure(figsize=(6 + 4 * max(len(ids), 1), 7), layout="constrained")
        grid = figure.subplots(len(PANELS), max(len(ids), 1), sharex=True, squeeze=False)
        grid[0, 0].set_title("no face")
        for face_id, charts in zip(ids, grid.T, strict=False):
            times, *columns = (
                np.frombuffer(self._rows[face_id], np.float32).reshape(-1, 1 + sum(map(len, PANELS.values()))).T
            )
            for chart, (label, names) in zip(charts, PANELS.items(), strict=True):
                for name in names:
                    chart.plot(times, columns.pop(0), label=name.removesuffix("_deg"), linewidth=1)
                chart.set(ylabel=label, ylim=None if chart is charts[0] else (-0.03, 1.03))
                chart.legend(loc="upper right")
            charts[0].set_title(f"face {face_id}")
            charts[-1].set_xlabel("seconds")
        figure.savefig(self._file.path, format=self._format)
