"""Faces in still photos."""

import math
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray, ImageLike
from ddfa_rt.base.keywords import naming_nearest_option
from ddfa_rt.camera import Camera
from ddfa_rt.face import Face
from ddfa_rt.fitting import options
from ddfa_rt.fitting.components import open_components
from ddfa_rt.fitting.detection.external import Boxes, BoxFinder, box_squares
from ddfa_rt.fitting.options import Box, DetectorName, Init, Options
from ddfa_rt.fitting.places import SearchSpace, place_of
from ddfa_rt.fitting.scheduler import Fitting, run_alone, run_together
from ddfa_rt.fitting.shadows import LitWindow, in_shadow
from ddfa_rt.images import Frame
from ddfa_rt.model_folder import ModelName
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT

ODDS_TO_START = 4
SURE, PLAUSIBLE, PREFER_UPRIGHT = 0.9, 0.5, 0.04
WELL_FITTING = 1.3  # A box further than this from the face's size leaves the stages too much to do in one run.
# Other readings of a box in which the upright start found no sure face: a share of its size, and a roll.
OTHER_READINGS = np.array([(1, np.pi / 2), (1, -np.pi / 2), (1, np.pi), (0.65, 0), (0.45, 0), (1.4, 0)])
PHOTOS_AT_ONCE, PIXELS_AT_ONCE = 256, 100_000_000  # So that photos from a generator do not fill the memory.


