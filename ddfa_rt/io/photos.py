"""Still images on disk, and folders of them."""

import os
import re
import struct
import threading
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageSequence

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.images import LIMITS, as_bgr, within_limits
from ddfa_rt.io.secrets import safe_name

# What `write_image` can write, and what is only read.
PHOTO_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".webp", ".avif", ".gif"),
    *(".bmp", ".tif", ".tiff", ".tga", ".ppm", ".pgm", ".pnm"),
}
HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
# Notes that programs keep beside photos. No picture is lost by passing over them.
SIDECAR_SUFFIXES = {".aae", ".csv", ".db", ".ini", ".json", ".jsonl", ".md", ".pts", ".txt", ".xml", ".xmp"}

JPEG_END = b"\xff\xd9"
# Noise around each restart marker, so that a decoder which still wants data takes it wherever it had stopped.
JPEG_FILLER = b"".join(bytes([*range(7, 255, 13), 0xFF, 0xD0 + number % 8]) for number in range(16))

_pillows_limit = threading.Lock()
if hasattr(os, "register_at_fork"):  # Or a child could be left with it locked.
    os.register_at_fork(
        before=_pillows_limit.acquire, after_in_parent=_pillows_limit.release, after_in_child=_pillows_limit.release
    )


def read_image(path: str | os.PathLike[str]) -> UInt8Array:
    """Read a photo, turned upright as its file says.

    Args:
        path: A JPEG, HEIC, PNG, WebP, AVIF, TIFF or any other file that Pillow reads, of any depth or palette.

    Returns:
        (H, W, 3) BGR bytes. Of a file with several pictures, the first or primary one.

    Raises:
        FileNotFoundError: The file does not exist.
        ValueError: It is not a photo, is damaged, or has over 32,768 pixels a side or 300 million in all.
    """
    check_exists(path)
    with closing(pages(Path(path))) as images:
        return next(images)[0]


def check_exists(path: str | os.PathLike[str]) -> None:
    if not os.path.exists(path):  # noqa: PTH110  # Path.exists raises for a long URL, and quotes it.
        raise FileNotFoundError(f"{safe_name(os.fspath(path))} does not exist.")


def pages(path: Path) -> Generator[tuple[UInt8Array, float], None, None]:
    """Each picture of a file that may be animated, and the seconds that it lasts; 0 if the file does not say."""
    check_exists(path)
    try:
        with path.open("rb") as opened:
            file = opened if opened.seekable() else BytesIO(opened.read())
            try:
                yield from _pillow_pages(file)
            except Image.UnidentifiedImageError:
                yield _heif(file), 0.0
    except Image.UnidentifiedImageError:
        raise ValueError(f"{path} is not a photo in a format that can be read.") from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read: {str(error).rstrip('.')}.") from None


def _pillow_pages(file: BinaryIO) -> Iterator[tuple[UInt8Array, float]]:
    with _opened(file) as photo:
        # A phone's JPEG may hold a preview or a depth map after the photo.
        is_jpeg = photo.format in ("JPEG", "MPO")
        for page in [photo] if is_jpeg else ImageSequence.Iterator(photo):
            try:
                pixels = _pixels(page)
            except OSError:
                if not is_jpeg or (mended := _jpeg_with_no_end(file)) is None:
                    raise
                pixels = mended
            yield pixels, page.info.get("duration", 0) / 1000


def _opened(file: BinaryIO) -> Image.Image:
    with _our_limits_alone():
        return Image.open(file)


def _pixels(page: Image.Image) -> UInt8Array:
    _check_size(*page.size)
    is_large = page.width * page.height > (Image.MAX_IMAGE_PIXELS or 0)
    with _our_limits_alone() if is_large and page.format == "TIFF" else nullcontext():  # It checks again as it loads.
        return as_bgr(page)


def _check_size(width: int, height: int) -> None:
    if not within_limits(width, height):
        raise ValueError(f"it has {width:,} x {height:,} pixels; {LIMITS}")


@contextmanager
def _our_limits_alone() -> Iterator[None]:
    """Pillow's limit is lower than a phone's 200 megapixels, and can be set only for the whole process."""
    with _pillows_limit:
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before


