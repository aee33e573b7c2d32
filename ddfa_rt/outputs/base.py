"""What every output has in common, and files that appear whole or not at all."""

import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from ddfa_rt.face import Face
from ddfa_rt.images import Frame

PathName = str | os.PathLike[str]
STANDARD_OUTPUT = "-"


class Output(ABC):
    @abstractmethod
    def write(self, frame: Frame, faces: Sequence[Face]) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Finish what was written so far."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class PendingFile:
    """Written under another name beside its target, and renamed once whole. A pipe or a device is written directly."""

    def __init__(self, path: PathName, overwrite: bool) -> None:
        self.name, self.path, self.failed = os.fspath(path), Path(path), False
        self._target = self.path.resolve()
        if self.path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; expected a file's name.")
        self._direct = path == STANDARD_OUTPUT or (self.path.exists() and not self.path.is_file())
        if self._direct:
            return
        if self._target.exists() and not overwrite:
            raise FileExistsError(f"{path} exists. Choose another name, or allow it with --overwrite (overwrite=True).")
        self.path = self._target.with_name(f"{self._target.name[:60]}.{secrets.token_hex(3)}.partial")
        with self.guard():
            self.path.touch(self._target.stat().st_mode & 0o777 if self._target.exists() else 0o666, exist_ok=False)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """A failure inside removes the file, and is reported under the name that the caller knows."""
        try:
            yield
        except BaseException as error:
            self.discard()
            if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
                raise OSError(error.errno, f"{self.name} could not be written: {error.strerror or error}.") from None
            raise

    def commit(self) -> None:
        if not (self.failed or self._direct):
            self.path.replace(self._target)

    def discard(self) -> None:
        self.failed = True
        if not self._direct:
            with suppress(OSError):
                self.path.unlink()


@contextmanager
def whole_file(path: PathName, overwrite: bool) -> Iterator[Path]:
    file = PendingFile(path, overwrite)
    with file.guard():
        yield file.path
        file.commit()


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
