"""Workers on this machine: a process each, since in a pool the death of one would end them all."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from ddfa_rt.batch.task import POLL_S, WORKERS_A_GPU, Outcome, Task, track_file

MOST_ON_WINDOWS = 61  # It cannot wait on more pipes.


def worker_devices(asked: str, found: str, workers: int | None, cores: int) -> list[str]:
    """One for each worker. With "auto", a few take the GPU that was found and the rest a core each."""
    count = workers or (cores if asked in ("auto", "cpu") else min(cores, WORKERS_A_GPU))
    count = min(count, MOST_ON_WINDOWS) if os.name == "nt" else count
    return [found if asked != "auto" or number < WORKERS_A_GPU else "cpu" for number in range(count)]


def run_locally(
    tasks: Sequence[Task], stop: threading.Event, *, devices: Sequence[str]
) -> Generator[tuple[Task, Outcome], None, None]:
    """Each task as it ends. With fewer files than workers, the spare cores decode."""
    waiting = deque(task._replace(decoder_threads=max(len(devices) // len(tasks), 1)) for task in tasks)
    unstarted, device_of = deque(devices), dict[Any, str]()
    processes: dict[Any, Any] = {}
    busy: dict[Any, Task] = {}
    try:
        while (waiting or busy) and not stop.is_set():
            while waiting and len(busy) < len(devices):
                if not (pipe := next((pipe for pipe in processes if pipe not in busy), None)):
                    device_of[pipe := _start(processes)] = unstarted.popleft()
                busy[pipe] = waiting.popleft().on(device_of[pipe])
                with suppress(OSError):  # A dead worker shows when it is read from.
                    pipe.send(busy[pipe])
            ready: list[Any] = wait(list(busy), POLL_S)
            for pipe in ready:
                try:
                    outcome = pipe.recv()
                except (EOFError, OSError):
                    if stop.is_set():  # The signal that stops us has reached the workers too.
                        return
                    process = processes.pop(pipe)
                    process.join()
                    unstarted.appendleft(device_of.pop(pipe))
                    outcome = Outcome(trouble=f"Its worker died (exit status {process.exitcode}).")
                yield busy.pop(pipe), outcome
    finally:
        for process in processes.values():
            process.kill()
            process.join()


def _start(processes: dict[Any, Any]) -> Any:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    processes[ours] = process
    return ours


def _serve(pipe: Any) -> None:
    def end_with_the_job() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_job, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(track_file(pipe.recv()))
