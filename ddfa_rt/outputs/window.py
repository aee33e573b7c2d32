"""A live window."""

import sys
import time
from collections import deque
from collections.abc import Sequence

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.base.extras import opencv
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.io import x11
from ddfa_rt.outputs.base import Output
from ddfa_rt.outputs.pacing import Pacer
from ddfa_rt.render.drawing import draw
from ddfa_rt.render.styles import DEFAULT_STYLE, Style, checked_styles

ESCAPE = 27


class Window(Output):
    """Shows the overlay and the frame rate, at the video's own speed.

    Args:
        title: The window's.
        style: As for `ddfa_rt.draw`.

    Attributes:
        dismissed: Whether the user has pressed Q or Esc, or closed the window.

    Raises:
        ImportError: OpenCV cannot be loaded.
        OSError: There is no display.
    """

    def __init__(self, title: str = "ddfa-rt", *, style: Style | Sequence[Style] = DEFAULT_STYLE) -> None:
        checked_styles(style)
        if sys.platform == "linux":
            x11.check_windows_can_open()
        self._cv2, self._title, self._style = opencv(), title, style
        self._shown: deque[float] = deque(maxlen=30)
        self._pacer = Pacer()
        self._was_visible = False
        self.dismissed = False

    def write(self, frame: Frame, faces: Sequence[Face]) -> None:
        self.show(draw(frame, faces, style=self._style), frame.time_s)

    def show(self, image: UInt8Array, time_s: float, caption: str = "") -> None:
        """Show an image of your own.

        Args:
            image: (H, W, 3) BGR. The frame rate and the caption are written onto it.
            time_s: Its time in the video, until which the call waits.
            caption: A line of text.
        """
        cv2 = self._cv2
        self._pacer.wait_for(time_s)
        self._shown.append(time.perf_counter())
        rate = (len(self._shown) - 1) / max(self._shown[-1] - self._shown[0], 1e-9)
        scale = max(len(image) / 700, 0.5)
        image[: round(36 * scale)] //= 3
        cv2.putText(
            image,
            f"{rate:.0f} fps   {caption}",
            (8, round(25 * scale)),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.8 * scale,
            (255, 255, 255),
            1,
            cv2.LINE_AA,
        )
        if not self._was_visible:
            cv2.namedWindow(self._title, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        cv2.imshow(self._title, image)
        key = cv2.waitKey(1)
        visible = cv2.getWindowProperty(self._title, cv2.WND_PROP_VISIBLE) >= 1
        self.dismissed |= key in (ord("q"), ESCAPE) or (self._was_visible and not visible)
        self._was_visible = visible

    def close(self) -> None:
        if self._was_visible:
            self._cv2.destroyWindow(self._title)
            self._was_visible = False
