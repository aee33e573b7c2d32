"""Stop cleanly on Ctrl-C."""

import os
import select
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ddfa_rt.io import waiting

STDOUT, STALLED_S = 1, 1.0


@contextmanager
def interruption() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM or a closed terminal sets the event, to let files be finished. A second one stops at once.

    Nor does a stalled pipe or server hold the run up any longer.
    """
    asked = threading.Event()

    def handle(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()
        waiting.interrupted.set()
        _drop_stalled_stdout()

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [
        number for number in numbers if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
    ]  # nohup
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield asked
    finally:
        waiting.interrupted.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def _drop_stalled_stdout() -> None:
    """A write that a signal interrupts is tried again, and would wait for ever for a reader that has stopped."""
    if os.name == "posix" and not select.select([], [STDOUT], [], STALLED_S)[1]:
        os.dup2(os.open(os.devnull, os.O_WRONLY), STDOUT)
