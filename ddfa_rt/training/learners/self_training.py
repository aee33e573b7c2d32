"""Let the cascade label the photos that are turned too far for the teacher."""

import logging
from collections.abc import Sequence

import numpy as np
from torch import nn

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.morphable.face_model import BLINKS, FaceModel
from ddfa_rt.morphable.layout import CONFIDENCE, EXPRESSION, FIT_SIZE, PARAMETER_COUNT
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.synthesis.samples import disturbed

log = logging.getLogger(__name__)
VIEWS = 4
SPREAD_LIMIT_MM, CONFIDENCE_LIMIT = 3.2, 0.8
# Where to look in a photo that the teacher missed, as the centre and side of a square in shares of its size.
GUESSES = ((0.5, 0.55, 0.75), (0.5, 0.5, 0.42), (0.38, 0.5, 0.42), (0.62, 0.5, 0.42))


def label(
    corpus: Corpus,
    model: FaceModel,
    passes: Passes,
    stages: Sequence[nn.Module],
    photos: np.ndarray,
    random: np.random.Generator,
) -> Float32Array:
    """(N, 257): the mean fit over flips and crops of each photo, NaN where they disagree."""
    images = [corpus.photos[photo] for photo in photos]
    sizes = np.array([image.shape[1::-1] for image in images], np.float32)
    best = np.zeros((len(images), FIT_SIZE), np.float32)
    starts = [corpus.labels[photos], corpus.teacher[photos]]
    for x, y, side in GUESSES:
        starts.append(model.frontal_start(np.column_stack([sizes * [x, y], sizes.min(1) * side, np.zeros(len(sizes))])))
    for start in starts:
        todo = np.flatnonzero(np.isfinite(start).all(1) & (best[:, CONFIDENCE] < 0.9))
        if len(todo):
            fits = passes.align(stages, [images[i] for i in todo], start[todo])
            better = fits[:, CONFIDENCE] > best[todo, CONFIDENCE]
            best[todo[better]] = fits[better]

    views = []
    for view in range(VIEWS):
        start = disturbed(best[:, :PARAMETER_COUNT], np.full(len(best), 0.4), random)
        if view % 2:
            fits = passes.align(stages[-2:], [image[:, ::-1] for image in images], model.mirrored(start, sizes[:, 0]))
            fits = model.mirrored(fits, sizes[:, 0])
        else:
            fits = passes.align(stages[-2:], images, start)
        fits[:, :4] *= np.sign((fits[:, :4] * best[:, :4]).sum(1, keepdims=True))
        views.append(fits)
    mean = np.mean(views, 0)
    # A regressor hedges, and learning its own hedges would make it hedge more.
    expression = mean[:, EXPRESSION]
    expression[:, BLINKS] = np.interp(expression[:, BLINKS], (0.08, 0.8), (0, 1))
    points = model.landmarks.in_image(np.array(views))[..., :2]
    spread = np.linalg.norm(points - points.mean(0), axis=-1).mean((0, 2)) / np.maximum(
        geometry.pixels_per_mm(mean), 1e-9
    )
    keep = (spread < SPREAD_LIMIT_MM) & (mean[:, CONFIDENCE] > CONFIDENCE_LIMIT)
    log.info("self-labelled %d of %d photos; median spread %.2f mm", keep.sum(), len(keep), np.median(spread))
    return np.where(keep[:, None], mean[:, :PARAMETER_COUNT], np.nan).astype(np.float32)
