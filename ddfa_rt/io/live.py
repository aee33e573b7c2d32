"""Sources that do not wait for their reader."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from typing import Any

import av

from ddfa_rt.images import Frame
from ddfa_rt.io.containers import video_stream
from ddfa_rt.io.decoding import Display

log = logging.getLogger("ddfa_rt")
RETRY_S = 0.2

Pictures = Generator[Any, None, None]


class EndOfSource(Exception):
    """What seemed to be live was a file, and has been played."""


def live_pictures(container: Any, packets: Iterable[Any], name: str) -> Pictures:
    stream = video_stream(container)
    display = Display(stream)
    try:
        for packet in packets:
            if packet.stream.index == stream.index:
                with suppress(av.InvalidDataError):  # Networks lose data; the next key frame mends it.
                    yield from map(display, packet.decode())
        yield from map(display, stream.decode(None))
    except (OSError, av.FFmpegError) as error:
        raise OSError(f"{name} failed: {error.strerror or error}.") from None


class LiveReader:
    """Reads in a thread of its own and keeps only the newest picture. A connection that ends is made again."""

    def __init__(self, name: str, pictures: Pictures, reconnect: Callable[[], Pictures], timeout_s: float) -> None:
        self._name, self._timeout_s = name, timeout_s
        self._arrived = threading.Condition()
        self._newest: Frame | None = None
        self._failure = ""
        self.has_ended = False
        self._stopping = threading.Event()
        self._started_s, self._last_s, self._count = time.perf_counter(), 0.0, 0
        self._thread = threading.Thread(
            target=self._read, args=(pictures, reconnect), name="ddfa-rt source", daemon=True
        )
        self._thread.start()

    def frames(self) -> Generator[Frame, None, None]:
        while not self._stopping.is_set() and (self._newest or not self.has_ended):
            if frame := self.newest(RETRY_S):
                yield frame

    def newest(self, wait_s: float) -> Frame | None:
        """The newest frame not yet given out, or None if none comes in that time."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest, wait_s)
            frame, self._newest = self._newest, None
            silent_s = time.perf_counter() - self._started_s - self._last_s
        if frame is None and silent_s > self._timeout_s and not (self._stopping.is_set() or self.has_ended):
            raise TimeoutError(f"{self._name} has sent no frame for {self._timeout_s:g} s.{self._failure}")
        return frame

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(1)  # A read that is stalled ends at its own timeout.

    def _read(self, pictures: Pictures, reconnect: Callable[[], Pictures]) -> None:
        while True:
            try:
                with closing(pictures):
                    for picture in pictures:
                        if self._stopping.is_set():
                            return
                        self._offer(picture)
            except EndOfSource:
                self.has_ended = True
                return
            except (OSError, ValueError) as error:
                self._failure = f" Last error: {error}"
            if self._stopping.wait(RETRY_S):
                return
            log.info("%s dropped; reconnecting.", self._name)
            pictures = reconnect()

    def _offer(self, picture: Any) -> None:
        with self._arrived:
            self._last_s = max(time.perf_counter() - self._started_s, self._last_s + 1e-4)
            self._newest, self._failure = Frame(picture, self._last_s, self._count), ""
            self._count += 1
            self._arrived.notify_all()
