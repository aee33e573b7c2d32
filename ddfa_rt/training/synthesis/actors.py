"""The store of re-expressed close-ups: who is re-expressed, and into what."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.stats import rankdata

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray, UInt8Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import PARAMETER_COUNT
from ddfa_rt.morphable.regions import channels
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL, CloseUps, blank_label, mirrored
from ddfa_rt.training.labels.resting import UPPER_FACE
from ddfa_rt.training.synthesis import profiling
from ddfa_rt.training.synthesis.expressions import any_expression
from ddfa_rt.training.synthesis.reexpression import Reexpression, sharpness
from ddfa_rt.training.synthesis.settings import ReexpressionSettings

LOOKS = np.array([name.startswith("eyeLook") for name in BLENDSHAPES])
# A smile narrows the eyes and lifts the cheeks, so these are at rest only if the mouth is too.
WITH_SMILES = np.array([name.startswith(("cheekSquint", "eyeSquint")) for name in BLENDSHAPES])

Stages = Callable[[Sequence[UInt8Array], FloatArray], Float32Array]
"""Gives the stages' fit of the face in each picture, from the box around its landmarks."""


class Cast:
    """The real close-ups that can be re-expressed."""

    def __init__(
        self,
        real: CloseUps,
        resting: tuple[BoolArray, BoolArray],
        names: Sequence[str],
        usable: BoolArray,
        settings: ReexpressionSettings,
    ) -> None:
        self._real, self._settings = real, settings
        self._upper, self._lower = upper, lower = resting
        self._yaws = geometry.euler_degrees(geometry.rotation(real.labels["fit"]))[0]
        weights = np.select([upper & lower, upper, lower], [1, settings.upper_only_weight, settings.lower_only_weight])
        weights *= usable & (np.abs(self._yaws) < settings.sitter_yaw_limit_deg)
        if not weights.any():
            raise ValueError("No photo shows a face at rest and from the front, so none can be re-expressed.")
        # Sharp photos are drawn more often, since a camera's frames are sharper than most.
        ranks = rankdata([sharpness(real.images[number]) for number in np.flatnonzero(weights)])
        weights[weights > 0] *= 0.25 + (ranks / len(ranks)) ** 2
        for folder, weight in settings.folder_weights.items():
            weights[np.char.startswith(np.array(names)[real.labels["photo"]], f"{folder}/")] *= weight
        self._chances = weights / weights.sum()

    def takes(
        self, count: int, renderer: Reexpression, model: FaceModel, stages: Stages, random: np.random.Generator
    ) -> Iterator[tuple[UInt8Array, np.ndarray]]:
        """Several takes of each of `count` sitters, with the stages' fit of each."""
        unfitted = self._takes(count, renderer, model, random)
        while batch := list(islice(unfitted, 256)):
            images, labels = [take for take, _ in batch], np.array([label for _, label in batch])
            labels["fit"] = stages(images, geometry.bounding_box(labels["landmarks"]))[:, :PARAMETER_COUNT]
            misses = np.linalg.norm(model.landmarks.in_image(labels["fit"])[..., :2] - labels["landmarks"], axis=-1)
            for row in np.flatnonzero(misses.mean(1) * MM_PER_PIXEL < self._settings.largest_miss_mm):
                yield images[row], labels[row]

    def _takes(
        self, count: int, renderer: Reexpression, model: FaceModel, random: np.random.Generator
    ) -> Iterator[tuple[UInt8Array, np.ndarray]]:
        """A sitter is mirrored first if need be, to look to the right."""
        settings = self._settings
        for number in random.choice(len(self._chances), count, p=self._chances):
            image, source, yaw = self._real.images[number], self._real.labels[number], self._yaws[number]
            if yaw < 0:
                image, source = image[:, ::-1], mirrored(source, model)
            upper, lower = self._upper[number], self._lower[number]
            sitter = renderer.sitter(image, source, settings.reshaping, random, keeps_mouth=not lower)
            for _ in range(settings.takes_a_sitter):
                label, known = blank_label(source["photo"]), np.where(UPPER_FACE, upper, lower) & (lower | ~WITH_SMILES)
                expression = any_expression(random, settings.whole_face_share, settings.solo_share)
                own_eyes = random.random() < settings.own_eyes_share and not expression[channels("eyeWide")].any()
                known &= ~(LOOKS & own_eyes)
                expression *= known
                far = lower and random.random() < settings.turned_share
                more = random.random() ** 1.5 * (settings.yaw_limit_deg - abs(yaw)) if far else random.normal(0, 4)
                pose = profiling.turned(source["fit"], more, random.normal(0, 8))
                take, points, irises = renderer.render(sitter, expression, pose, known[LOOKS].all(), random)
                label["landmarks"], label["irises"], label["trust"], label["cover"] = (
                    points,
                    irises,
                    1,
                    0 if upper else np.nan,
                )
                label["expression"] = np.where(known, expression, np.nan)
                label["resting_fit"] = pose if upper and lower else np.nan
                yield take, label