def _jpeg_with_no_end(file: BinaryIO) -> UInt8Array | None:
    """The photo, if all that it lacks is its end marker: then whatever is put before a new one changes no pixel."""
    file.seek(0)
    data = file.read().removesuffix(JPEG_END[:1])
    with suppress(OSError):
        plain, filled = (_pixels(_opened(BytesIO(data + filler + JPEG_END))) for filler in (b"", JPEG_FILLER))
        if np.array_equal(plain, filled):
            return plain
    return None


def _heif(file: BinaryIO) -> UInt8Array:
    import av  # Slow to import, and no other photo needs it.

    from ddfa_rt.io.heif import Heif, is_heif

    file.seek(0)
    if not is_heif(header := file.read(12)):
        raise Image.UnidentifiedImageError
    try:
        photo = Heif(header + file.read())
        _check_size(*photo.size)
        return photo.bgr()
    except (LookupError, EOFError, ZeroDivisionError, struct.error, av.FFmpegError):
        raise ValueError("it is a HEIC photo that is cut short or damaged") from None


def is_photo(path: Path) -> bool:
    """Hidden files, such as the ones that macOS leaves beside photos, are not."""
    return path.suffix.lower() in PHOTO_SUFFIXES | HEIF_SUFFIXES and not path.name.startswith(".")


def photos_under(folder: Path) -> list[Path]:
    """The photos at any depth: a folder's own in the order of their numbers, then each subfolder's.

    Hidden names are skipped, and other files are counted in a warning. Links are followed, and a folder that is
    reached twice counts once.
    """
    return _photos_among(list(_files(folder, set())), folder)


def photos_in(folder: Path) -> list[Path]:
    """The frames of one video: the folder's own photos, or its subfolders' if it has none.

    Subfolders beside frames tend to hold other versions of them, so they are named in a warning instead.
    """
    files = list(_files(folder, set()))
    own = [path for path in files if path.parent == folder]
    if not any(map(is_photo, own)):
        return _photos_among(files, folder)
    if deeper := [path.relative_to(folder).parts[0] for path in files if path.parent != folder and is_photo(path)]:
        warnings.warn(
            f"{folder} has its own frames, so {_count(deeper, 'photo')} in subfolders ({_some(deeper)}) went unread.",
            stacklevel=3,
        )
    return _photos_among(own, folder)


def _photos_among(files: list[Path], folder: Path) -> list[Path]:
    photos = list(filter(is_photo, files))
    others = [path.suffix.lower() or "no suffix" for path in files if not is_photo(path)]
    others = [suffix for suffix in others if suffix not in SIDECAR_SUFFIXES]
    unread = f"{_count(others, 'file')} of another kind ({_some(others)})"
    if not photos:
        raise FileNotFoundError(f"{folder} holds no photos{f', only {unread}' if others else ''}.")
    if others:
        warnings.warn(f"In {folder}, {unread} went unread.", stacklevel=4)
    return photos


def _count(things: list[str], noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:8] + ["..."] * (len(distinct) > 8))


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    subfolders = {path for path in entries if path.is_dir()}
    yield from _in_order([path for path in entries if path not in subfolders and is_photo(path)])
    yield from sorted(path for path in entries if path not in subfolders and not is_photo(path))
    for subfolder in _in_order(list(subfolders)):
        try:
            yield from _files(subfolder, seen)
        except PermissionError:  # Such as a card's lost+found.
            warnings.warn(f"{subfolder} went unread: permission is denied.", stacklevel=1)


def _in_order(paths: list[Path]) -> list[Path]:
    """In the order of their numbers, so 2 comes before 10."""
    if all(re.fullmatch(r"\d+(\.\d+)?", path.stem) for path in paths):  # Named by their times.
        return sorted(paths, key=lambda path: (float(path.stem), path.name))
    return sorted(
        sorted(paths),
        key=lambda path: [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.name))],
    )


def write_image(path: Path, image: UInt8Array, suffix: str) -> None:
    """Save a BGR image in the format that a suffix such as ".png" stands for."""
    Image.fromarray(image[..., ::-1]).save(path, Image.registered_extensions()[suffix.lower()])
