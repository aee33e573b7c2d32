"""The `ddfa-rt` command, and the manners that it shares with the demos and benchmarks."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ddfa_rt import SAMPLE_VIDEO
from ddfa_rt.io.secrets import redact

SAMPLE = SAMPLE_VIDEO


def resolve_source(source: str) -> str | int | Path:
    """A file of that name wins over a camera's index or the sample."""
    if source == "sample" and not Path(source).exists():
        return SAMPLE
    return int(source) if source.isdecimal() and not Path(source).exists() else source


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def exit_on_broken_pipe() -> Iterator[None]:
    """Exit as the shell's own programs do when the reader of standard output has had enough."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


@contextmanager
def brief_errors(program: str = "ddfa-rt") -> Iterator[None]:
    """Report what a user can mend in one line, with no traceback and no password, and exit."""
    warnings.showwarning = lambda message, *_, **__: print(
        f"{program}: warning: {redact(str(message))}", file=sys.stderr
    )
    try:
        with exit_on_broken_pipe():
            yield
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        told = isinstance(error, OSError) and error.strerror and not error.filename
        sys.exit(f"{program}: {' '.join(redact(str(error.strerror if told else error)).splitlines())}")  # type: ignore[union-attr]
