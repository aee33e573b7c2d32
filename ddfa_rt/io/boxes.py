"""The nested boxes that MP4, MOV and HEIF files are made of."""

import os
from collections.abc import Iterator
from typing import BinaryIO


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The type and the content's length of each box from here on, with the file placed at that content.

    The length is what the box claims, which in a file cut short is more than there is.
    """
    start, end = file.tell(), file.seek(0, os.SEEK_END)
    while start + 8 <= end:
        file.seek(start)
        size, kind = int.from_bytes(file.read(4)), file.read(4)
        size = int.from_bytes(file.read(8)) if size == 1 else size or end - start
        if size < file.tell() - start:
            return
        yield kind, start + size - file.tell()
        start += size
