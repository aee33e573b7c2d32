"""Sources that do not wait for their reader."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from ddfa_rt.images import Frame

log = logging.getLogger("ddfa_rt")
RETRY_S = 0.2

Pictures = Generator[Any, None, None]


class LiveReader:
    """Reads in a thread of its own and keeps only the newest picture. A connection that ends is made again."""

    def __init__(self, name: str, pictures: Pictures, reconnect: Callable[[], Pictures], timeout_s: float) -> None:
        self._name, self._timeout_s = name, timeout_s
        self._arrived = threading.Condition()
        self._newest: Frame | None = None
        self._failure = ""
        self._stopping = threading.Event()
        self._started_s, self._last_s, self._count = time.perf_counter(), 0.0, 0
        self._thread = threading.Thread(
            target=self._read, args=(pictures, reconnect), name="ddfa-rt source", daemon=True
        )
        self._thread.start()

    def frames(self) -> Generator[Frame, None, None]:
        while (frame := self.newest(wait=True)) is not None:
            yield frame

    def newest(self, *, wait: bool) -> Frame | None:
        """The newest frame not yet given out; None if there is none, or the reader is closed."""
        with self._arrived:
            while self._newest is None and not self._stopping.is_set():
                left_s = self._last_s + self._timeout_s - (time.perf_counter() - self._started_s)
                if left_s <= 0:
                    raise TimeoutError(f"{self._name} has sent no frame for {self._timeout_s:g} s.{self._failure}")
                if not wait:
                    break
                self._arrived.wait(min(left_s, RETRY_S))
            frame, self._newest = self._newest, None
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
