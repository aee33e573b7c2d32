"""What `Tracker` and `Aligner` both stand on: a model, a cascade and a detector, and the finding of new faces.

Work that needs the cascade is written as a generator, a `Job`, which yields an image with starting parameters and
is sent the fits. `Engine.run` advances many jobs at once, so that streams and photos share batches.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.camera import view_of
from ddfa_rt.face import Face, make_face
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.fitting.detection.cells import distinct
from ddfa_rt.fitting.detection.external import ExternalDetector, MediaPipeBoxes
from ddfa_rt.fitting.detection.pyramid import Area, PyramidDetector
from ddfa_rt.fitting.devices import open_backend
from ddfa_rt.fitting.nose import NoseStart
from ddfa_rt.fitting.options import Options, check_range
from ddfa_rt.fitting.refinement import Refiner
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT

Result = TypeVar("Result")
Job = Generator[tuple[Image, Float32Array], Float32Array, Result]

FACE_SIZE_MM = 140  # The side of a square as large as the landmarks' box.
SAME_FACE_MM = 55  # Two fits whose pivots are nearer than this sit on one face.
SMALLEST_FACE_PIXELS = 14
CLEAR_SCORE = 0.6  # The detector's, for a face that it does not doubt.
WORTH_A_SECOND_RUN = 0.5  # Of the least confidence.
SPARE_CANDIDATES = 12  # Beyond the faces wanted, for those that turn out to be none.


def place_of(fit: Float32Array) -> tuple[float, float, float]:
    """The pivot's x and y, and the face's size, in pixels."""
    w, x, y, z, column, row = fit[:6].tolist()
    return column, row, (w * w + x * x + y * y + z * z) * FACE_SIZE_MM


def same_face(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether two places, each x, y and size, are one face."""
    return (
        math.hypot(first[0] - second[0], first[1] - second[1]) < max(first[2], second[2]) * SAME_FACE_MM / FACE_SIZE_MM
    )


