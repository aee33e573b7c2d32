"""The steps that make the close look's two stores: the real close-ups, and the re-expressed ones."""

import logging
import time
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from tqdm import tqdm

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, UInt8Array
from ddfa_rt.morphable.layout import CONFIDENCE, JAW_POINTS, PARAMETER_COUNT
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL, SIZE, CloseUps, blank_label, write_close_ups
from ddfa_rt.training.labels.corpus import held_back
from ddfa_rt.training.labels.landmarker import labelled_shards
from ddfa_rt.training.labels.resting import resting_halves
from ddfa_rt.training.labels.teacher_points import TeacherPoints
from ddfa_rt.training.learners.learner import thread_pool
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.stages import trained_stages
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis.actors import Cast
from ddfa_rt.training.synthesis.canvas import upright
from ddfa_rt.training.synthesis.reexpression import Reexpression
from ddfa_rt.training.synthesis.scanned_head import ScannedHead
from ddfa_rt.training.synthesis.wrinkles import Wrinkles
from ddfa_rt.training.workspace import SCAN

log = logging.getLogger(__name__)
AT_ONCE = 64
USUAL_BOX = (0.14, 0.18, 0.86, 0.92)  # Where to look in a photo that the teacher missed, in shares of its size.


class Stages:
    """The trained stages, for one thread."""

    def __init__(self, run: Run) -> None:
        self._model, self._stages = run.face_model, list(trained_stages(run))
        self._passes = Passes(run.face_model, run.recipe.architecture, AT_ONCE, run.workspace.device)

    def __call__(self, images: Sequence[UInt8Array], boxes: FloatArray) -> Float32Array:
        """The fit of the face in each box. The stages run twice, as they do when a face is found."""
        fits = self._model.frontal_start(geometry.box_square(boxes))
        for _ in range(2):
            fits = self._passes.align(self._stages, images, fits[:, :PARAMETER_COUNT])
        return fits


def make_close_ups(run: Run) -> None:
    """Write the store `close-ups`, of every photo in which the stages are sure of a face."""
    write_close_ups(run.workspace, "close-ups", _real_close_ups(run))


def _real_close_ups(run: Run) -> Iterator[tuple[UInt8Array, np.ndarray]]:
    workspace, teacher, stages = run.workspace, TeacherPoints(run), Stages(run)
    names, first = workspace.photos(), 0
    for views, blendshapes in tqdm(labelled_shards(workspace, "landmarker"), "close-ups", unit="shard", disable=None):
        plain, flipped = views[:, 0], views[:, 1][:, teacher.mirror]
        solid, doubts = (plain + flipped) / 2, np.linalg.norm((plain - flipped)[..., :2], axis=-1).mean(1)
        points = np.ascontiguousarray(solid[..., :2])
        greys = [
            np.asarray(cv2.cvtColor(workspace.read(name), cv2.COLOR_BGR2GRAY), np.uint8)
            for name in names[first : first + len(views)]
        ]
        usual = np.array([np.tile(grey.shape[::-1], 2) for grey in greys]) * USUAL_BOX
        fits = stages(
            greys, np.where(np.isnan(doubts)[:, None], usual, geometry.bounding_box(teacher.landmarks(points)))
        )
        for row in np.flatnonzero(fits[:, CONFIDENCE] >= run.recipe.landmarker.least_stage_confidence):
            label = blank_label(first + int(row))
            label["fit"], to_photo = upright(fits[row, :PARAMETER_COUNT], SIZE, MM_PER_PIXEL)
            label["landmarks"] = run.face_model.landmarks.in_image(label["fit"])[:, :2]
            zoom = float(np.linalg.norm(to_photo[0, :2]))
            if np.isfinite(doubts[row]):
                moved = cv2.transform(points[None, row], cv2.invertAffineTransform(to_photo))[0].astype(float)
                label["landmarks"][JAW_POINTS:] = teacher.landmarks(moved)[JAW_POINTS:]
                label["irises"], label["teacher"] = teacher.irises(moved), blendshapes[row].mean(0)
                label["resting_fit"] = label["fit"]
                label["resting_fit"][:4] = teacher.upright_turn(solid[row]) / np.sqrt(MM_PER_PIXEL)
                label["doubt_mm"] = doubts[row] / zoom * MM_PER_PIXEL
            grey = cv2.GaussianBlur(greys[row], (0, 0), 0.3 * zoom) if zoom > 1.7 else greys[row]
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            square = cv2.warpAffine(grey, to_photo, (SIZE, SIZE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            yield np.asarray(square, np.uint8), label
        first += len(views)


def make_takes(run: Run) -> bool:
    """Write the shards under `takes/` that are missing. False if the deadline came first."""
    workspace, settings, model = run.workspace, run.recipe.reexpression, run.face_model
    look = run.recipe.architecture.close_look
    assert look  # Else the step is left out.
    real, names = CloseUps.open(workspace, "close-ups", "close-ups"), workspace.photos()
    usable = ~held_back(names, run.recipe.corpus)[real.labels["photo"]]
    cast = Cast(real, resting_halves(real, run.recipe.rest), names, usable, settings)
    scan, shards = ScannedHead(workspace.data / SCAN, model), [f"takes/{n:03d}" for n in range(settings.shards)]

    def write(name: str) -> bool:
        if not (workspace.work / f"{name}.npy").exists():
            if time.monotonic() >= run.deadline:
                return False
            random = run.random(name)
            renderer = Reexpression(scan, model, look, Wrinkles(settings.wrinkle_variants, random))
            write_close_ups(workspace, name, cast.takes(settings.sitters_a_shard, renderer, model, Stages(run), random))
            log.info("re-express: wrote %s", name)
        return True

    with thread_pool(workspace.workers) as pool:
        if finished := all(list(pool.map(write, shards))):
            workspace.save("takes.npz", names=shards)
    return finished
