"""The training photos, with the best label that each has so far."""

import copy
import os
import zlib
from collections.abc import Sequence

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.training.labels.scenes import Scenes
from ddfa_rt.training.labels.settings import CorpusSettings
from ddfa_rt.training.labels.store import PhotoStore
from ddfa_rt.training.workspace import Workspace


def held_back(names: Sequence[str], settings: CorpusSettings) -> BoolArray:
    """Which photos training never sees. A small folder can spare none."""
    chosen = np.array([zlib.crc32(os.fsencode(name)) % settings.held_back_one_in == 0 for name in names])
    return chosen & (len(names) > 5 * settings.held_back_one_in)


class Corpus:
    def __init__(self, workspace: Workspace, settings: CorpusSettings) -> None:
        self._settings = settings
        fits = workspace.load("fits.npz", "fit")
        names = fits["names"].tolist()
        self.photos = PhotoStore(workspace, "photos", names, workspace.read)

        self.scenes = Scenes(workspace)
        self.teacher, self.detail_mm = fits["parameters"], fits["detail_mm"]
        yaw = geometry.euler_degrees(geometry.rotation(self.teacher))[0]
        self.taught = (np.abs(yaw) < settings.teacher_yaw_limit_deg) & (
            fits["doubt_mm"] < settings.teacher_doubt_limit_mm
        )
        self.held_back = held_back(names, settings)
        self._usable = ~self.held_back
        if not (self.taught & self._usable).any():
            raise ValueError(
                f"No photo under {workspace.data} shows a face clearly enough, and frontally enough, to learn from."
            )
        mined = (workspace.work / "false_alarms.npz").exists()
        self.false_alarms: np.ndarray = (
            workspace.load("false_alarms.npz", "detector")["images"] if mined else np.empty(0)
        )
        own = [name for name in ("self_labels.npz", "base_labels.npz") if (workspace.work / name).exists()]
        self.relabel(workspace.load(own[0], "cascade")["parameters"] if own else np.full_like(self.teacher, np.nan))

    def relabel(self, own_labels: np.ndarray) -> None:
        """Take the cascade's own (N, 257) labels, NaN where it has none, for the photos beyond the teacher."""
        self.labels = np.where(self.taught[:, None], self.teacher, own_labels)
        self.labelled = np.isfinite(self.labels).all(1)
        settings = self._settings
        wide = self.photos.shapes[:, 1] > settings.shoulders_mm * geometry.pixels_per_mm(self.labels)
        self.with_shoulders = np.flatnonzero(wide & self._usable)
        self.yaw, pitch, _ = geometry.euler_degrees(geometry.rotation(self.labels))
        expression = dict(zip(BLENDSHAPES, self.labels[:, EXPRESSION].T, strict=True))
        blink = np.maximum(expression["eyeBlinkLeft"], expression["eyeBlinkRight"])
        rarity = 1 + (pitch / settings.rare_pitch_deg) ** 2
        rarity += settings.open_jaw_weight * expression["jawOpen"] ** 2 + settings.blink_weight * blink**2
        rarity = np.nan_to_num(rarity).clip(0, settings.most_weight) * (self.labelled & self._usable)
        self._cumulative = {
            "taught": np.cumsum(rarity * self.taught),
            # A head that is already turned shows the cheek and ear that a profile needs.
            "turnable": np.cumsum(rarity * self.taught * (0.3 + np.abs(np.nan_to_num(self.yaw)) / 15)),
            "self-taught": np.cumsum(rarity * ~self.taught),
        }

    def of_held_back(self) -> "Corpus":
        """The same photos, picking only those that training never sees."""
        other = copy.copy(self)
        other._usable = self.held_back
        other.relabel(self.labels)
        return other

    def pick(self, kind: str, random: np.random.Generator) -> int | None:
        """A photo of that kind, rare poses and expressions more often; None if there is none."""
        cumulative = self._cumulative[kind]
        return int(np.searchsorted(cumulative, random.random() * cumulative[-1], "right")) if cumulative[-1] else None
