"""`read_video`: one way to read files, folders of frames, cameras and network streams."""

import math
import os
import time
import warnings
import weakref
from collections.abc import Callable, Generator
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit
from urllib.request import url2pathname

import av

from ddfa_rt.images import Frame
from ddfa_rt.io import decoding
from ddfa_rt.io.cameras import camera_address, camera_pictures
from ddfa_rt.io.live import LiveReader, Pictures
from ddfa_rt.io.photos import is_photo, pages, photos_in
from ddfa_rt.io.secrets import redact

CAMERA_PREFIX = "camera:"


class Video:
    """An iterator of frames, and a context manager that closes their source."""

    def __init__(self, name: str, frames: Generator[Frame, None, None], release: Callable[[], object] = tuple) -> None:
        self.name = name  # Safe to print: it holds no password.
        self.frame_count: int | None = None  # As the container claims, for progress bars.
        self.files: list[Path] = []
        self.sound_from: str | None = None  # What to give `OverlayWriter`. It may hold a password.
        self._frames = frames
        self._live: LiveReader | None = None
        self._release = weakref.finalize(self, release)

    @property
    def is_live(self) -> bool:
        return self._live is not None

    def poll(self, wait_s: float = 0) -> Frame | None:
        """The next frame; None if a live source has nothing new within `wait_s`, or a file has ended."""
        return self._live.newest(wait_s) if self._live else next(self, None)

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
    threads: int | None = None,
) -> Video:
    """The frames of a file, a folder of numbered photos, a URL, a camera's index, or "camera:NAME".

    `size` and `fps` are asked of a camera; `fps` also times a folder's frames. A live source gives its newest frame
    each time, reconnects when dropped, and raises TimeoutError after `timeout_s` without one. `threads` decode a file;
    None is one for each core.
    """
    for name, value in (("fps", fps), ("timeout_s", timeout_s), ("threads", threads)):
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} is {value}; expected a positive number.")
    if isinstance(source, Integral):
        return _live(f"camera {source}", partial(camera_pictures, int(source), size, fps), timeout_s)
    text = os.fspath(source)  # type: ignore[arg-type]
    if text.lower().startswith("file://"):
        text = url2pathname(urlsplit(text).path)
    elif decoding.is_url(text):
        return _network(text, timeout_s, threads)
    path = Path(text)
    if path.is_char_device() or (text.startswith(CAMERA_PREFIX) and not path.exists()):
        address, kind = (text, "v4l2") if path.exists() else camera_address(text.removeprefix(CAMERA_PREFIX))
        fps = fps or (decoding.USUAL_RATE if kind == "avfoundation" else None)  # Macs refuse FFmpeg's own 29.97.
        options = ({"video_size": "{}x{}".format(*size)} if size else {}) | ({"framerate": str(fps)} if fps else {})
        opener = partial(decoding.open_container, address, text, format=kind, options=options)
        return _live(text, partial(_stream_pictures, opener, text), timeout_s)
    if not path.exists():
        raise FileNotFoundError(f"{redact(text)} does not exist.")
    if path.is_dir() or (is_photo(path) and path.suffix.lower() != ".gif"):
        photos = photos_in(path) if path.is_dir() else [path]
        video = Video(text, _photo_frames(photos, 1 / (fps or decoding.USUAL_RATE)))
        video.frame_count, video.files = len(photos), photos
        return video
    video = _recording(decoding.open_container(f"file:{path}", text), text, threads)
    video.files, video.sound_from = [path], text if path.is_file() else None
    return video


def _photo_frames(photos: list[Path], interval_s: float) -> Generator[Frame, None, None]:
    """A photo that cannot be read leaves a gap, so that the rest keep their numbers and times."""
    index, time_s, failures = 0, 0.0, 0
    for photo in photos:
        try:
            for image, lasts_s in pages(photo):
                yield Frame(image, time_s, index)
                index, time_s = index + 1, time_s + (lasts_s or interval_s)
        except ValueError as error:
            index, time_s, failures = index + 1, time_s + interval_s, failures + 1
            if failures == len(photos):
                raise
            warnings.warn(f"{error} It was left out.", decoding.DamagedVideoWarning, stacklevel=3)


def _recording(container: Any, name: str, threads: int | None) -> Video:
    stream = decoding.video_stream(container)
    stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads or 0
    video = Video(name, decoding.decode(container, name), container.close)
    video.frame_count = (
        stream.frames or round((container.duration or 0) / av.time_base * (stream.guessed_rate or 0)) or None
    )
    return video


def _network(url: str, timeout_s: float, threads: int | None) -> Video:
    name = redact(url.replace(" ", "%20"))
    options = {"analyzeduration": "200000", "fpsprobesize": "0"}
    if url.lower().startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"
    opener = partial(decoding.open_container, url, name, timeout=timeout_s, options=options)
    container = opener()
    if container.duration or (container.size or 0) > 0:  # A file on a server: no frame may be dropped.
        video = _recording(container, name, threads)
        video.sound_from = url
        return video
    unused = [container]
    return _live(name, partial(_stream_pictures, lambda: unused.pop() if unused else opener(), name), timeout_s)


def _stream_pictures(opener: Callable[[], Any], name: str) -> Pictures:
    with opener() as container:
        stream = decoding.video_stream(container)
        try:
            for packet in _packets(container, stream):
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


def _packets(container: Any, stream: Any) -> Generator[Any, None, None]:
    while True:
        try:
            yield from container.demux(stream)
            return
        except BlockingIOError:  # A Mac's camera, whose next picture is not ready.
            time.sleep(0.002)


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
