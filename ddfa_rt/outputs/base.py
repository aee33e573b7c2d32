"""What every output has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from ddfa_rt.base.pending import PathName, PendingFile
from ddfa_rt.face import Face
from ddfa_rt.images import Frame


class Output(ABC):
    @abstractmethod
    def write(self, frame: Frame, faces: Sequence[Face]) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Finish what was written so far."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class FileOutput(Output):
    """Closing keeps the frames so far, whatever stopped the run. With none, or a failed write, no file is left."""

    def __init__(self, path: PathName, overwrite: bool) -> None:
        self._file = PendingFile(path, overwrite)
        self._written = 0
        self._closed = False

    def write(self, frame: Frame, faces: Sequence[Face]) -> None:
        if self._closed or self._file.failed:
            raise ValueError(f"{self._file.name} is closed.")
        try:
            self._write(frame, faces)
        except Exception:  # Not Ctrl-C, after which the frames so far are kept.
            with self._file.guard():
                raise
        self._written += 1

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._file.failed or not self._written:
            with suppress(OSError):
                self._release()
            self._file.discard()
            return
        with self._file.guard():
            try:
                self._finish()
            finally:
                self._release()
            self._file.commit()

    @abstractmethod
    def _write(self, frame: Frame, faces: Sequence[Face]) -> None: ...

    def _finish(self) -> None:
        """Write whatever ends the file."""

    def _release(self) -> None:
        """Close the handles."""
