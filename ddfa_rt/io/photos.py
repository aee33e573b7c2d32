"""Still images on disk."""

import os
import re
from pathlib import Path

from PIL import Image, ImageOps

from ddfa_rt.arrays import UInt8Array
from ddfa_rt.images import as_bgr

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".ppm", ".pgm"}


def read_image(path: str | os.PathLike[str]) -> UInt8Array:
    """(H, W, 3) BGR, turned upright as the file's EXIF says."""
    if not Path(path).exists():
        raise FileNotFoundError(f"{path} does not exist.")
    try:
        with Image.open(path) as photo:
            return as_bgr(ImageOps.exif_transpose(photo))
    except Image.UnidentifiedImageError:
        raise ValueError(f"{path} is not a photo in a format that can be read.") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None


def is_photo(path: Path) -> bool:
    """Hidden files, such as the ones that macOS leaves beside photos, are not."""
    return path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".")


def photos_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so 2 comes before 10."""
    photos = list(filter(is_photo, folder.iterdir()))
    if not photos:
        raise FileNotFoundError(f"{folder} holds no photos.")
    return sorted(
        photos,
        key=lambda path: [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.name))],
    )


def write_image(path: Path, image: UInt8Array, suffix: str) -> None:
    """Save a BGR image in the format that a suffix such as ".png" stands for."""
    Image.fromarray(image[..., ::-1]).save(path, Image.registered_extensions()[suffix.lower()])
