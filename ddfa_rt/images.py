"""Images as callers have them, turned into the byte arrays that the kernels read."""

from typing import Any

import numpy as np

from ddfa_rt.base.arrays import ImageLike, UInt8Array
from ddfa_rt.base.pictures import Picture, orientation_of

MAX_SIDE, MAX_PIXELS = 32_768, 300_000_000
LIMITS = f"the limits are 1 to {MAX_SIDE:,} pixels a side and {MAX_PIXELS:,} in all"
BAND_PIXELS = 40_000  # Converted at a time, so that the steps of a conversion stay in the cache.
CHECKSUM_WORDS = 128  # Summed together. Short runs show pixels that were moved, as well as ones that were changed.


class Frame:
    """One upright picture of a video, with its time.

    A decoded frame is tracked on the decoder's luma, and converted to BGR only when `image` is read. Reading `image`
    never changes the faces found. Once `image` is assigned or drawn on, it is what gets tracked.

    Args:
        image: An array of height x width, or x 1, 3 or 4 channels; a PIL image; an `av` frame; or a torch tensor.
        time_s: Seconds from the start of the video.
        index: The frame's number, from 0.

    Attributes:
        time_s: Seconds from the start of the video. For a live source, from its first frame's arrival.
        index: The frame's number, from 0. It skips the frames of a live source that were not taken in time.
    """

    def __init__(self, image: ImageLike | Picture, time_s: float, index: int) -> None:
        self._source: Any = Picture(image, orientation_of(image)) if hasattr(image, "to_ndarray") else image
        self._image: UInt8Array | None = None
        self._checksum: bytes | None = None  # Of `image`, when it was first handed out.
        self.time_s: float = time_s
        self.index: int = index

    @property  # Not cached_property, whose lock in Python 3.11 would let one thread convert at a time.
    def image(self) -> UInt8Array:
        """The pixels as (H, W, 3) BGR bytes. HDR video is tone-mapped."""
        pixels = self._pixels()
        if self._checksum is None and isinstance(self._source, (Picture, _Luma)):
            self._checksum = _checksum(pixels)
        return pixels

    @image.setter
    def image(self, pixels: UInt8Array) -> None:
        if pixels is not self._image:
            self._image, self._source = pixels, None

    def for_tracking(self) -> UInt8Array:
        """The bytes that a tracker reads: (H, W) luma where the decoder gave it and `image` is unchanged."""
        luma = self._luma()
        return as_bytes(self._pixels()) if luma is None else luma

    def _luma(self) -> UInt8Array | None:
        if not isinstance(self._source, (Picture, _Luma)):
            return None
        return self._source.luma() if self._checksum is None or self._checksum == _checksum(self._pixels()) else None

    def _pixels(self) -> UInt8Array:
        if self._image is None:
            pixels = as_bytes(self._source)
            self._image = pixels if pixels.shape[2:] == (3,) and pixels.flags.c_contiguous else as_bgr(pixels)
        return self._image

    def __reduce__(self) -> tuple[object, ...]:
        """The luma goes along, so that a copy is tracked exactly as the original."""
        pixels, luma = self._pixels(), self._luma()
        state = None if luma is None else {"_source": _Luma(luma), "_image": pixels}
        return Frame, (pixels, self.time_s, self.index), state

    def __repr__(self) -> str:
        return f"Frame(index={self.index}, time_s={self.time_s:.3f})"


class _Luma:
    """Stands for a `Picture` in a copy of its `Frame`."""

    def __init__(self, plane: UInt8Array) -> None:
        self._plane = plane

    def luma(self) -> UInt8Array:
        return self._plane


def _checksum(pixels: UInt8Array) -> bytes:
    flat = pixels.reshape(-1)
    whole = len(flat) - len(flat) % (8 * CHECKSUM_WORDS)
    return bytes(flat[:whole].view(np.uint64).reshape(-1, CHECKSUM_WORDS).sum(1).tobytes() + flat[whole:].tobytes())


def within_limits(width: int, height: int) -> bool:
    return 0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS


