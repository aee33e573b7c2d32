"""Find new faces: the detector proposes candidates, and the cascade confirms them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.fitting.detection.cells import distinct
from ddfa_rt.fitting.detection.external import ExternalDetector, MediaPipeBoxes
from ddfa_rt.fitting.detection.pyramid import PyramidDetector
from ddfa_rt.fitting.nose import NoseStart
from ddfa_rt.fitting.options import Options
from ddfa_rt.fitting.places import Place, SearchSpace, place_of, same_face
from ddfa_rt.fitting.scheduler import Fitting
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT

CLEAR_SCORE = 0.6  # The detector's, for a face that it does not doubt.
WORTH_A_SECOND_RUN = 0.5  # Of the least confidence.
FEW_FACES = 8  # This many are looked for even where the detector shows no sign of a crowd.
SPARE_CANDIDATES = 12  # Beyond the faces looked for, since some turn out to be none.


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
        self, image: Image, space: SearchSpace, taken: Sequence[Place], most: int
    ) -> Fitting[list[Float32Array]]:
        """`confirm` for every candidate in the space."""
        return self.confirm(image, space, self.candidates(image, self.detector.parts(*space)), taken, most)

    def confirm(
        self, image: Image, space: SearchSpace, candidates: FloatArray, taken: Sequence[Place], most: int
    ) -> Fitting[list[Float32Array]]:
        """The fits of the candidates that prove to be faces and are not at a place already taken, largest first.

        Clutter gives any number of doubtful candidates, so they are tried only for as long as they bring faces.
        """
        places, found = list(taken), list[Float32Array]()

        def is_new(place: Sequence[float], share_of_smallest: float) -> bool:
            return space.holds(place, share_of_smallest) and not any(same_face(place, other) for other in places)

        rows = [row for row in candidates.tolist() if is_new(row, 0.7)]
        # Doubtful candidates go last; among the rest, the large ones matter most.
        rows.sort(key=lambda row: -row[2] if row[4] >= CLEAR_SCORE else 1 - row[4])
        while rows and len(found) < most:
            looked_for = max(sum(row[4] >= CLEAR_SCORE for row in rows), FEW_FACES)
            count = min(looked_for, most - len(found)) + SPARE_CANDIDATES
            tried, rows, brought_faces = np.array(rows[:count]), rows[count:], False
            for number, fit in (yield from self._confident_fits(image, tried)):
                if is_new(place := place_of(fit), 1):
                    found.append(fit)
                    places.append(place)
                    brought_faces |= number >= count - SPARE_CANDIDATES
            if not brought_faces:
                break
        return sorted(found, key=lambda fit: -place_of(fit)[2])[:most]

    def confidence_to_start(self, score: float = 1) -> float:
        """A new face needs more confidence than a tracked one, the more so if the detector doubted it."""
        least = self._min_confidence
        odds = least * self._odds_to_start * max((1 - score) / score * CLEAR_SCORE / (1 - CLEAR_SCORE), 1)
        return odds / (odds + 1 - least)

    def _confident_fits(self, image: Image, candidates: FloatArray) -> Fitting[list[tuple[int, Float32Array]]]:
        """Those that could start a face, each after its candidate's number; the most confident first."""
        fits, scores = (yield image, self.starts(image, candidates)), candidates[:, 4]
        if self._has_stages:
            numbers = np.flatnonzero(fits[:, CONFIDENCE] >= WORTH_A_SECOND_RUN * self._min_confidence)
            if not len(numbers):
                return []
            fits = yield image, fits[numbers, :PARAMETER_COUNT]
            confident = fits[:, CONFIDENCE] >= [self.confidence_to_start(score) for score in scores[numbers]]
        else:  # Nothing has checked the detector.
            numbers, fits[:, CONFIDENCE] = np.arange(len(fits)), scores
            confident = fits[:, CONFIDENCE] >= max(CLEAR_SCORE, self._min_confidence)
        pairs = zip(numbers[confident].tolist(), fits[confident], strict=True)
        return sorted(pairs, key=lambda pair: -pair[1][CONFIDENCE])
