"""Train the detector, and keep its false alarms for both it and the cascade to learn from."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.fitting.detection.cells import decode
from ddfa_rt.networks.modules import Detector
from ddfa_rt.networks.weights import Weights
from ddfa_rt.training.export import calibrated
from ddfa_rt.training.labels.scenes import square_of
from ddfa_rt.training.learners.learner import Learner, channels_last, load_average, run_network, starting_from_base
from ddfa_rt.training.learners.settings import DetectorSettings
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis.collage import Collager
from ddfa_rt.training.synthesis.samples import new_samplers


def new_detector(recipe: Recipe) -> Detector:
    detector = Detector(recipe.architecture)
    nn.init.constant_(detector.head.bias[:1], recipe.detector.first_logit)
    return channels_last(detector)


def train_detector(run: Run) -> bool:
    """Continue `work/detector.pt`. False if the deadline came before the last step."""
    settings, schedule = run.recipe.detector, run.recipe.detector.schedule
    detector = starting_from_base(run, "detector", new_detector(run.recipe))
    learner = Learner(run.workspace, "detector", detector, schedule)
    losses = [
        partial(_loss, detector, collager, settings) for collager in _collagers(run, schedule.shards, learner.step)
    ]
    for share in (*settings.mine_at, 1):
        end = round(share * schedule.steps)
        if not learner.train(losses, end, run.deadline):
            return False
        if share in settings.mine_at and learner.owes("false_alarms.npz", end):
            run.corpus.false_alarms = _false_alarms(learner.average, run, end)
            run.workspace.save("false_alarms.npz", images=run.corpus.false_alarms, step=end)
    return True


def export_detector(run: Run) -> dict[str, Weights]:
    detector = load_average(run.workspace, "detector", new_detector(run.recipe))
    collages = _collagers(run, 1, "detector")[0].draw(run.recipe.calibration.samples // 2)
    images = np.stack([collage.image for collage in collages])[..., None]
    return {"detector": calibrated(detector, partial(run_network, detector, images), run.recipe.calibration)}


def _collagers(run: Run, shards: int, key: int | str) -> list[Collager]:
    known, settings = run.recipe.architecture.detector_faces, run.recipe.detector.collage
    return [Collager(sampler, known, settings) for sampler in new_samplers(run, shards, key)]


def _loss(detector: nn.Module, collager: Collager, settings: DetectorSettings) -> tuple[Tensor, dict[str, float]]:
    batch_size = settings.schedule.shard_size
    images, wanted = zip(*collager.draw(batch_size), strict=True)
    cells = run_network(detector, np.stack(images)[..., None])
    truth = torch.tensor(np.stack(wanted), device=cells.device)
    scored, placed = truth[..., 0].isfinite(), truth[..., 1].isfinite()
    entropy = nn.functional.binary_cross_entropy_with_logits(cells[scored][:, 0], truth[scored][:, 0], reduction="none")
    focal = (entropy * (1 - torch.exp(-entropy)) ** 2).sum() / batch_size
    place = ((cells[placed] - truth[placed]).abs()[:, 1:] * cells.new_tensor(settings.place_weights)).sum() / batch_size
    return settings.score_weight * focal + place, {"focal": float(focal.detach()), "place": float(place.detach())}


@torch.no_grad()
def _false_alarms(detector: nn.Module, run: Run, step: int) -> np.ndarray:
    """Canvases around whatever the detector takes for a face in the scenes."""
    settings, canvas, scenes = run.recipe.detector, run.recipe.samples.canvas, run.corpus.scenes.images
    found: list[np.ndarray] = []
    for number in run.random("false alarms", step).permutation(len(scenes)):
        if len(found) >= settings.most_false_alarms:
            break
        for zoom in settings.mining_zooms:
            view = cv2.resize(scenes[number], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            cells = run_network(detector, view[None, ..., None])[0].cpu().numpy()
            candidates = decode(cells, settings.false_alarm_score, float(run.recipe.architecture.detector_faces.usual))
            for x, y, size, roll, _ in candidates[: settings.false_alarms_a_view] / [zoom, zoom, zoom, 1, 1]:
                found.append(square_of(scenes[number], np.array([x, y]), size / canvas.face_size, roll, canvas.size))
    return np.array(found, np.uint8).reshape(-1, canvas.size, canvas.size)
