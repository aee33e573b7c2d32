"""Still images on disk."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageSequence

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.images import as_bgr
from ddfa_rt.io.secrets import redact

PHOTO_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".avif",
    ".ppm",
    ".pgm",
    ".gif",
    ".jp2",
    ".mpo",
}
UNREADABLE_SUFFIXES = {".heic", ".heif"}  # Listed all the same, so that they are refused aloud and not passed over.


def read_image(path: str | os.PathLike[str]) -> UInt8Array:
    """(H, W, 3) BGR, turned upright as the file's EXIF says."""
    with closing(pages(Path(path))) as images:
        return next(images)[0]


def pages(path: Path) -> Generator[tuple[UInt8Array, float], None, None]:
    """Each picture of a file that may be animated, and the seconds that it lasts; 0 if the file does not say."""
    if not path.exists():
        raise FileNotFoundError(f"{redact(str(path))} does not exist.")
    try:
        with Image.open(path) as photo:
            # A phone's JPEG may hold a preview or a depth map after the photo.
            for page in [photo] if photo.format == "MPO" else ImageSequence.Iterator(photo):
                yield as_bgr(page), page.info.get("duration", 0) / 1000
    except Image.UnidentifiedImageError:
        advice = " Convert it to JPEG." if path.suffix.lower() in UNREADABLE_SUFFIXES else ""
        raise ValueError(f"{path} is not a photo in a format that can be read.{advice}") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None


def is_photo(path: Path) -> bool:
    """Hidden files, such as the ones that macOS leaves beside photos, are not."""
    return path.suffix.lower() in PHOTO_SUFFIXES | UNREADABLE_SUFFIXES and not path.name.startswith(".")


def photos_under(folder: Path) -> list[Path]:
    """The photos at any depth: a folder's own in the order of their numbers, then each subfolder's.

    Hidden names are skipped. Links are followed, and a folder that is reached twice counts once.
    """
    photos = list(_walk(folder, set()))
    if not photos:
        raise FileNotFoundError(f"{folder} holds no photos.")
    return photos


def photos_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so 2 comes before 10."""
    photos = list(filter(is_photo, folder.iterdir()))
    if not photos:
        raise FileNotFoundError(f"{folder} holds no photos.")
    return _in_order(photos)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    yield from _in_order([path for path in entries if is_photo(path) and not path.is_dir()])
    for subfolder in _in_order([path for path in entries if path.is_dir()]):
        yield from _walk(subfolder, seen)


def _in_order(paths: list[Path]) -> list[Path]:
    if all(re.fullmatch(r"\d+(\.\d+)?", path.stem) for path in paths):  # Named by their times.
        return sorted(paths, key=lambda path: (float(path.stem), path.name))
    return sorted(
        paths,
        key=lambda path: [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.name))],
    )


def write_image(path: Path, image: UInt8Array, suffix: str) -> None:
    """Save a BGR image in the format that a suffix such as ".png" stands for."""
    Image.fromarray(image[..., ::-1]).save(path, Image.registered_extensions()[suffix.lower()])
