"""The search for new faces while others are tracked, spread over frames so that none of them is slow."""

from typing import Any

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.fitting.finder import FaceFinder
from ddfa_rt.fitting.places import SearchSpace

SWEEP_S = 0.29  # It covers the frame once in this time.
LEAST_SCORE = 0.45  # It passes over the faintest candidates: furniture would cost a cascade on every round.


class Sweep:
    def __init__(self, finder: FaceFinder) -> None:
        self._finder, self._parts_done = finder, 0.0
        self._space: SearchSpace | None = None
        self._order: list[Any] = []
        self._parts_a_round = 0

    def advance(self, image: Image, space: SearchSpace, elapsed_s: float) -> FloatArray | None:
        """The candidates in this frame's share of the search, if there are any."""
        if space is not self._space:
            # Each round takes every upright tile, and one of the three other ways up.
            rounds = [self._finder.detector.parts(*space, turns) for turns in (1, 2, 3)]
            self._space, self._parts_a_round = space, len(rounds[0])
            self._order = [part for parts in rounds for part in parts]
        first = int(self._parts_done)
        self._parts_done += self._parts_a_round * min(elapsed_s / SWEEP_S, 1)
        if first == int(self._parts_done):
            return None
        due = [self._order[number % len(self._order)] for number in range(first, int(self._parts_done))]
        candidates = self._finder.candidates(image, due)
        return candidates[candidates[:, 4] >= LEAST_SCORE] if len(candidates) else None
