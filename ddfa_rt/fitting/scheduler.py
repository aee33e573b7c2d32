"""Run the cascade for whatever asks, so that many videos or photos share its batches.

Work that needs the cascade is written as a generator, a `Fitting`. It yields an image with (N, 257) starts, and is
sent their fits.
"""

from collections.abc import Generator, Iterable
from typing import Any, TypeVar

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.fitting.cascade import Cascade

Result = TypeVar("Result")
Fitting = Generator[tuple[Image, Float32Array], Float32Array, Result]


def run_alone(cascade: Cascade, fitting: Fitting[Result]) -> Result:
    """`run_together` for one, without the bookkeeping that every tracked frame would pay for."""
    try:
        image, starts = next(fitting)
        while True:
            image, starts = fitting.send(cascade.run([image] * len(starts), starts))
    except StopIteration as done:
        result: Result = done.value
        return result


def run_together(cascade: Cascade, fittings: Iterable[Fitting[Result]]) -> list[Result]:
    """Each one's result, in order."""
    waiting: list[tuple[int, Fitting[Result], Any]] = [(number, each, None) for number, each in enumerate(fittings)]
    results: list[Any] = [None] * len(waiting)
    while True:
        images: list[Image] = []
        asking, all_starts = [], []
        for number, fitting, answer in waiting:
            try:
                image, starts = fitting.send(answer)
            except StopIteration as done:
                results[number] = done.value
            else:
                asking.append((number, fitting, slice(len(images), len(images) + len(starts))))
                images += [image] * len(starts)
                all_starts.append(starts)
        if not asking:
            return results
        fits = cascade.run(images, np.concatenate(all_starts))
        waiting = [(number, fitting, fits[rows]) for number, fitting, rows in asking]
