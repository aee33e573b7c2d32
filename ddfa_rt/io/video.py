"""`read_video`: one way to read files, folders of frames, cameras and network streams."""

import math
import os
import warnings
import weakref
from collections.abc import Callable, Generator, Iterator
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit
from urllib.request import url2pathname

import av

from ddfa_rt.images import Frame
from ddfa_rt.io import TIMEOUT_S, waiting
from ddfa_rt.io.cameras import camera_address, camera_pictures, named_camera_pictures
from ddfa_rt.io.containers import USUAL_RATE, is_url, open_container, packets_of, video_stream
from ddfa_rt.io.decoding import DamagedVideoWarning, decode
from ddfa_rt.io.forking import is_inherited, keep_from_children
from ddfa_rt.io.live import LiveReader, Pictures, live_pictures
from ddfa_rt.io.network import Connection
from ddfa_rt.io.photos import check_exists, is_photo, pages, photos_in
from ddfa_rt.io.secrets import safe_name

CAMERA_PREFIX = "camera:"


class Video:
    """An iterator of `Frame`s, and a context manager that closes their source. `read_video` makes one.

    Attributes:
        name: The source, safe to print: of a URL, only the scheme, host and port.
        frame_count: How many frames the source claims to have, if it says.
        files: The files that are read.
        sound_from: What to give `OverlayWriter` for the sound, if it can be read again. It may hold a password.
    """

    def __init__(self, name: str, frames: Iterator[Frame], release: Callable[[], object]) -> None:
        self.name: str = name
        self.frame_count: int | None = None
        self.files: list[Path] = []
        self.sound_from: str | None = None
        self._frames = frames
        self._live: LiveReader | None = None
        self._release = weakref.finalize(self, _release_in_process, os.getpid(), release)

    @property
    def is_live(self) -> bool:
        """Whether frames come at their own pace, and those not taken in time are dropped."""
        return self._live is not None and not self._live.has_ended

    def poll(self, wait_s: float = 0) -> Frame | None:
        """Take the next frame without waiting for a live source.

        Args:
            wait_s: How long to wait for a live source.

        Returns:
            The frame, or None if a live source has nothing new or a file has ended.

        Raises:
            TimeoutError: A live source has sent no frame for `timeout_s`.
        """
        self._check_process()
        return self._live.newest(wait_s) if self._live else next(self, None)

    def close(self) -> None:
        """Release the source. Another thread may close a camera, URL or pipe, which ends the loop over it."""
        self._release()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        self._check_process()
        keep_from_children(self)  # A file's decoder starts its threads with the first frame.
        try:
            return next(self._frames)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_process(self) -> None:
        if is_inherited(self):
            raise RuntimeError(f"{self.name} is being read by the parent process. Call read_video after the fork.")


def _release_in_process(pid: int, release: Callable[[], object]) -> None:
    if os.getpid() == pid:
        release()


