"""What every output has in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from ddfa_rt.base.pending import PathName, PendingFile
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.io.forking import is_inherited, keep_from_children


class Output(ABC):
    """Takes each frame with its faces. A `with` block ends in `close()`, or after an exception in `close_early()`."""

    @abstractmethod
    def write(self, frame: Frame, faces: Sequence[Face]) -> None:
        """Add one frame.

        Args:
            frame: The frame, as `read_video` gave it.
            faces: Its faces, which may be none.
        """

    def close(self) -> None:  # noqa: B027
        """Finish the output. Closing it again does nothing."""

    def close_early(self) -> None:
        """Finish an output that has had only some of the frames."""
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.close_early()
        else:
            self.close()


class FileOutput(Output):
    """A file that appears when it is closed. With no frames, or after a failed write, none is left."""

    def __init__(self, path: PathName, overwrite: bool) -> None:
        self._file = PendingFile(path, overwrite)
        self._written = 0
        self._closed = False
        keep_from_children(self)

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
        """Finish the file and give it its name.

        Raises:
            FileExistsError: Another program took the name meanwhile, and `overwrite` is off. Both files are kept,
                and the message says where this one is.
            OSError: The file could not be written. Nothing is left of it.
        """
        if beside := self._close(whole=True):
            raise FileExistsError(f"{self._file.name} was made by another program meanwhile, so ours is {beside}.")

    def close_early(self) -> None:
        """Keep the frames so far. Even with `overwrite` they replace no file: they go beside it, with a warning."""
        if beside := self._close(whole=False):
            warnings.warn(
                f"{self._file.name} is left as it was, since this run stopped early. Its frames are in {beside}.",
                stacklevel=2,
            )

    def _close(self, *, whole: bool) -> Path | None:
        if self._closed or is_inherited(self):
            return None
        self._closed = True
        if self._file.failed or not self._written:
            with suppress(OSError):
                self._release()
            self._file.discard()
            return None
        with self._file.guard():
            try:
                self._finish()
            finally:
                self._release()
            return self._commit(whole=whole)

    def _commit(self, *, whole: bool) -> Path | None:
        return self._file.commit_or_set_aside(whole=whole)

    @abstractmethod
    def _write(self, frame: Frame, faces: Sequence[Face]) -> None: ...

    def _finish(self) -> None:
        """Write whatever ends the file."""

    def _release(self) -> None:
        """Close the handles."""


def close_all(outputs: Sequence[Output], *, whole: bool) -> None:
    """Close each, so that one's failure does not make the others count as stopped early."""
    with ExitStack() as closing:
        for output in outputs:
            closing.callback(output.close if whole else output.close_early)
