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
from ddfa_rt.training.learners.learner import thread_pool
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.settings import SelfLabelSettings
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis.samples import disturbed

log = logging.getLogger(__name__)
PHOTOS_A_TASK = 1024
BATCH_SIZE = 64


def label_turned_heads(run: Run, stages: Sequence[nn.Module], blanked: Sequence[str], key: int) -> Float32Array:
    """(N, 257) for the corpus. NaN for the photos that the teacher labels, and for those that stay in doubt."""
    corpus, model, recipe = run.corpus, run.face_model, run.recipe
    labels, turned = np.full_like(corpus.teacher, np.nan), np.flatnonzero(~corpus.taught)

    def label(first: int) -> None:
        photos = turned[first : first + PHOTOS_A_TASK]
        passes = Passes(model, recipe.architecture, BATCH_SIZE, run.workspace.device, blanked)
        random = run.random("self-label", key, first)
        labels[photos] = _label(corpus, model, passes, stages, photos, random, recipe.self_label)

    with thread_pool(run.workspace.workers) as pool:
        list(pool.map(label, range(0, len(turned), PHOTOS_A_TASK)))
    log.info("self-labelled %d of %d photos", np.isfinite(labels[:, 0]).sum(), len(turned))
    return labels


def _label(
    corpus: Corpus,
    model: FaceModel,
    passes: Passes,
    stages: Sequence[nn.Module],
    photos: np.ndarray,
    random: np.random.Generator,
    settings: SelfLabelSettings,
) -> Float32Array:
    """(N, 257): the mean fit over flips and crops of each photo, NaN where they disagree."""
    images = [corpus.photos[photo] for photo in photos]
    sizes = np.array([image.shape[1::-1] for image in images], np.float32)
    best = np.zeros((len(images), FIT_SIZE), np.float32)
    starts = [corpus.labels[photos], corpus.teacher[photos]]
    for x, y, side in settings.guesses:
        starts.append(model.frontal_start(np.column_stack([sizes * [x, y], sizes.min(1) * side, np.zeros(len(sizes))])))
    for start in starts:
        todo = np.flatnonzero(np.isfinite(start).all(1) & (best[:, CONFIDENCE] < settings.sure_confidence))
        if len(todo):
            fits = passes.align(stages, [images[i] for i in todo], start[todo])
            better = fits[:, CONFIDENCE] > best[todo, CONFIDENCE]
            best[todo[better]] = fits[better]

    views = []
    for view in range(settings.views):
        start = disturbed(best[:, :PARAMETER_COUNT], np.full(len(best), settings.jolt), random)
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
    expression[:, BLINKS] = np.interp(expression[:, BLINKS], settings.open_and_shut_blink, (0, 1))
    points = model.landmarks.in_image(np.array(views))[..., :2]
    spread = np.linalg.norm(points - points.mean(0), axis=-1).mean((0, 2)) / np.maximum(
        geometry.pixels_per_mm(mean), 1e-9
    )
    keep = (spread < settings.spread_limit_mm) & (mean[:, CONFIDENCE] > settings.least_confidence)
    return np.where(keep[:, None], mean[:, :PARAMETER_COUNT], np.nan).astype(np.float32)
