"""Cameras on this machine."""

import sys
from collections.abc import Generator
from pathlib import Path

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.base.extras import opencv

LINUX_CAMERAS = Path("/sys/class/video4linux")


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
        if size:
            capture.set(
                cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")
            )  # Raw video is too much for USB at large sizes.
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        if fps:
            capture.set(cv2.CAP_PROP_FPS, fps)
        while (result := capture.read())[0]:
            yield result[1]
    finally:
        capture.release()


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
