"""`read_video`: one way to read files, folders of frames, cameras and network streams."""

import math
import os
import re
import weakref
from collections.abc import Callable, Generator
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import av

from ddfa_rt.images import Frame
from ddfa_rt.io import decoding
from ddfa_rt.io.cameras import camera_address, camera_pictures
from ddfa_rt.io.live import LiveReader, Pictures
from ddfa_rt.io.photos import PHOTO_SUFFIXES, photos_in, read_image
from ddfa_rt.io.secrets import redact

CAMERA_PREFIX = "camera:"


class Video:
    """An iterator of frames, and a context manager that closes their source."""

    def __init__(self, name: str, frames: Generator[Frame, None, None], release: Callable[[], object] = tuple) -> None:
        self.name = name  # Safe to print: it holds no password.
        self.frame_count: int | None = None  # As the container claims, for progress bars.
        self.files: list[Path] = []
        self._frames = frames
        self._live: LiveReader | None = None
        self._release = weakref.finalize(self, release)

    @property
    def is_live(self) -> bool:
        return self._live is not None

    def poll(self) -> Frame | None:
        """The next frame without waiting for it: None if a live source has nothing new, or a file has ended."""
        return self._live.newest(wait=False) if self._live else next(self, None)

    def close(self) -> None:
        if not self._live:  # A live source may be closed from another thread, whose loop then ends.
            self._frames.close()
        self._release()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        try:
            return next(self._frames)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read_video(
    source: str | os.PathLike[str] | int,
    *,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    timeout_s: float = 10.0,
) -> Video:
    """The frames of a file, a folder of numbered photos, a URL, a camera's index, or "camera:NAME".

    `size` and `fps` are asked of a camera; `fps` also times a folder's frames. A live source gives its newest frame
    each time, reconnects when dropped, and raises TimeoutError after `timeout_s` without one.
    """
    for name, value in (("fps", fps), ("timeout_s", timeout_s)):
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} is {value}; expected a positive number.")
    if isinstance(source, Integral):
        return _live(f"camera {source}", partial(camera_pictures, int(source), size, fps), timeout_s)
    text = os.fspath(source)  # type: ignore[arg-type]
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", text):
        return _network(text, timeout_s)
    path = Path(text)
    if path.is_char_device() or (text.startswith(CAMERA_PREFIX) and not path.exists()):
        address, kind = (text, "v4l2") if path.exists() else camera_address(text.removeprefix(CAMERA_PREFIX))
        options = ({"video_size": "{}x{}".format(*size)} if size else {}) | ({"framerate": str(fps)} if fps else {})
        opener = partial(decoding.open_container, address, text, format=kind, options=options)
        return _live(text, partial(_stream_pictures, opener, text), timeout_s)
    if not path.exists():
        raise FileNotFoundError(f"{redact(text)} does not exist.")
    if path.is_dir() or path.suffix.lower() in PHOTO_SUFFIXES:
        photos = photos_in(path) if path.is_dir() else [path]
        video = Video(
            text,
            (
                Frame(read_image(photo), index / (fps or decoding.USUAL_RATE), index)
                for index, photo in enumerate(photos)
            ),
        )
        video.frame_count, video.files = len(photos), photos
        return video
    video = _recording(decoding.open_container(f"file:{path}", text), text)
    video.files = [path]
    return video


def _recording(container: Any, name: str) -> Video:
    stream = decoding.video_stream(container)
    video = Video(name, decoding.decode(container, name), container.close)
    video.frame_count = (
        stream.frames or round((container.duration or 0) / av.time_base * (stream.guessed_rate or 0)) or None
    )
    return video


def _network(url: str, timeout_s: float) -> Video:
    name = redact(url.replace(" ", "%20"))
    options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "200000", "fpsprobesize": "0"}
    opener = partial(decoding.open_container, url, name, timeout=timeout_s, options=options)
    container = opener()
    if container.duration:  # A file on a server: it has an end, and no frame may be dropped.
        return _recording(container, name)
    unused = [container]
    return _live(name, partial(_stream_pictures, lambda: unused.pop() if unused else opener(), name), timeout_s)


def _stream_pictures(opener: Callable[[], Any], name: str) -> Pictures:
    with opener() as container:
        stream = decoding.video_stream(container)
        try:
            for packet in container.demux(stream):
                try:
                    pictures = packet.decode()
                except av.InvalidDataError:  # Networks lose data; the next key frame mends it.
                    continue
                yield from (decoding.with_square_pixels(picture, stream) for picture in pictures)
            return
        except av.FFmpegError as error:
            failure = (
                TimeoutError(f"{name} stalled.")
                if isinstance(error, av.ExitError)
                else OSError(f"{name} failed: {error.strerror}.")
            )
    raise failure  # Outside the handler, since FFmpeg's own error holds the password.


def _live(name: str, connect: Callable[[], Pictures], timeout_s: float) -> Video:
    """The first picture is read here, so that a source which cannot work fails at once."""
    pictures = connect()
    first = next(pictures, None)
    if first is None:
        raise OSError(f"{name} opened but sent no picture.")

    def resumed() -> Pictures:
        yield first
        yield from pictures

    reader = LiveReader(name, resumed(), connect, timeout_s)
    video = Video(name, reader.frames(), reader.close)
    video._live = reader
    return video
