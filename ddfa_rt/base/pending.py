"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathName = str | os.PathLike[str]
STANDARD_OUTPUT = "-"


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
            with self.path.open("ab") as file:  # Else a power cut could leave the new name on an empty file.
                os.fsync(file.fileno())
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
