"""Waits for a pipe, a server or a camera that can be given up.

FFmpeg and OpenCV go back to waiting after a signal, so a thread that is inside them cannot be stopped. The waiting is
left to a daemon thread, which the caller can walk away from.
"""

import math
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextlib import closing
from queue import SimpleQueue
from typing import Generic, Self, TypeVar

LOOK_S = 0.1  # How often a wait looks whether it is still wanted.
interrupted = threading.Event()  # While it is set, a source that keeps its reader waiting has ended.

Item = TypeVar("Item")


class Detached(Generic[Item]):
    """A generator that runs in a thread of its own, one item for each that is asked for. Any thread may close it."""

    def __init__(self, items: Generator[Item, None, None], release: Callable[[], object] = tuple) -> None:
        self._asked: SimpleQueue[Future[Item] | None] = SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, args=(items, release), name="ddfa-rt source", daemon=True)
        self._thread.start()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        return self.take(math.inf)

    def take(self, timeout_s: float) -> Item:
        """The next item. Raises StopIteration if there is none or the wait was given up, and else TimeoutError."""
        if self._closed:
            raise StopIteration
        answer: Future[Item] = Future()
        self._asked.put(answer)
        deadline = time.monotonic() + timeout_s
        while not wait([answer], LOOK_S).done:
            if self._closed or interrupted.is_set():
                self._closed = True
                raise StopIteration
            if time.monotonic() > deadline:
                raise TimeoutError
        return answer.result()

    def close(self) -> None:
        self._closed = True
        self._asked.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join(2 * LOOK_S)  # A stalled read cleans up when it returns.

    def _serve(self, items: Generator[Item, None, None], release: Callable[[], object]) -> None:
        with closing(items):
            while answer := self._asked.get():
                try:
                    answer.set_result(next(items))
                except BaseException as error:
                    answer.set_exception(error)
        release()


def call(function: Callable[[], Item], name: str, timeout_s: float = math.inf) -> Item:
    """What `function` returns, waited for in a way that Ctrl-C and `timeout_s` can end."""
    with closing(Detached(function() for _ in range(1))) as result:
        try:
            return result.take(timeout_s)
        except StopIteration:
            raise InterruptedError(f"{name} had not answered when the wait was interrupted.") from None
        except TimeoutError as error:
            raise TimeoutError(str(error) or f"{name} has sent no frame for {timeout_s:g} s.") from None