def read_video(
    source: str | os.PathLike[str] | int,
    *,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    timeout_s: float = TIMEOUT_S,
    threads: int | None = None,
) -> Video:
    """Open a video, a folder of photos, a stream or a camera.

    A recording gives every frame, upright and with square pixels; one that is cut short or damaged gives its good
    frames and a `DamagedVideoWarning`. A camera or live stream gives its newest frame each time, and reconnects when
    it is dropped.

    Args:
        source: The path of a file, a pipe or a folder of numbered photos; a URL; a camera's index; "camera:NAME"; or
            a camera's device, such as "/dev/video2".
        size: The (width, height) to ask of a camera.
        fps: The frame rate to ask of a camera, or that of a folder's photos, which is otherwise 30.
        timeout_s: How long a camera or server may send nothing. A pipe is waited for as long as it is open.
        threads: How many decode a recording. None is one for each core.

    Returns:
        An iterator of `Frame`s, which is also a context manager that closes the source.

    Raises:
        FileNotFoundError: The path does not exist, or the folder holds no photos.
        ValueError: The source is not video that can be decoded, or a number is not positive.
        TimeoutError: A camera or server sent nothing for `timeout_s`. Taking a live frame may raise it too.
        OSError: The file, camera or URL cannot be opened.
    """
    for name, value in (("fps", fps), ("timeout_s", timeout_s), ("threads", threads)):
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} is {value}; expected a positive number.")
    if isinstance(source, Integral):
        return _live(f"camera {source}", partial(camera_pictures, int(source), size, fps), timeout_s)
    text = os.fspath(source)  # type: ignore[arg-type]
    if text.lower().startswith("file://"):
        text = url2pathname(urlsplit(text).path)
    elif is_url(text):
        return _network(text, timeout_s, threads)
    path = Path(text)
    if text.startswith(CAMERA_PREFIX) and not path.exists():
        address, kind = camera_address(text.removeprefix(CAMERA_PREFIX))
        return _live(text, partial(named_camera_pictures, address, kind, text, size, fps), timeout_s)
    check_exists(text)
    if path.is_char_device():
        return _live(text, partial(named_camera_pictures, text, "v4l2", text, size, fps), timeout_s)
    if path.is_dir() or (is_photo(path) and path.suffix.lower() != ".gif"):
        photos = photos_in(path) if path.is_dir() else [path]
        frames = _photo_frames(photos, 1 / (fps or USUAL_RATE))
        video = Video(text, frames, frames.close)
        video.frame_count, video.files = len(photos), photos
        return video
    opener, is_pipe = partial(open_container, f"file:{path}", text), not path.is_file()
    container = waiting.call(opener, text) if is_pipe else opener()
    video = _recording(container, packets_of(container), text, threads, may_stall=is_pipe)
    video.files, video.sound_from = [path], None if is_pipe else text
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
            warnings.warn(f"{error} It was left out.", DamagedVideoWarning, stacklevel=3)


def _recording(container: Any, packets: Iterator[Any], name: str, threads: int | None, *, may_stall: bool) -> Video:
    stream = video_stream(container)
    stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads or 0
    frames = decode(container, packets, name)
    if may_stall:
        detached = waiting.Detached(frames, container.close)
        video = Video(name, detached, detached.close)
        keep_from_children(video)
    else:
        video = Video(name, frames, partial(_close, frames, container))
    counted = 0 if container.format.name == "avi" else stream.frames  # AVI counts its empty frames too.
    rate = stream.guessed_rate or 0
    video.frame_count = counted or round((container.duration or 0) / av.time_base * rate) or None
    return video


def _close(frames: Generator[Frame, None, None], container: Any) -> None:
    frames.close()
    container.close()


def _network(url: str, timeout_s: float, threads: int | None) -> Video:
    name = safe_name(url)
    connect = partial(Connection, url, name, timeout_s)
    first = waiting.call(connect, name)
    if waiting.call(first.is_a_file, name):  # No frame may be dropped.
        video = _recording(first.container, first.packets, name, threads, may_stall=True)
        video.sound_from = url
        return video
    unused, checksums = [first], list[int]()

    def pictures() -> Pictures:
        connection = unused.pop() if unused else connect()
        with connection.container:
            connection.stop_if_repeated(checksums)
            yield from live_pictures(connection.container, connection.packets, name)

    return _live(name, pictures, timeout_s)


def _live(name: str, connect: Callable[[], Pictures], timeout_s: float) -> Video:
    """The first picture is waited for here, so that a source which cannot work fails at once."""
    pictures = connect()
    first = waiting.call(partial(next, pictures, None), name, timeout_s)
    if first is None:
        raise OSError(f"{name} opened but sent no picture.")

    def resumed() -> Pictures:
        yield first
        yield from pictures

    reader = LiveReader(name, resumed(), connect, timeout_s)
    video = Video(name, reader.frames(), reader.close)
    video._live = reader
    keep_from_children(video)
    return video
