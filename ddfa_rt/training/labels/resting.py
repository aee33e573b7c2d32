"""Which real close-ups show a face at rest, by the teacher's reading."""

import numpy as np

from ddfa_rt.base.arrays import BoolArray, FloatArray
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.morphable.regions import LIDS, channels
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL, SIZE, CloseUps
from ddfa_rt.training.labels.settings import RestSettings

UPPER_FACE = np.array([name.startswith(("brow", "eye", "nose", "cheekSquint")) for name in BLENDSHAPES])


def resting_halves(real: CloseUps, settings: RestSettings) -> tuple[BoolArray, BoolArray]:
    """Where the brows rest over open, uncovered eyes; and where the lips are closed and rest."""
    labels = real.labels
    upper = (lid_gaps_mm(labels).mean(1) > settings.least_lid_gap_mm) & ~behind_dark_glasses(real)
    lips = np.linalg.norm(labels["landmarks"][:, 62] - labels["landmarks"][:, 66], axis=1) * MM_PER_PIXEL
    lower = lips < settings.most_lip_gap_mm
    for action, most in settings.most_read.items():
        half = upper if UPPER_FACE[channels(action)[0]] else lower
        half &= labels["teacher"][:, channels(action)].mean(1) < most
    sure = labels["doubt_mm"] < settings.most_doubt_mm
    return upper & sure, lower & sure


def lid_gaps_mm(labels: np.ndarray) -> FloatArray:
    heights = labels["landmarks"][:, LIDS, 1]
    return np.asarray((heights[:, :, 1] - heights[:, :, 0]).mean(-1) * MM_PER_PIXEL)


def behind_dark_glasses(real: CloseUps) -> BoolArray:
    """Where the skin just under the eyes is far darker than the nose and the cheeks below it."""
    points, down = real.labels["landmarks"], np.array([0, 6])
    cheeks = (points[:, [41, 46]] + points[:, [48, 54]]) / 2

    def level(places: FloatArray) -> FloatArray:
        x, y = np.clip(places, 0, SIZE - 1).astype(int).transpose(2, 0, 1)
        return np.asarray(np.median(real.images[np.arange(len(x))[:, None], y, x], 1))

    under = level(points[:, [41, 40, 47, 46]] + down / MM_PER_PIXEL)
    return under + 5 < 0.47 * level(np.concatenate([cheeks, points[:, [30, 29]], cheeks + down], 1))
