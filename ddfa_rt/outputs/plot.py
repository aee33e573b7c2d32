"""A chart of pose, blinks and mouth over time, with the events marked."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ddfa_rt.base.pending import PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.outputs.events import Events
from ddfa_rt.outputs.settling import SettledOutput

FORMATS = ("png", "svg", "pdf", "jpg")
PANELS = {
    "pose (degrees)": ("yaw_deg", "pitch_deg", "roll_deg"),
    "blinks": ("eyeBlinkLeft", "eyeBlinkRight"),
    "mouth": ("jawOpen", "mouthSmileLeft", "mouthSmileRight"),
}
MARKS = (("nod", "shake"), ("blink", "long_closure"), ("smile", "yawn"))  # The events in each panel.
MARK_COLOURS = ("gold", "mediumpurple")
MOST_PEOPLE = 4


class PlotWriter(SettledOutput):
    """Charts of pose, blinks and mouth with the events shaded: a column for each of the four people seen longest.

    Args:
        path: A .png, .svg, .pdf or .jpg.
        overwrite: Whether a file of that name may be replaced.

    Raises:
        FileExistsError: The file exists, and `overwrite` is off.
        ValueError: The name has another ending.
    """

    def __init__(self, path: PathName, *, overwrite: bool = False) -> None:
        self._format = Path(path).suffix.lower().removeprefix(".")
        if self._format not in FORMATS:
            raise ValueError(f"{path} must end in one of {', '.join(FORMATS)}.")
        super().__init__(path, overwrite)
        self._rows: dict[int, bytearray] = {}
        self._in_last_frame: set[int] = set()
        self._events = Events()

    def _write_settled(self, frame: Frame, faces: Sequence[Face]) -> None:
        self._events.write(frame, faces)
        for face in faces:
            blendshapes = face.blendshapes
            values = [
                blendshapes[name] if name in blendshapes else getattr(face.pose, name)
                for names in PANELS.values()
                for name in names
            ]
            unbroken = face.person in self._in_last_frame
            rows = [[frame.time_s, *values]] if unbroken else [[np.nan] * (1 + len(values)), [frame.time_s, *values]]
            self._rows.setdefault(face.person, bytearray()).extend(np.array(rows, np.float32).tobytes())
        self._in_last_frame = {face.person for face in faces}

    def _finish(self) -> None:
        from matplotlib.figure import Figure

        super()._finish()
        self._events.close()
        people = sorted(sorted(self._rows, key=lambda person: -len(self._rows[person]))[:MOST_PEOPLE])
        figure = Figure(figsize=(6 + 4 * max(len(people), 1), 7), layout="constrained")
        grid = figure.subplots(len(PANELS), max(len(people), 1), sharex=True, squeeze=False)
        grid[0, 0].set_title("no face")
        for person, charts in zip(people, grid.T, strict=False):
            times, *columns = (
                np.frombuffer(self._rows[person], np.float32).reshape(-1, 1 + sum(map(len, PANELS.values()))).T
            )
            for chart, (label, names), kinds in zip(charts, PANELS.items(), MARKS, strict=True):
                for name in names:
                    chart.plot(times, columns.pop(0), label=name.removesuffix("_deg"), linewidth=1)
                chart.set(ylabel=label, ylim=None if chart is charts[0] else (-0.03, 1.03))
                limits = chart.get_ylim()
                for kind, colour in zip(kinds, MARK_COLOURS, strict=True):
                    if spans := [event[2:] for event in self._events.events if event[:2] == (person, kind)]:
                        name = f"{kind.replace('_', ' ')} × {len(spans)}"
                        chart.broken_barh(
                            spans, (limits[0], limits[1] - limits[0]), color=colour, alpha=0.35, label=name
                        )
                chart.set_ylim(limits)
                chart.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize="small")
            charts[0].set_title(f"person {person}", pad=24)
            charts[-1].set_xlabel("seconds")
        figure.savefig(self._file.path, format=self._format)
