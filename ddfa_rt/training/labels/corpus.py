"""The training photos, with the best label that each has so far."""

import copy
import os
import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, BLINKS
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.training.labels.settings import CorpusSettings
from ddfa_rt.training.labels.store import PhotoStore
from ddfa_rt.training.workspace import Workspace

SURE_LOGIT = 1.5


class Corpus:
    def __init__(self, workspace: Workspace, settings: CorpusSettings) -> None:
        self._settings = settings
        fits, scenes = workspace.load("fits.npz", "fit"), workspace.load("scenes.npz", "label")
        names = fits["names"].tolist()
        self.photos = PhotoStore(workspace, "photos", names, workspace.read)

        def grey(name: str) -> UInt8Array:
            return np.asarray(cv2.cvtColor(workspace.read(name), cv2.COLOR_BGR2GRAY), np.uint8)

        faceless = scenes["names"][~scenes["has_face"]].tolist()
        self.scenes: Sequence[UInt8Array] = (
            PhotoStore(workspace, "scenes", faceless, grey) if faceless else [_clouds(seed) for seed in range(40)]
        )
        self.teacher, self.detail_mm = fits["parameters"], fits["detail_mm"]
        yaw = geometry.euler_degrees(geometry.rotation(self.teacher))[0]
        self.taught = (np.abs(yaw) < settings.teacher_yaw_limit_deg) & (
            fits["doubt_mm"] < settings.teacher_doubt_limit_mm
        )
        self._closed = np.where(self.taught[:, None], fits["closed"], 0)
        self.held_back = np.array(
            [zlib.crc32(os.fsencode(name)) % settings.held_back_one_in == 0 for name in names]
        ) & (len(names) > 5 * settings.held_back_one_in)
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

    def relabel(self, own_labels: np.ndarray, eye_logits: FloatArray | None = None) -> None:
        """Take the cascade's own (N, 257) labels, NaN where it has none, for the photos beyond the teacher.

        The eye network's (N, 2) logits of being shut settle the pairs of eyes that those leave in doubt.
        """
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
        self.shut = self._shut(eye_logits)
        eyes = self._usable * self.labelled * np.where(self.taught, 1 + 2 * (self._closed.max(1) > 0), 1.5)
        shut = self.shut == 1
        eyes[shut] *= eyes[~shut].sum() / max(eyes[shut].sum(), 1)  # As common as open ones.
        self._cumulative = {
            "taught": np.cumsum(rarity * self.taught),
            # A head that is already turned shows the cheek and ear that a profile needs.
            "turnable": np.cumsum(rarity * self.taught * (0.3 + np.abs(np.nan_to_num(self.yaw)) / 15)),
            "eyes": np.cumsum(eyes),
            "sharp": np.cumsum(rarity * self.taught * wide),
            "self-taught": np.cumsum(rarity * ~self.taught),
        }

    def _shut(self, logits: FloatArray | None) -> FloatArray:
        """1 or 0 for each photo's pair of eyes; NaN between, where the teacher is often wrong."""
        blinks, closed = self.labels[:, EXPRESSION][:, BLINKS], self._closed
        plainly_shut = (closed.mean(1) > 0.8) | (blinks.mean(1) > 0.85)
        # On turned heads the cascade hedges, though most of the eyes that it doubts are open.
        plainly_open = (closed.max(1) < 0.35) & (blinks.max(1) < np.where(self.taught, 0.05, 0.7))
        plain = np.select([plainly_shut, plainly_open], [1, 0], np.nan)
        if logits is None:
            return plain
        both, alike = logits.mean(1), (np.ptp(closed, axis=1) < 0.4) & (np.ptp(logits, axis=1) < 4)  # Not a wink.
        own = np.select([alike & (both > SURE_LOGIT), alike & (both < -SURE_LOGIT)], [1, 0], np.nan)
        return np.where(np.isnan(plain), own, np.where(own == 1 - plain, np.nan, plain))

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

    def backdrop(self, size: int, random: np.random.Generator, zoom: float = 1) -> UInt8Array:
        """A square of a scene with no face in it, at a random scale and angle. A larger zoom takes in more."""
        scene = self.scenes[int(random.integers(len(self.scenes)))]
        angle = random.normal(0, 0.1) if random.random() < 0.7 else random.uniform(-np.pi, np.pi)
        centre = random.uniform(0.25, 0.75, 2) * scene.shape[::-1]
        return square_of(scene, centre, zoom * np.exp(random.uniform(-1.6, 0.4)), angle, size)


def square_of(image: UInt8Array, centre: FloatArray, step: float, angle: float, size: int) -> UInt8Array:
    """`size` pixels each way, `step` of the image's pixels apart and turned by `angle`."""
    linear = step * geometry.planar_turn(angle)
    warp = np.column_stack([linear, centre - linear.sum(1) * size / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, warp, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT), np.uint8)


def _clouds(seed: int) -> UInt8Array:
    """Stands in for a scene when a folder has none: noise at several scales, some of it with hard edges."""
    random = np.random.default_rng(seed)
    layers = [
        cv2.resize(random.normal(0, cells**-0.5, (cells, cells)), (300, 300), interpolation=cv2.INTER_CUBIC)
        for cells in (3, 7, 17, 41, 97)
    ]
    return np.asarray(
        np.clip(
            128 + 60 * sum(np.sign(layer) * layer.std() if random.random() < 0.3 else layer for layer in layers), 0, 255
        ),
        np.uint8,
    )
