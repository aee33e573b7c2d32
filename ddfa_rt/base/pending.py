"""Files that appear whole or not at all, and that replace nothing unasked."""

import hashlib
import itertools
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathName = str | os.PathLike[str]
STANDARD_OUTPUT = "-"
LONGEST_NAME = 255  # Bytes, on the usual file systems.


class PendingFile:
    """Written under another name beside its target, and renamed once whole. A pipe or a device is written directly."""

    def __init__(self, path: PathName, overwrite: bool) -> None:
        self.name, self.path, self.failed = os.fspath(path), Path(path), False
        self._target, self._overwrite = self.path.resolve(), overwrite
        if self.path.is_dir() or self.name.endswith(("/", os.sep)):
            raise IsADirectoryError(f"{path} is a folder; expected a file's name.")
        self.direct = path == STANDARD_OUTPUT or (self.path.exists() and not self.path.is_file())
        if self.direct:
            return
        if self._target.exists() and not overwrite:
            raise self._exists()
        self.path = self._target.with_name(fitting_name(self._target.name, f".{secrets.token_hex(3)}.partial"))
        with self.guard():
            self.path.touch(self._target.stat().st_mode & 0o777 if self._target.exists() else 0o666, exist_ok=False)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """A failure inside removes the file, and is reported under the name that the caller knows."""
        try:
            yield
        except BaseException as error:
            self.discard()
            if isinstance(error, OSError) and not isinstance(error, BrokenPipeError | FileExistsError):
                raise OSError(error.errno, f"{self.name} could not be written: {error.strerror or error}.") from None
            raise

    def commit(self) -> None:
        """Give the file its name. Raises `FileExistsError` if that was taken meanwhile and may not be replaced."""
        if self._flushed():
            try:
                rename(self.path, self._target, self._overwrite)
            except FileExistsError:
                raise self._exists() from None

    def commit_or_set_aside(self, *, whole: bool) -> Path | None:
        """Like `commit`, for work that is too dear to lose. A file that is not `whole` replaces nothing.

        Returns:
            None, or where the name was taken, the free one beside it that the file got: `talk.2.csv` for `talk.csv`.
        """
        if not self._flushed():
            return None
        with suppress(FileExistsError):
            rename(self.path, self._target, self._overwrite and whole)
            return None
        return rename_beside(self.path, self._target)

    def discard(self) -> None:
        self.failed = True
        if not self.direct:
            with suppress(OSError):
                self.path.unlink()

    def _flushed(self) -> bool:
        """Whether there is a file to rename. It is put on the disk first, or a power cut could leave it empty."""
        if self.failed or self.direct:
            return False
        with self.path.open("ab") as file:
            os.fsync(file.fileno())
        return True

    def _exists(self) -> FileExistsError:
        return FileExistsError(
            f"{self.name} exists. Choose another name, or allow it with --overwrite (overwrite=True)."
        )


@contextmanager
def whole_file(path: PathName, overwrite: bool) -> Iterator[Path]:
    file = PendingFile(path, overwrite)
    with file.guard():
        yield file.path
        file.commit()


def rename(source: Path, target: Path, overwrite: bool) -> None:
    """Without `overwrite`, only one of several processes gets a name, and the others get `FileExistsError`."""
    if not overwrite:
        try:
            os.link(source, target)
        except OSError:  # A memory card's FAT has no links.
            target.touch(exist_ok=False)
        else:
            source.unlink()
            return
    source.replace(target)


def rename_beside(source: Path, taken: Path) -> Path:
    """Give a file the first free name among `talk.2.csv`, `talk.3.csv`, ... for `talk.csv`."""
    for number in itertools.count(2):
        beside = taken.with_name(fitting_name(taken.stem, f".{number}{taken.suffix}"))
        with suppress(FileExistsError):
            rename(source, beside, overwrite=False)
            break
    return beside


def fitting_name(stem: str, ending: str) -> str:
    """The two joined. Where that is too long for a file's name, the stem's end gives way to its checksum."""
    if len(os.fsencode(stem + ending)) <= LONGEST_NAME:
        return stem + ending
    ending = f"-{hashlib.sha256(os.fsencode(stem)).hexdigest()[:8]}{ending}"
    while stem and len(os.fsencode(stem + ending)) > LONGEST_NAME:
        stem = stem[:-1]
    return stem + ending
