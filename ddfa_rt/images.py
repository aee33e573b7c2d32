"""Images as callers have them, turned into the byte arrays that the kernels read."""

from typing import Any

import numpy as np

from ddfa_rt.base.arrays import UInt8Array

MAX_SIDE, MAX_PIXELS = 32_768, 300_000_000
BAND_PIXELS = 40_000  # Converted at a time, so that the steps of a conversion stay in the cache.
PLANAR_FORMATS = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}


class Frame:
    """One upright picture of a video. Its pixels are converted to BGR only if `image` is read."""

    def __init__(self, image: Any, time_s: float, index: int) -> None:
        self._source = image
        self._image: UInt8Array | None = None
        self.time_s, self.index = time_s, index

    @property  # Not cached_property, whose lock in Python 3.11 would let one thread convert at a time.
    def image(self) -> UInt8Array:
        """(H, W, 3) BGR."""
        if self._image is None:
            pixels = as_bytes(self._source)
            self._image = pixels if pixels.shape[2:] == (3,) and pixels.flags.c_contiguous else as_bgr(pixels)
        return self._image

    @image.setter
    def image(self, pixels: UInt8Array) -> None:
        self._image = pixels

    def for_tracking(self) -> UInt8Array:
        """The decoder's own luma plane where there is one, which costs nothing."""
        source = self._source
        if self._image is not None or not hasattr(source, "planes") or source.format.name not in PLANAR_FORMATS:
            return as_bytes(self.image)
        plane = source.planes[0]
        luma = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
        return _as_displayed(luma, source)

    def __reduce__(self) -> tuple[object, ...]:
        return Frame, (self.image, self.time_s, self.index)

    def __repr__(self) -> str:
        return f"Frame(index={self.index}, time_s={self.time_s:.3f})"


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
    if not (0 < shape[0] <= MAX_SIDE and 0 < shape[1] <= MAX_SIDE and shape[0] * shape[1] <= MAX_PIXELS):
        raise ValueError(
            f"image has shape {shape}; the limits are 1 to {MAX_SIDE:,} pixels a side and {MAX_PIXELS:,} in all."
        )
    return image if image.dtype == np.uint8 else _to_bytes(image)


def as_bgr(image: Any) -> UInt8Array:
    """A new (H, W, 3) byte array."""
    pixels = as_bytes(image)
    return np.array(pixels[..., :3], order="C") if pixels.ndim == 3 else np.dstack([pixels] * 3)


def _as_displayed(pixels: UInt8Array, picture: Any) -> UInt8Array:
    """A view that is turned and mirrored as an av frame's display matrix says."""
    from av.sidedata.sidedata import SideDataContainer

    # A new container, since the frame's own makes a reference cycle, and frames would pile up until it was collected.
    matrix: Any = SideDataContainer(picture).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return pixels
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _as_array(image: Any) -> np.ndarray:
    if isinstance(image, Frame):
        return image.image
    if hasattr(image, "to_ndarray"):  # An av frame.
        return _as_displayed(image.to_ndarray(format="bgr24"), image)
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
