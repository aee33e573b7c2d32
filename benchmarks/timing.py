"""What the benchmarks share."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Milliseconds, and the result."""
    start = time.perf_counter()
    result = work(*arguments)
    return 1000 * (time.perf_counter() - start), result


def median_ms(work: Callable[[], Any], turns: int = 15) -> float:
    """After one turn to warm up."""
    return float(np.median([timed(work)[0] for _ in range(1 + turns)][1:]))


def parser_for(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