def as_bytes(image: Any) -> UInt8Array:
    """(H, W) or (H, W, 3 or 4) bytes. A byte array is returned as it is, whatever its strides."""
    pixels: UInt8Array = checked_bytes(image if isinstance(image, np.ndarray) else _as_array(image))
    return pixels


def checked_bytes(image: Any) -> Any:
    """`as_bytes` for an array of NumPy or of CuPy, which stays one."""
    shape = image.shape
    if len(shape) != 2 and (len(shape) != 3 or shape[2] not in (3, 4)):
        if len(shape) != 3 or shape[2] != 1:
            hint = " Try image.transpose(1, 2, 0)." if len(shape) == 3 and shape[0] in (1, 3, 4) else ""
            raise ValueError(
                f"image has shape {shape}; expected height x width, or height x width x 1, 3 or 4 channels.{hint}"
            )
        image = image[..., 0]
    if not within_limits(shape[1], shape[0]):
        raise ValueError(f"image has shape {shape}; {LIMITS}.")
    return image if image.dtype == np.uint8 else _to_bytes(image)


def as_bgr(image: Any) -> UInt8Array:
    """A new (H, W, 3) byte array."""
    pixels = as_bytes(image)
    return np.array(pixels[..., :3], order="C") if pixels.ndim == 3 else np.dstack([pixels] * 3)


def _as_array(image: Any) -> np.ndarray:
    if isinstance(image, Frame):
        return image._pixels()
    if isinstance(image, Picture):
        return image.bgr()
    if hasattr(image, "to_ndarray"):  # An av frame.
        return Picture(image, orientation_of(image)).bgr()
    if hasattr(image, "getbands"):  # A PIL image, which may hold palette numbers or CMYK.
        return _from_pillow(image)
    if hasattr(image, "detach"):  # A torch tensor.
        return np.asarray(image.detach().cpu())
    if hasattr(image, "__cuda_array_interface__") and hasattr(image, "get"):  # A CuPy array.
        return np.asarray(image.get())
    if not hasattr(image, "__array__"):
        raise TypeError(
            f"image is of type {type(image).__name__}; expected an array. read_image and read_video open files."
        )
    return np.asarray(image)


def _from_pillow(image: Any) -> np.ndarray:
    """Each of Pillow's steps copies the picture, even with nothing to do."""
    from PIL import ExifTags, ImageOps

    image.load()  # A TIFF turns itself here.
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.getbands()[0] in "IF":
        return np.asarray(image)
    colour = image if image.mode == "RGB" else image.convert("RGB")
    return np.frombuffer(colour.tobytes("raw", "BGR"), np.uint8).reshape(image.height, image.width, 3)


def _to_bytes(image: Any) -> Any:
    """Whole numbers keep their top 8 bits in use; floats run from 0 to 1 or from 0 to 255."""
    if image.dtype.kind not in "uif":
        raise TypeError(f"image has dtype {image.dtype}; expected integers or floats.")
    if image.ndim == 3:
        image = image[..., :3]  # Alpha must not set the range.
    low, high = float(image.min()), float(image.max())
    if not np.isfinite(low + high):
        raise ValueError("image holds NaN or infinity.")
    if low < -0.25 * max(high, 1):  # Resampling overshoots a little; a normalised tensor is far below 0.
        raise ValueError(
            f"image holds values from {low:g} to {high:g}; expected 0 to 1 or 0 to 255. Undo its normalisation."
        )
    divisor = 0
    if image.dtype.kind != "f" or high >= 300:
        usual_high = high if high < 256 else np.quantile(image[::3, ::3], 0.999)  # Not a sensor's few stuck pixels.
        divisor = 2 ** max(int(usual_high).bit_length() - 8, 0)

    def converted(band: Any) -> Any:
        scaled = band // divisor if divisor else band * np.float32(255 if high < 2 else 1) + np.float32(0.5)
        return scaled.clip(0, 255).astype(np.uint8)

    if not isinstance(image, np.ndarray):
        return converted(image)
    result, rows = np.empty(image.shape, np.uint8), max(BAND_PIXELS // image.shape[1], 1)
    for top in range(0, len(image), rows):
        result[top : top + rows] = converted(image[top : top + rows])
    return result