class Engine:
    def __init__(self, options: Options, odds_to_start: float = 1) -> None:
        self.options, self._odds_to_start = options, odds_to_start
        self.model = open_model(options.model)
        stages = self.model.architecture.stages if options.stages is None else options.stages
        check_range("stages", stages, 0, self.model.architecture.stages, Integral)
        self.backend, _ = open_backend(options.device, self.model, options.threads)
        self.cascade = Cascade(self.backend, self.model, stages)
        self.detector: PyramidDetector | ExternalDetector
        if options.detector == "default":
            self.detector = PyramidDetector(self.backend, self.model.architecture.detector_faces)
        else:
            self.detector = ExternalDetector(options.detector if callable(options.detector) else MediaPipeBoxes())
        self._nose = None if options.init == "box" else NoseStart(self.model, by_width=options.init == "nose-width")
        self._refiner = Refiner(self.model) if options.refine else None

    def run(self, jobs: Iterable[Job[Result]]) -> list[Result]:
        waiting: list[tuple[int, Job[Result], Any]] = [(number, job, None) for number, job in enumerate(jobs)]
        results: list[Any] = [None] * len(waiting)
        while True:
            images: list[Image] = []
            asking, starts = [], []
            for number, job, answer in waiting:
                try:
                    image, start = job.send(answer)
                except StopIteration as done:
                    results[number] = done.value
                else:
                    asking.append((number, job, slice(len(images), len(images) + len(start))))
                    images += [image] * len(start)
                    starts.append(start[:, :PARAMETER_COUNT])
            if not asking:
                return results
            fits = self.cascade.run(images, starts[0] if len(starts) == 1 else np.concatenate(starts))
            waiting = [(number, job, fits[rows]) for number, job, rows in asking]

    def starts(self, image: Image, squares: FloatArray) -> Float32Array:
        """(N, 257): p0 for rows of x, y, size and roll."""
        return self._nose.fit(image, squares) if self._nose else self.model.face_model.frontal_start(squares)

    def face(self, image: Image, face_id: int, confidence: float, parameters: Float32Array, *, corrected: bool) -> Face:
        view = view_of(self.options.camera, image.shape[1], image.shape[0], corrected, self.options.face_width_mm)
        detail = self._refiner.detail(image, parameters) if self._refiner else None
        return make_face(face_id, confidence, parameters, self.model, view, detail)

    def meshes(self, faces: Iterable[Face]) -> Any:
        return self.backend.meshes(np.array([face.parameters for face in faces]).reshape(-1, PARAMETER_COUNT))

    def search_space(self, image: Image) -> tuple[Area, float]:
        """The part of the image where faces count, and the size of the smallest that does."""
        height, width = image.shape[:2]
        x0, y0, x1, y1 = self.options.region or (0, 0, width, height)
        area = (max(x0, 0), max(y0, 0), min(x1, width), min(y1, height))
        if area[0] >= area[2] or area[1] >= area[3]:
            raise ValueError(f"region {self.options.region} lies outside the {width} x {height} image.")
        return area, max(self.options.min_face_size * min(height, width), SMALLEST_FACE_PIXELS)

    @staticmethod
    def counts(place: Sequence[float], area: Area, smallest: float) -> bool:
        """Whether a face is large enough, no larger than an image can show, and at least a third within the area."""
        x, y, size = place[:3]
        slack = size / 6
        within = area[0] - slack < x < area[2] + slack and area[1] - slack < y < area[3] + slack
        return within and smallest <= size < 2.5 * max(area[2], area[3])

    def candidates(self, image: Image, parts: Sequence[Any] | None = None) -> FloatArray:
        """(N, 5) rows of x, y, size, roll and score from some parts of the search, or all; best first."""
        parts = self.detector.parts(*self.search_space(image)) if parts is None else parts
        return distinct(self.detector.find(image, parts))

    def new_faces(
        self, image: Image, candidates: FloatArray, taken: Sequence[Sequence[float]], room: int
    ) -> Job[list[Float32Array]]:
        """The fits of the candidates that prove to be faces and are not at a place already taken, largest first."""
        area, smallest = self.search_space(image)
        places = list(taken)

        def is_new(place: Sequence[float], least_size: float) -> bool:
            return self.counts(place, area, least_size) and not any(same_face(place, other) for other in places)

        rows = [row for row in candidates.tolist() if is_new(row, 0.7 * smallest)]
        if not rows:
            return []
        # Doubtful candidates go last; among the rest, the large ones matter most.
        rows.sort(key=lambda row: -row[2] if row[4] >= CLEAR_SCORE else 1 - row[4])
        chosen = np.array(rows[: room + SPARE_CANDIDATES])
        fits, scores = (yield image, self.starts(image, chosen)), chosen[:, 4]
        if self.cascade.stages:
            hopeful = fits[:, CONFIDENCE] >= WORTH_A_SECOND_RUN * self.options.min_confidence
            if not hopeful.any():
                return []
            fits = yield image, fits[hopeful]
            needed = [self.confidence_to_start(score) for score in scores[hopeful]]
        else:  # Nothing has checked the detector.
            fits[:, CONFIDENCE], needed = scores, [max(CLEAR_SCORE, self.options.min_confidence)] * len(fits)
        found = []
        for fit in sorted(fits[fits[:, CONFIDENCE] >= needed], key=lambda fit: -fit[CONFIDENCE]):
            if is_new(place := place_of(fit), smallest):
                found.append(fit)
                places.append(place)
        return sorted(found, key=lambda fit: -place_of(fit)[2])[:room]

    def confidence_to_start(self, score: float = 1) -> float:
        """Taking up a face needs better odds than keeping one does, the more so if the detector doubted it."""
        least = self.options.min_confidence
        odds = least * self._odds_to_start * max((1 - score) / score * CLEAR_SCORE / (1 - CLEAR_SCORE), 1)
        return odds / (odds + 1 - least)
