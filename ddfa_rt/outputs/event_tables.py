"""Events and each person's totals, as rows."""

from collections.abc import Iterable, Sequence
from typing import Any

from ddfa_rt.base.pending import PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.outputs.events import KINDS, Event, Events
from ddfa_rt.outputs.text import TextOutput

MEASURES = ("seen_s", "eyes_visible_s", "mouth_visible_s", "perclos", "blinks_a_minute", "mean_blink_s")
PERSON_COLUMNS = ("person", *MEASURES, *(f"{kind}s" for kind in KINDS))


class _EventTable(TextOutput):
    def __init__(self, path: PathName, *, overwrite: bool = False) -> None:
        super().__init__(path, overwrite)
        self._events = Events()

    def _write_settled(self, frame: Frame, faces: Sequence[Face]) -> None:
        self._events.write(frame, faces)

    def _finish(self) -> None:
        super()._finish()
        self._events.close()

    def _emit_rows(self, rows: Iterable[Iterable[Any]]) -> None:
        self._emit("".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows))


class EventWriter(_EventTable):
    """A CSV of `person`, `kind`, `start_s` and `duration_s`. Each event is written as it ends.

    Args:
        path: The file, or "-" for standard output.
        overwrite: Whether a file of that name may be replaced.

    Raises:
        FileExistsError: The file exists, and `overwrite` is off.
    """

    def _write_settled(self, frame: Frame, faces: Sequence[Face]) -> None:
        if not self._written:
            self._emit_rows([Event._fields])
        super()._write_settled(frame, faces)
        self._emit_events()

    def _finish(self) -> None:
        super()._finish()
        self._emit_events()

    def _emit_events(self) -> None:
        if self._events.events:
            self._emit_rows(row.values() for row in event_rows(self._events))
            self._events.events.clear()


class PeopleWriter(_EventTable):
    """A CSV with one row for each person: their `PersonSummary`. A measure that is not known is left empty.

    Args:
        path: The file, or "-" for standard output.
        overwrite: Whether a file of that name may be replaced.

    Raises:
        FileExistsError: The file exists, and `overwrite` is off.
    """

    def _finish(self) -> None:
        super()._finish()
        self._emit_rows([PERSON_COLUMNS, *(row.values() for row in person_rows(self._events))])


def event_rows(events: Events) -> list[dict[str, Any]]:
    return [_row(Event._fields, event) for event in events.events]


def person_rows(events: Events) -> list[dict[str, Any]]:
    return [
        _row(
            PERSON_COLUMNS,
            [person, *(getattr(totals, name) for name in MEASURES), *(totals.counts[kind] for kind in KINDS)],
        )
        for person, totals in sorted(events.people.items())
    ]


def _row(names: Sequence[str], cells: Iterable[Any]) -> dict[str, Any]:
    return {name: round(cell, 4) if isinstance(cell, float) else cell for name, cell in zip(names, cells, strict=True)}
