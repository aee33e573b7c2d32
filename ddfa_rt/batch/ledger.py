"""Which tables in an output folder are ours, and what each was made from. docs/batch.md describes the files."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout

from ddfa_rt.base.pending import fitting_name, rename, whole_file
from ddfa_rt.batch.task import Outcome
from ddfa_rt.outputs.details import details_path, place_details

STATE = ".ddfa-rt"
FORMAT = 2  # Of a record and its table's columns. Records of format 1 do not say so.
FORMAT_1_DEFAULTS = {
    "detector": "default",
    "forget_after_s": 1.5,
    "init": "box",
    "max_faces": 8,
    "min_confidence": 0.5,
    "refine": False,
    "smoothing": 1.0,
}
NO_BEARING = ("device", "threads", "model")  # Options that a table does not depend on; the model counts by its digest.
SAMPLE_BYTES = 1 << 16


class Standing(Enum):
    TO_DO = auto()
    DONE = auto()
    OUTDATED = auto()  # Done as asked, but with another release's model, defaults or columns.
    IN_THE_WAY = auto()


class Making(NamedTuple):
    """How a table is made."""

    format: int
    model: str  # Its digest.
    options: dict[str, Any]
    chosen: list[str]  # The options that the user set, "model" among them. The rest may change with a release.

    @classmethod
    def of(cls, model: str, options: dict[str, Any], defaults: dict[str, Any]) -> Self:
        bearing = {name: value for name, value in options.items() if name not in NO_BEARING}
        chosen = [name for name in (*bearing, "model") if options.get(name) != defaults.get(name)]
        return cls(FORMAT, model, json.loads(json.dumps(bearing, default=repr)), sorted(chosen))

    @classmethod
    def recorded(cls, origin: dict[str, Any]) -> "Making":
        if "format" in origin:
            return cls(*(origin[name] for name in cls._fields))
        return cls.of(origin["model"], json.loads(origin["options"]), FORMAT_1_DEFAULTS)._replace(format=1)

    def differences(self, other: "Making") -> set[str]:
        ours, theirs = ({"format": side.format, "model": side.model, **side.options} for side in (self, other))
        return {name for name in ours | theirs if ours.get(name) != theirs.get(name)}


class Ledger:
    """Videos are named relative to their folder. An `origin` is whatever a table depends on, as JSON."""

    def __init__(self, folder: Path, out: Path, making: Making, *, overwrite: bool) -> None:
        self._folder, self._making, self._overwrite = folder.resolve(), making, overwrite
        self._out, self._scratch = out, out / STATE / "scratch"

    def table(self, video: Path) -> Path:
        """The video's whole name is kept, so that clip.mp4 and clip.mkv do not collide."""
        return self._out / video.with_name(fitting_name(video.name, ".csv"))

    @contextmanager
    def held(self) -> Iterator[None]:
        """One job at a time, which clears away what a killed one left half written."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._out / STATE / "lock").acquire(timeout=0)
        except Timeout:
            raise OSError(f"Another job is writing to {self._out}.") from None
        with lock:
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def draft(self) -> Path:
        return self._scratch / uuid.uuid4().hex

    def origin(self, video: Path) -> dict[str, Any]:
        """Size and time do not tell videos apart where a camera has no clock, so three stretches are read too."""
        status, sample = (self._folder / video).stat(), hashlib.sha256()
        if status.st_size:  # Opening a named pipe would wait for ever.
            with (self._folder / video).open("rb") as file:
                for start in (0, status.st_size // 2, max(status.st_size - SAMPLE_BYTES, 0)):
                    file.seek(start)
                    sample.update(file.read(SAMPLE_BYTES))
        stamp = {"bytes": status.st_size, "changed_s": int(status.st_mtime), "sample": sample.hexdigest()}
        return stamp | self._making._asdict()

    def standing(self, video: Path, origin: dict[str, Any]) -> tuple[Standing, str]:
        """What is to be done about a video's table, and any trouble to report."""
        table, record = self.table(video), self._record(video)
        if not table.exists():
            return Standing.TO_DO, ""
        if not (record and table.is_file()):
            return self._in_the_way(f"{table} is not from this command.")
        then, making = record["origin"], Making.recorded(record["origin"])
        if then["bytes"] != origin["bytes"] or then.get("sample", origin["sample"]) != origin["sample"]:
            return self._in_the_way(f"{table} is of another video, which was under {record['folder']}.")
        differences = making.differences(self._making)
        if asked := sorted(differences & {*making.chosen, *self._making.chosen}):
            return self._in_the_way(f"{table} was made with other options ({', '.join(asked)}).")
        if then["changed_s"] != origin["changed_s"]:  # Perhaps only copied, in which case its table comes out the same.
            if not differences:
                return Standing.TO_DO, ""
            return self._in_the_way(f"{table} is from another release, and the video's date has changed since.")
        if self._overwrite and (differences or _digest(table) != record["sha256"]):
            return Standing.TO_DO, ""
        return Standing.OUTDATED if differences else Standing.DONE, record["trouble"]

    def accept(self, video: Path, origin: dict[str, Any], draft: Path, outcome: Outcome) -> None:
        """In this order, a kill at any point leaves the old table with its record, no table, or the new with its."""
        if not draft.exists():
            raise OSError(f"The worker's table did not appear in {self._out}. Every machine must share that folder.")
        table, record, digest = self.table(video), self._record_path(video), _digest(draft)
        kept = table.exists() and not self._overwrite
        if kept and digest != self._record(video).get("sha256"):
            raise FileExistsError(self._in_the_way(f"{table} is of another video, or is not from this command.")[1])
        fields = {"origin": origin, "folder": str(self._folder), "sha256": digest, **outcome._asdict()}
        for path in (table, record):
            path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(new_record := self.draft(), overwrite=False) as path:
            path.write_text(json.dumps(fields), encoding="ascii")
        if self._overwrite:
            table.unlink(missing_ok=True)
        new_record.replace(record)
        if not kept:
            place_details(details_path(draft), table, self._overwrite)
            rename(draft, table, self._overwrite)

    def _in_the_way(self, why: str) -> tuple[Standing, str]:
        if self._overwrite:
            return Standing.TO_DO, ""
        return Standing.IN_THE_WAY, f"{why} It is left as it is: choose another --out, or replace it with --overwrite."

    def _record_path(self, video: Path) -> Path:
        return self._out / STATE / "records" / video

    def _record(self, video: Path) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._record_path(video).read_bytes()))
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
