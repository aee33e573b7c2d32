"""Still images on disk."""

import os
import re
from collections.abc import Generator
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


def photos_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so 2 comes before 10."""
    photos = list(filter(is_photo, folder.iterdir()))
    if not photos:
        raise FileNotFoundError(f"{folder} holds no photos.")
    if all(re.fullmatch(r"\d+(\.\d+)?", path.stem) for path in photos):  # Named by their times.
        return sorted(photos, key=lambda path: (float(path.stem), path.name))
    return sorted(
        photos,
        key=lambda path: [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.name))],
    )


def write_image(path: Path, image: UInt8Array, suffix: str) -> None:
    """Save a BGR image in the format that a suffix such as ".png" stands for."""
    Image.fromarray(image[..., ::-1]).save(path, Image.registered_extensions()[suffix.lower()])
