"""The paper's initialisation regeneration: give a stage the errors that the last one makes on faces it never saw."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from torch import nn

from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.morphable.layout import EXPRESSION, PARAMETER_COUNT
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.settings import CascadeSettings
from ddfa_rt.training.synthesis.samples import Sampler


class Regenerator:
    """`sampler` must draw held-back photos. All canvases have one centre and scale, so their errors carry over."""

    def __init__(
        self, sampler: Sampler, passes: Passes, stages: Sequence[nn.Module], settings: CascadeSettings
    ) -> None:
        samples, self._neighbours = sampler.draw(settings.regeneration_faces), settings.regeneration_neighbours
        self._landmarks = sampler.painter.model.landmarks
        fits, errors = samples.start, []
        for stage in stages:
            fits = passes.align([stage], samples.images, fits[:, :PARAMETER_COUNT])[:, :PARAMETER_COUNT]
            fits[:, :4] *= np.sign((fits[:, :4] * samples.truth[:, :4]).sum(1, keepdims=True))
            errors.append((samples.truth - fits)[samples.has_face])
        self.errors = errors
        self._postures = self._posture(samples.truth[samples.has_face])

    def regenerate(self, truth: Float32Array, stage: int, random: np.random.Generator) -> Float32Array:
        """Equation 19: what `stage` might have made of these faces."""
        alike = cdist(self._posture(truth), self._postures).argsort(1)[:, : self._neighbours]
        fits = (
            truth - self.errors[stage][alike[np.arange(len(truth)), random.integers(alike.shape[1], size=len(truth))]]
        )
        fits[:, EXPRESSION] = fits[:, EXPRESSION].clip(0, 1)
        return np.asarray(fits, np.float32)

    def _posture(self, parameters: Float32Array) -> FloatArray:
        """Equation 18."""
        return self._landmarks.in_image(parameters).reshape(len(parameters), 68 * 3)
