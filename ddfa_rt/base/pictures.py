"""The pixels of FFmpeg's decoded pictures. `av` is imported only once there is such a picture."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ddfa_rt.base.arrays import UInt8Array

Orientation = tuple[int, int, int, int]  # The turning and mirroring part of a display matrix, by rows.
PQ, HLG, BT2020 = 16, 18, 9  # Transfer curves and primaries, as ITU-T H.273 numbers them.
_PLANAR = re.compile(r"(?:yuv[ja]?4\d\dp|gray)(?:(\d+)le)?|nv\d\d")
_PACKED = {"yuyv422": 0, "uyvy422": 1}  # Where in each two bytes the luma is.


@dataclass(frozen=True, slots=True)
class Picture:
    """An `av.VideoFrame`, and how to stand it upright."""

    frame: Any
    orientation: Orientation | None = None

    def luma(self) -> UInt8Array | None:
        """(H, W), or None if the picture is not stored as luma. At 8 bits it is a view of the decoder's own plane."""
        name, plane = self.frame.format.name, self.frame.planes[0]
        shape, row_bytes = (plane.height, plane.width), plane.line_size
        if name in _PACKED:
            return self._upright(np.ndarray(shape, np.uint8, plane, _PACKED[name], (row_bytes, 2)))
        planar = _PLANAR.fullmatch(name)
        if not planar:
            return None
        if not planar[1]:
            return self._upright(np.ndarray(shape, np.uint8, plane, 0, (row_bytes, 1)))
        deep, luma = np.ndarray(shape, "<u2", plane, 0, (row_bytes, 2)), np.empty(shape, np.uint8)
        np.right_shift(deep, int(planar[1]) - 8, out=luma, casting="unsafe")
        return self._upright(luma)

    def bgr(self) -> UInt8Array:
        """(H, W, 3), with HDR tone-mapped."""
        frame = self.frame
        if frame.color_trc not in (PQ, HLG):
            return self._upright(reformatted(frame, format="bgr24").to_ndarray())
        from ddfa_rt.base.hdr import tone_map

        signal = reformatted(frame, format="rgb48le").to_ndarray()
        return self._upright(tone_map(signal, hlg=frame.color_trc == HLG, wide_gamut=frame.color_primaries == BT2020))

    def _upright(self, pixels: UInt8Array) -> UInt8Array:
        if self.orientation is None:
            return pixels
        a, b, c, d = self.orientation
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def orientation_of(frame: Any) -> Orientation | None:
    from av.sidedata.sidedata import SideDataContainer

    # A new container, since the frame's own makes a reference cycle, and frames would pile up until it was collected.
    matrix: Any = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return None
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    return a, b, c, d


def reformatted(frame: Any, **settings: Any) -> Any:
    """`frame.reformat` would leave its threads with the frame, and a forked child would wait for them for ever."""
    from av.video.reformatter import VideoReformatter

    return VideoReformatter().reformat(frame, **settings)
