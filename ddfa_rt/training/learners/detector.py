"""Train the detector, and keep its false alarms for both it and the cascade to learn from."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.fitting.detection.cells import decode
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.networks.modules import Detector
from ddfa_rt.training.labels.corpus import Corpus, square_of
from ddfa_rt.training.learners.learner import Learner, channels_last, run_network
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.synthesis import canvas
from ddfa_rt.training.synthesis.collage import Collager
from ddfa_rt.training.synthesis.samples import FACE_SIZE, new_samplers
from ddfa_rt.training.workspace import Workspace

MINE_AT = (0.3, 0.6)
FALSE_ALARM_SCORE = 0.2
FALSE_ALARMS_A_VIEW = 2


def new_detector(recipe: Recipe) -> Detector:
    detector = Detector(recipe.architecture)
    nn.init.constant_(detector.head.bias[:1], -3)
    return channels_last(detector)


def train_detector(workspace: Workspace, recipe: Recipe, model: FaceModel, corpus: Corpus, deadline: float) -> bool:
    """Continue `work/detector.pt`. False if the deadline came before the last step."""
    schedule = recipe.detector
    known = recipe.architecture.detector_faces
    collagers = [Collager(sampler, known) for sampler in new_samplers(corpus, model, recipe.workers)]
    detector = new_detector(recipe).to(recipe.device)
    learner = Learner(workspace, "detector", detector, schedule)
    losses = [partial(_loss, detector, collager, schedule.batch_size) for collager in collagers]
    for share in (*MINE_AT, 1):
        if learner.step >= round(share * schedule.steps):
            continue
        if not learner.train(losses, round(share * schedule.steps), deadline):
            return False
        if share in MINE_AT:
            corpus.false_alarms = _false_alarms(learner.average, corpus, known.usual)
            workspace.save("false_alarms.npz", images=corpus.false_alarms)
    return True


def _loss(detector: nn.Module, collager: Collager, batch_size: int) -> tuple[Tensor, dict[str, float]]:
    images, wanted = zip(*collager.draw(batch_size), strict=True)
    cells = run_network(detector, np.stack(images)[..., None])
    truth = torch.tensor(np.stack(wanted), device=cells.device)
    scored, placed = truth[..., 0].isfinite(), truth[..., 1].isfinite()
    entropy = nn.functional.binary_cross_entropy_with_logits(cells[scored][:, 0], truth[scored][:, 0], reduction="none")
    focal = (entropy * (1 - torch.exp(-entropy)) ** 2).sum() / (4 * batch_size)
    geometry = ((cells[placed] - truth[placed]).abs()[:, 1:] * cells.new_tensor([0.5, 0.5, 1.5, 0.3, 0.3])).sum() / (
        10 * batch_size
    )
    return 2 * focal + geometry, {"focal": float(focal.detach()), "geometry": float(geometry.detach())}


@torch.no_grad()
def _false_alarms(detector: nn.Module, corpus: Corpus, usual_face: float) -> np.ndarray:
    """Canvases around whatever the detector takes for a face in the scenes."""
    found = []
    for scene in corpus.scenes:
        for zoom in (1.3, 0.7, 0.35):
            view = cv2.resize(scene, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            cells = run_network(detector, view[None, ..., None])[0].cpu().numpy()
            candidates = decode(cells, FALSE_ALARM_SCORE, float(usual_face))
            for x, y, size, roll, _ in candidates[:FALSE_ALARMS_A_VIEW] / [zoom, zoom, zoom, 1, 1]:
                found.append(square_of(scene, np.array([x, y]), size / FACE_SIZE, roll, canvas.SIZE))
    return np.array(found, np.uint8).reshape(-1, canvas.SIZE, canvas.SIZE)
