"""Find new faces: the detector proposes candidates, and the cascade confirms them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.fitting.detection.cells import distinct
from ddfa_rt.fitting.detection.external import ExternalDetector, MediaPipeBoxes
from ddfa_rt.fitting.detection.pyramid import MIN_SCORE, PyramidDetector
from ddfa_rt.fitting.nose import NoseStart
from ddfa_rt.fitting.options import Options
from ddfa_rt.fitting.places import (
    FACE_SIZE_MM,
    Place,
    SearchSpace,
    eyes_of,
    merit,
    place_of,
    roll_of,
    same_face,
    share_eyes,
)
from ddfa_rt.fitting.scheduler import Fitting
from ddfa_rt.fitting.shadows import LitWindow, in_shadow
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT

CLEAR_SCORE = 0.6  # The detector's, for a face that it does not doubt.
WORTH_A_SECOND_RUN = 0.5  # Of the least confidence.
FEW_FACES = 8  # This many are looked for even where the detector shows no sign of a crowd.
SPARE_CANDIDATES = 12  # Beyond the faces looked for, since some turn out to be none.
SURE = 0.97  # No fit that lies upside down on a face's eyes has this much merit.
BELOW_EYES = 0.3  # A candidate's centre, in face sizes.


class FaceFinder:
    def __init__(self, cascade: Cascade, options: Options, odds_to_start: float) -> None:
        """A new face needs `odds_to_start` times the odds of `min_confidence`."""
        self._model, self._has_stages = cascade.model, cascade.stages > 0
        self._min_confidence, self._odds_to_start = options.min_confidence, odds_to_start
        self.detector: PyramidDetector | ExternalDetector
        if options.detector == "default":
            self.detector = PyramidDetector(cascade.backend, self._model.architecture.detector_faces)
        else:
            self.detector = ExternalDetector(options.detector if callable(options.detector) else MediaPipeBoxes())
        self._nose = None if options.init == "box" else NoseStart(self._model, by_width=options.init == "nose-width")

    def starts(self, image: Image, squares: FloatArray) -> Float32Array:
        """(N, 257) for rows of x, y, size and roll."""
        return self._nose.fit(image, squares) if self._nose else self._model.face_model.frontal_start(squares)

    def candidates(self, image: Image, parts: Sequence[Any]) -> FloatArray:
        """(N, 5) rows of x, y, size, roll and score from some of the detector's parts; best first."""
        return distinct(self.detector.find(image, parts))

    def search(
        self, image: Image, space: SearchSpace, taken: Sequence[Float32Array], most: int
    ) -> Fitting[list[Float32Array]]:
        """`confirm` for every candidate in the space."""
        return self.confirm(image, space, self.candidates(image, self.detector.parts(*space)), taken, most)

    def confirm(
        self, image: Image, space: SearchSpace, candidates: FloatArray, taken: Sequence[Float32Array], most: int
    ) -> Fitting[list[Float32Array]]:
        """The fits of the candidates that prove to be faces other than the `taken` fits, largest first.

        One may share its eyes with a taken fit, if it has more merit.
        Clutter gives any number of doubtful candidates, so they are tried only for as long as they bring faces.
        """
        found = _Found(space, taken)
        faint = candidates[:, 4] < MIN_SCORE
        rows = [row for row in candidates[~faint].tolist() if found.is_new(row, 0.7)]
        # Doubtful candidates go last; among the rest, the large ones matter most.
        rows.sort(key=lambda row: -row[2] if row[4] >= CLEAR_SCORE else 1 - row[4])
        left = rows
        while left and len(found.fits) < most:
            looked_for = max(sum(row[4] >= CLEAR_SCORE for row in left), FEW_FACES)
            count = min(looked_for, most - len(found.fits)) + SPARE_CANDIDATES
            tried, left, brought_faces = np.array(left[:count]), left[count:], False
            for number, fit in (yield from self._confident_fits(image, tried)):
                brought_faces |= found.add(fit) and number >= count - SPARE_CANDIDATES
            if not brought_faces:
                break
        if self._has_stages:
            outlines = candidates[faint & (candidates[:, 2] > 2 * space.smallest)][:FEW_FACES].tolist()
            yield from self._look_into_shadows(image, rows[: 2 * SPARE_CANDIDATES + len(found.fits)] + outlines, found)
            yield from self._turn_over(image, found)
        return sorted(found.fits, key=lambda fit: -place_of(fit)[2])[:most]

    def confidence_to_start(self, score: float = 1) -> float:
        """A new face needs more confidence than a tracked one, the more so if the detector doubted it."""
        least = self._min_confidence
        odds = least * self._odds_to_start * max((1 - score) / score * CLEAR_SCORE / (1 - CLEAR_SCORE), 1)
        return odds / (odds + 1 - least)

    def _look_into_shadows(self, image: Image, rows: list[list[float]], found: "_Found") -> Fitting[None]:
        """Of a face in deep shadow the detector sees only the outline, so it too looks again."""
        rows = [row for row in rows if found.is_new(row, 0.7)]
        for number in in_shadow(image, rows)[:FEW_FACES] if rows else ():
            if not found.is_new(row := rows[number], 0.7):
                continue
            window, candidates = LitWindow(image, row), np.array([row])
            if isinstance(self.detector, PyramidDetector):
                candidates = window.in_frame(self.detector.find_in_middle(window.image, window.face_size, row[3]))
            if len(candidates):
                for _, fit in (yield from self._confident_fits(image, candidates, window)):
                    found.add(fit)

    def _turn_over(self, image: Image, found: "_Found") -> Fitting[None]:
        """A fit that is not sure may lie upside down on the eyes of a face that no candidate led to."""
        turned = []
        for fit in found.fits:
            if merit(fit) < SURE:
                (x, y), size, roll = eyes_of(fit), place_of(fit)[2], roll_of(fit) + math.pi
                turned.append(
                    (x - BELOW_EYES * size * math.sin(roll), y + BELOW_EYES * size * math.cos(roll), size, roll, 1)
                )
        if turned:
            for _, fit in (yield from self._confident_fits(image, np.array(turned))):
                found.add(fit, only_in_exchange=True)

    def _confident_fits(
        self, image: Image, candidates: FloatArray, window: LitWindow | None = None
    ) -> Fitting[list[tuple[int, Float32Array]]]:
        """Those that could start a face, each after its candidate's number; the most confident first."""

        def run(starts: Float32Array) -> Fitting[Float32Array]:
            return (yield from window.fit(starts)) if window else (yield image, starts)

        fits, scores = (yield from run(self.starts(image, candidates))), candidates[:, 4]
        if self._has_stages:
            numbers = np.flatnonzero(fits[:, CONFIDENCE] >= WORTH_A_SECOND_RUN * self._min_confidence)
            if not len(numbers):
                return []
            fits = yield from run(fits[numbers, :PARAMETER_COUNT])
            confident = fits[:, CONFIDENCE] >= [self.confidence_to_start(score) for score in scores[numbers]]
        else:  # Nothing has checked the detector.
            numbers, fits[:, CONFIDENCE] = np.arange(len(fits)), scores
            confident = fits[:, CONFIDENCE] >= max(CLEAR_SCORE, self._min_confidence)
        pairs = zip(numbers[confident].tolist(), fits[confident], strict=True)
        return sorted(pairs, key=lambda pair: -pair[1][CONFIDENCE])


