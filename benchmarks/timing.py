"""What the benchmarks share."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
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


def parser_of_measures(description: str | None, measures: Sequence[Callable[..., None]]) -> argparse.ArgumentParser:
    """For a script that scores a model on a folder. `--only` becomes a list of the chosen measures."""
    by_name = {measure.__name__: measure for measure in measures}

    def chosen(names: str) -> list[Callable[..., None]]:
        if unknown := [name for name in names.split(",") if name not in by_name]:
            raise argparse.ArgumentTypeError(f"there is no {unknown[0]}; the measures are {', '.join(by_name)}")
        return [by_name[name] for name in names.split(",")]

    parser = parser_for(description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", type=chosen, default=measures, help="some of " + ",".join(by_name))
    parser.add_argument("--model", help="a model folder, in place of the shipped one")
    return parser
