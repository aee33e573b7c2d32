"""Which tables in an output folder are ours, and what each was made from. docs/batch.md describes the files."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ddfa_rt.base.pending import whole_file
from ddfa_rt.batch.task import Outcome

STATE = ".ddfa-rt"


class Ledger:
    """Videos are named relative to their folder. An `origin` is whatever a table depends on, as JSON."""

    def __init__(self, folder: Path, out: Path) -> None:
        self._folder = str(folder.resolve())
        self._out, self._scratch = out, out / STATE / "scratch"

    def table(self, video: Path) -> Path:
        """The video's whole name is kept, so that clip.mp4 and clip.mkv do not collide."""
        return self._out / f"{video}.csv"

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

    def finished(self, video: Path, origin: Any) -> Outcome | None:
        record = self._record(video)
        if record.get("origin") == origin and self.table(video).is_file():
            return Outcome(record["frames"], record["trouble"])
        return None

    def objection(self, video: Path, origin: Any) -> str:
        """Why the file in this table's place must not be replaced unasked, if there is a reason."""
        table, record = self.table(video), self._record(video)
        if not table.exists():
            return ""
        if not table.is_file() or _digest(table) != record.get("sha256"):
            return f"{table} was edited, or is not from this command."
        if record["folder"] != self._folder and record["origin"]["bytes"] != origin["bytes"]:  # Cameras reuse names.
            return f"{table} is of another video, under {record['folder']}."
        return ""

    def accept(self, video: Path, origin: Any, draft: Path, outcome: Outcome) -> None:
        """In this order, a kill at any point leaves the old table with its record, no table, or the new with its."""
        if not draft.exists():
            raise OSError(f"The worker's table did not appear in {self._out}. Every machine must share that folder.")
        table, record = self.table(video), self._record_path(video)
        fields = {"origin": origin, "folder": self._folder, "sha256": _digest(draft), **outcome._asdict()}
        for path in (table, record):
            path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(new_record := self.draft(), overwrite=False) as path:
            path.write_text(json.dumps(fields), encoding="ascii")
        table.unlink(missing_ok=True)
        new_record.replace(record)
        draft.replace(table)

    def _record_path(self, video: Path) -> Path:
        return self._out / STATE / "records" / video

    def _record(self, video: Path) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._record_path(video).read_bytes()))
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
