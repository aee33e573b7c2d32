"""Cameras on this machine."""

import sys
from collections.abc import Generator
from pathlib import Path

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.base.extras import opencv
from ddfa_rt.io.containers import USUAL_RATE, open_container, packets_of
from ddfa_rt.io.live import Pictures, live_pictures

LINUX_CAMERAS = Path("/sys/class/video4linux")
# DirectShow has no option for the codec, but takes the first of a camera's formats that reaches the rate asked for.
FULL_RATE_OPTIONS = {"v4l2": {"input_format": "mjpeg"}, "dshow": {"framerate": str(USUAL_RATE)}}


def camera_pictures(index: int, size: tuple[int, int] | None, fps: float | None) -> Generator[UInt8Array, None, None]:
    cv2 = opencv()
    level = cv2.utils.logging.getLogLevel()
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # It prints a page for a camera that is missing.
    capture = cv2.VideoCapture(index)
    cv2.utils.logging.setLogLevel(level)
    try:
        if not capture.isOpened():
            raise OSError(
                f"camera {index} cannot be opened: there is none, another program has it, or access is denied."
            )
        if size or fps:  # Raw video is too much for USB at more than OpenCV's own 640 x 480 and 30 a second.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        if size:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        if fps:
            capture.set(cv2.CAP_PROP_FPS, fps)
        while (result := capture.read())[0]:
            yield result[1]
    finally:
        capture.release()


def named_camera_pictures(
    address: str, kind: str, name: str, size: tuple[int, int] | None, fps: float | None
) -> Pictures:
    """Through FFmpeg's format `kind`. Left to itself it takes raw video, of which USB 2 carries 10 frames at 720p."""
    fps = fps or (USUAL_RATE if kind == "avfoundation" else None)  # Macs refuse FFmpeg's own 29.97.
    options = ({"video_size": "{}x{}".format(*size)} if size else {}) | ({"framerate": str(fps)} if fps else {})
    preferred = FULL_RATE_OPTIONS.get(kind, {}) | options
    try:
        container = open_container(address, name, preferred, format=kind)
    except (OSError, ValueError):
        if preferred == options:
            raise
        container = open_container(address, name, options, format=kind)
    with container:
        yield from live_pictures(container, packets_of(container), name)


def camera_address(name: str) -> tuple[str, str]:
    """FFmpeg's address and format for the camera with this name. On Linux a part of the name will do."""
    if sys.platform == "win32":
        return f"video={name}", "dshow"
    if sys.platform == "darwin":
        return f"{name}:none", "avfoundation"
    names = {
        path.parent.name: path.read_text(errors="replace").strip() for path in sorted(LINUX_CAMERAS.glob("video*/name"))
    }
    for device, known in names.items():
        if name.casefold() in known.casefold():
            return f"/dev/{device}", "v4l2"
    raise OSError(f"There is no camera named {name!r} (found: {', '.join(dict.fromkeys(names.values())) or 'none'}).")
