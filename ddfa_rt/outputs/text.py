"""What the outputs that are text share."""

import sys
from typing import TextIO

from ddfa_rt.base.pending import STANDARD_OUTPUT, PathName
from ddfa_rt.outputs.settling import SettledOutput


class TextOutput(SettledOutput):
    """The path "-" is standard output, which is flushed after each frame."""

    def __init__(self, path: PathName, overwrite: bool) -> None:
        super().__init__(path, overwrite)
        self._text: TextIO = sys.stdout
        if path != STANDARD_OUTPUT:
            self._text = self._file.path.open("w", encoding="utf-8", errors="surrogateescape", newline="")

    def _emit(self, text: str) -> None:
        self._text.write(text)
        if self._text is sys.stdout:
            self._text.flush()

    def _release(self) -> None:
        if self._text is not sys.stdout:
            self._text.close()
