"""The training photos in memory, with the best label that each has so far."""

import copy
import os
import zlib

import cv2
import numpy as np
from tqdm import tqdm

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, BLINKS
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.training.workspace import Workspace

TEACHER_YAW_LIMIT_DEG = 38
TEACHER_DOUBT_LIMIT_MM = 3.2
HELD_BACK_ONE_IN = 60
SURE_LOGIT = 1.5


class Corpus:
    def __init__(self, workspace: Workspace) -> None:
        fits, scenes = workspace.load("fits.npz", "fit"), workspace.load("scenes.npz", "label")
        names = fits["names"].tolist()
        self.photos = [workspace.read(name) for name in tqdm(names, "photos", disable=None)]
        self.scenes: list[UInt8Array] = [
            np.asarray(cv2.cvtColor(workspace.read(name), cv2.COLOR_BGR2GRAY), np.uint8)
            for name in scenes["names"][~scenes["has_face"]]
        ] or [_clouds(seed) for seed in range(40)]
        self.teacher, self.detail_mm = fits["parameters"], fits["detail_mm"]
        yaw = geometry.euler_degrees(geometry.rotation(self.teacher))[0]
        self.taught = (np.abs(yaw) < TEACHER_YAW_LIMIT_DEG) & (fits["doubt_mm"] < TEACHER_DOUBT_LIMIT_MM)
        self._closed = np.where(self.taught[:, None], fits["closed"], 0)
        self.held_back = np.array([zlib.crc32(os.fsencode(name)) % HELD_BACK_ONE_IN == 0 for name in names]) & (
            len(names) > 5 * HELD_BACK_ONE_IN
        )
        self._usable = ~self.held_back
        if not (self.taught & self._usable).any():
            raise ValueError(
                f"No photo under {workspace.data} shows a face clearly enough, and frontally enough, to learn from."
            )
        mined = (workspace.work / "false_alarms.npz").exists()
        self.false_alarms: np.ndarray = (
            workspace.load("false_alarms.npz", "detector")["images"] if mined else np.empty(0)
        )
        has_own = (workspace.work / "self_labels.npz").exists()
        self.relabel(
            workspace.load("self_labels.npz", "cascade")["parameters"]
            if has_own
            else np.full_like(self.teacher, np.nan)
        )

    def relabel(self, own_labels: np.ndarray, eye_logits: FloatArray | None = None) -> None:
        """Take the cascade's own (N, 257) labels, NaN where it has none, for the photos beyond the teacher.

        The eye network's (N, 2) logits of being shut settle the pairs of eyes that those leave in doubt.
        """
        self.labels = np.where(self.taught[:, None], self.teacher, own_labels)
        self.labelled = np.isfinite(self.labels).all(1)
        widths = np.array([photo.shape[1] for photo in self.photos])
        wide = widths > 250 * geometry.pixels_per_mm(self.labels)
        self.with_shoulders = np.flatnonzero(wide)
        self.yaw, pitch, _ = geometry.euler_degrees(geometry.rotation(self.labels))
        expression = dict(zip(BLENDSHAPES, self.labels[:, EXPRESSION].T, strict=True))
        blink = np.maximum(expression["eyeBlinkLeft"], expression["eyeBlinkRight"])
        rarity = np.nan_to_num(1 + (pitch / 20) ** 2 + 3 * expression["jawOpen"] ** 2 + 2.5 * blink**2).clip(0, 4)
        rarity *= self.labelled & self._usable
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
        scene = self.scenes[random.integers(len(self.scenes))]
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
