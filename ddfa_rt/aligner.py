"""Faces in still photos."""

import math
from collections.abc import Iterable
from itertools import repeat
from typing import Any, Unpack

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.face import Face
from ddfa_rt.fitting.detection.external import box_squares
from ddfa_rt.fitting.engine import Engine, Job, place_of
from ddfa_rt.fitting.options import Options, OptionValues
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT

MIN_FACE_SIZE = 0.04
ODDS_TO_START = 4
SURE, PLAUSIBLE, PREFER_UPRIGHT = 0.9, 0.5, 0.04
WELL_FITTING = 1.3  # A box further than this from the face's size leaves the stages too much to do in one run.
# Other readings of a box in which the upright start found no sure face: a share of its size, and a roll.
OTHER_READINGS = np.array([(1, np.pi / 2), (1, -np.pi / 2), (1, np.pi), (0.65, 0), (0.45, 0), (1.4, 0)])
PHOTOS_AT_ONCE, PIXELS_AT_ONCE = 256, 100_000_000  # So that photos from a generator do not fill the memory.


class Aligner:
    """Finds and fits the faces in photos, keeping nothing from one to the next. docs/interface.md lists the options."""

    def __init__(self, **options: Unpack[OptionValues]) -> None:
        options.setdefault("min_face_size", MIN_FACE_SIZE)
        self._engine = Engine(Options(**options), ODDS_TO_START)

    @property
    def device(self) -> str:
        return self._engine.backend.device

    def align(self, image: Any, boxes: Any = None) -> list[Face]:
        """The faces in a photo, largest first; or, given (x0, y0, x1, y1) boxes, exactly one for each, in order."""
        return self._engine.run([self._job(self._engine.backend.take(image), boxes)])[0]

    def align_batch(self, images: Iterable[Any], boxes: Iterable[Any] | None = None) -> list[list[Face]]:
        """`align` for each photo, through the networks together. `boxes` has a list of boxes, or None, for each."""
        if len(shape := tuple(getattr(images, "shape", ()))) == 2 or (len(shape) == 3 and shape[2] <= 4):
            raise ValueError(f"images has the shape of one image, {shape}. Use align, or pass a list.")
        if boxes is not None:
            images, boxes = list(images), list(boxes)
            if len(images) != len(boxes):
                raise ValueError(f"There are {len(images)} images but {len(boxes)} lists of boxes.")
        engine, results, jobs, pixels = self._engine, [], [], 0
        for source, its_boxes in zip(images, repeat(None) if boxes is None else boxes, strict=False):
            image = engine.backend.take(source)
            jobs.append(self._job(image, its_boxes))
            pixels += image.shape[0] * image.shape[1]
            if len(jobs) == PHOTOS_AT_ONCE or pixels > PIXELS_AT_ONCE:
                results += engine.run(jobs)
                jobs, pixels = [], 0
        return results + engine.run(jobs)

    def meshes(self, faces: Iterable[Face]) -> Any:
        """Their `vertices` as one (N, V, 3) array on this device: NumPy's on the CPU, and CuPy's on a GPU."""
        return self._engine.meshes(faces)

    def _job(self, image: Image, boxes: Any) -> Job[list[Face]]:
        engine = self._engine
        if boxes is None:
            fits = yield from engine.new_faces(image, engine.candidates(image), [], engine.options.max_faces)
        else:
            fits = yield from self._in_squares(image, box_squares(boxes))
        corrected = engine.options.camera is not None
        return [
            engine.face(image, number, float(fit[CONFIDENCE]), fit[:PARAMETER_COUNT], corrected=corrected)
            for number, fit in enumerate(fits)
        ]

    def _in_squares(self, image: Image, squares: FloatArray) -> Job[list[Float32Array]]:
        fits = yield image, self._engine.starts(image, squares)
        for fit, (x, y, size, _) in zip(fits, squares.tolist(), strict=True):
            others = fit[None, :PARAMETER_COUNT]
            if fit[CONFIDENCE] < SURE:
                readings = np.array([(x, y, size * share, roll) for share, roll in OTHER_READINGS])
                others = yield image, np.concatenate([others, self._engine.model.face_model.frontal_start(readings)])
            elif 1 / WELL_FITTING < place_of(fit)[2] / size < WELL_FITTING:
                continue
            others = yield image, others
            # A fit that has wandered off to a neighbour is no answer for this box.
            merit = others[:, CONFIDENCE] * [math.dist(place_of(other)[:2], (x, y)) < size / 2 for other in others]
            merit[1:] = np.where(merit[1:] > PLAUSIBLE, merit[1:] - PREFER_UPRIGHT, 0)
            if merit.max() > fit[CONFIDENCE] - PREFER_UPRIGHT:
                fit[:] = others[merit.argmax()]
        return list(fits)