class Aligner:
    """Finds and fits the faces in photos, keeping nothing from one to the next."""

    @naming_nearest_option
    def __init__(
        self,
        *,
        device: str = options.DEVICE,
        max_faces: int = options.MAX_FACES,
        min_confidence: float = options.MIN_CONFIDENCE,
        min_face_size: float = options.MIN_FACE_SIZE_IN_PHOTOS,
        region: Box | None = None,
        camera: Camera | None = None,
        face_width_mm: float | None = None,
        detector: DetectorName | BoxFinder = options.DETECTOR,
        init: Init = options.INIT,
        stages: int | None = None,
        refine: bool = False,
        model: ModelName = None,
        threads: int = options.THREADS,
    ) -> None:
        """Load a model onto a device. `Tracker` says more of each option, and raises the same errors.

        Args:
            device: `"auto"`, `"cpu"`, `"cuda"` or `"cuda:N"`.
            max_faces: The most faces in a photo; the largest are taken.
            min_confidence: Higher is stricter. A face needs four times these odds: 0.8 at the default.
            min_face_size: The smallest face, as a share of the photo's shorter side.
            region: `(x0, y0, x1, y1)` in pixels, where faces count.
            camera: The lens. Only with one do the angles allow for perspective, since photos are often crops.
            face_width_mm: The person's real width just in front of the ears.
            detector: `"default"`, `"mediapipe"`, or a callable from an image to boxes.
            init: Where the cascade starts: `"box"`, `"nose"` or `"nose-width"`.
            stages: Run only the cascade's first few stages.
            refine: Sharpen `landmarks_2d`.
            model: A model's folder, in place of the shipped model.
            threads: How many threads run the networks on the CPU.
        """
        chosen = Options.among(locals())
        self._components = open_components(chosen, odds_to_start=ODDS_TO_START, corrected=camera is not None)

    @property
    def device(self) -> str:
        """Where it runs: `"cpu"` or `"cuda:N"`."""
        return self._components.cascade.backend.device

    def align(self, image: Frame | ImageLike, boxes: Boxes | None = None) -> list[Face]:
        """Fit the faces in one photo.

        Args:
            image: Height x width, or height x width x 1, 3 or 4 channels in any order.
            boxes: Rows of `(x0, y0, x1, y1)` in pixels, tight or loose, in place of the search for faces.

        Returns:
            The faces, largest first. Given boxes, exactly one for each, in order: its `confidence` tells whether
            the box held a face.

        Raises:
            ValueError: The image's shape or values, or a box, make no sense; or `region` lies outside the image.
            TypeError: It is not an image.
        """
        cascade = self._components.cascade
        return run_alone(cascade, self._fit(cascade.backend.take(image), boxes))

    def align_batch(
        self, images: Iterable[Frame | ImageLike], boxes: Iterable[Boxes | None] | None = None
    ) -> list[list[Face]]:
        """Fit the faces in many photos, which go through the networks together.

        Args:
            images: Photos as for `align`, of any sizes.
            boxes: For each photo its boxes, or None to search it.

        Returns:
            What `align` gives for each photo.

        Raises:
            ValueError: As for `align`; or `images` is one image, or `boxes` has another length.
        """
        if len(shape := tuple(getattr(images, "shape", ()))) == 2 or (len(shape) == 3 and shape[2] <= 4):
            raise ValueError(f"images has the shape of one image, {shape}. Use align, or pass a list.")
        if boxes is not None:
            images, boxes = list(images), list(boxes)
            if len(images) != len(boxes):
                raise ValueError(f"There are {len(images)} images but {len(boxes)} lists of boxes.")
        cascade, results, fittings, pixels = self._components.cascade, [], [], 0
        for source, its_boxes in zip(images, repeat(None) if boxes is None else boxes, strict=False):
            image = cascade.backend.take(source)
            fittings.append(self._fit(image, its_boxes))
            pixels += image.shape[0] * image.shape[1]
            if len(fittings) == PHOTOS_AT_ONCE or pixels > PIXELS_AT_ONCE:
                results += run_together(cascade, fittings)
                fittings, pixels = [], 0
        return results + run_together(cascade, fittings)

    def meshes(self, faces: Iterable[Face]) -> Any:
        """The faces' `vertices` as one (N, V, 3) array on this device, as from `Tracker.meshes`."""
        return self._components.meshes(faces)

    def _fit(self, image: Image, boxes: Boxes | None) -> Fitting[list[Face]]:
        chosen, _, finder, builder = self._components
        if boxes is None:
            fits = yield from finder.search(image, SearchSpace.of(image.shape, chosen), [], chosen.max_faces)
        else:
            fits = yield from self._in_squares(image, box_squares(boxes))
        return [builder.build(image, number, fit) for number, fit in enumerate(fits)]

    def _in_squares(self, image: Image, squares: FloatArray) -> Fitting[list[Float32Array]]:
        model = self._components.cascade.model
        face_model = model.face_model
        fits = yield image, self._components.finder.starts(image, squares)
        for fit, (x, y, size, _) in zip(fits, squares.tolist(), strict=True):
            if fit[CONFIDENCE] < SURE and in_shadow(image, [(x, y, size)]):
                window = LitWindow(image, (x, y, size))
                lit = yield from window.fit(face_model.frontal_start(np.array([(x, y, size, 0)])))
                if (lit := (yield from window.fit(lit[:, :PARAMETER_COUNT]))[0])[CONFIDENCE] >= SURE:
                    fit[:] = lit
                    continue
            others = fit[None, :PARAMETER_COUNT]
            if fit[CONFIDENCE] < SURE:
                readings = np.array([(x, y, size * share, roll) for share, roll in OTHER_READINGS])
                others = yield image, np.concatenate([others, face_model.frontal_start(readings)])
            elif 1 / WELL_FITTING < place_of(fit)[2] / size < WELL_FITTING:
                continue
            others = yield image, others[:, :PARAMETER_COUNT]
            # A fit that has wandered off to a neighbour is no answer for this box.
            merit = others[:, CONFIDENCE] * [math.dist(place_of(other)[:2], (x, y)) < size / 2 for other in others]
            merit[1:] = np.where(merit[1:] > PLAUSIBLE, merit[1:] - PREFER_UPRIGHT, 0)
            if merit.max() > fit[CONFIDENCE] - PREFER_UPRIGHT:
                fit[:] = others[merit.argmax()]
        # With no detector to vouch for the place, and the best of several readings taken, the stages are too sure.
        shares = model.architecture.box_calibration
        fits[:, CONFIDENCE] = np.interp(fits[:, CONFIDENCE], np.linspace(0, 1, len(shares)), shares)
        return list(fits)