_Known = tuple[Place, Float32Array, bool]


class _Found:
    """The faces that one search has confirmed so far, each once."""

    def __init__(self, space: SearchSpace, taken: Sequence[Float32Array]) -> None:
        self._space = space
        self._known = [(place_of(fit), fit, False) for fit in taken]  # With whether this search found it.

    @property
    def fits(self) -> list[Float32Array]:
        return [fit for _, fit, is_found in self._known if is_found]

    def is_new(self, place: Sequence[float], share_of_smallest: float) -> bool:
        holds = self._space.holds(place, share_of_smallest)
        return holds and not any(same_face(place, other) for other, _, _ in self._known)

    def add(self, fit: Float32Array, *, only_in_exchange: bool = False) -> bool:
        """Whether it was taken. It replaces fits of less merit on the same eyes."""
        place, rivals, rest = place_of(fit), list[_Known](), list[_Known]()
        for known in self._known:
            is_rival = same_face(place, known[0], FACE_SIZE_MM) and share_eyes(fit, known[1])
            if not (is_rival and only_in_exchange) and same_face(place, known[0]):
                return False
            (rivals if is_rival else rest).append(known)
        if (only_in_exchange and not rivals) or any(merit(other) >= merit(fit) for _, other, _ in rivals):
            return False
        if holds := self._space.holds(place):
            self._known = [*rest, (place, fit, True)]
        return holds
