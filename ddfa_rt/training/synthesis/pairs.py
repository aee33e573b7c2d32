"""Two pictures of one person, made from one photo, that share as little as possible but the face."""

from collections.abc import Sequence

import cv2
import numpy as np

from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.fitting.patches import crops
from ddfa_rt.tracking.appearance import face_transform
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL, SIZE, CloseUps
from ddfa_rt.training.synthesis import augment
from ddfa_rt.training.synthesis.pair_settings import PairSettings

SHRINK = 2  # The descriptor's crop is coarser still, so the work is done on a smaller picture.
SIDE, PIXEL_MM = SIZE // SHRINK, MM_PER_PIXEL * SHRINK
_X, _Y = np.meshgrid(*[(np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2) * PIXEL_MM] * 2)
# Any head's depth towards the camera, from the pivot: a dome with a nose.
_RELIEF_MM = 70 * np.exp(-((_X / 75) ** 4) - (_Y / 130) ** 2) + 18 * np.exp(-((_X / 14) ** 2) - (_Y / 22) ** 2) - 65


class Sitters:
    """Everyone in `real`, by their number there. Read-only, so threads may share it."""

    def __init__(
        self,
        real: CloseUps,
        takes: Sequence[CloseUps],
        side_mm: float,
        size: int,
        settings: PairSettings,
        random: np.random.Generator,
    ) -> None:
        """`side_mm` and `size` are the network's crop's."""
        self._real, self._side_mm, self._size, self._settings = real, side_mm, size, settings
        numbers = {photo: number for number, photo in enumerate(real.labels["photo"].tolist())}
        self.takes: dict[int, list[tuple[CloseUps, int]]] = {}
        for store in takes:
            for row, photo in enumerate(store.labels["photo"].tolist()):
                self.takes.setdefault(numbers[photo], []).append((store, row))
        self._turns = [_turn(settings.turn_deg, random) for _ in range(settings.variants)]
        self._lights = [_light(settings.light, random) for _ in range(settings.variants)]
        self._covers = [_blob(*random.normal(0, 45, 2), *random.uniform(20, 50, 2)) for _ in range(settings.variants)]

    def plain(self, store: CloseUps, row: int) -> UInt8Array:
        """The network's input for a close-up as it is."""
        return crops(store.images[row], self._transform(store, row), self._size)[1][0]

    def varied(self, sitter: int, random: np.random.Generator) -> UInt8Array:
        """The network's input for one more picture of them."""
        settings, (store, row) = self._settings, (self._real, sitter)
        if sitter in self.takes and random.random() > settings.own_photo_share:
            store, row = self.takes[sitter][random.integers(len(self.takes[sitter]))]
        image, points = _shrunk(store.images[row]), store.labels["landmarks"][row] / SHRINK
        if store is self._real and random.random() < settings.mouth_share:
            image = self._with_another_mouth(image, points, random)
        if random.random() < settings.backdrop_share:
            image = _blend(image, self._clutter(random), _outline(points, random))
        turn, light, cover = random.integers(settings.variants, size=3)
        whole, fractions = self._turns[turn]
        image = cv2.remap(image, whole, fractions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if random.random() < settings.covered_share:
            image = _blend(self._clutter(random), image, self._covers[cover])
        lit = image * self._lights[light]
        exposure = random.uniform(95, 150) / (lit[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4].mean() + 1)
        image = cv2.convertScaleAbs(lit, alpha=float(exposure))
        if random.random() < settings.degraded_share:
            image = augment.degrade(image, random, blur=0.35)

        transform = self._transform(store, row) / np.float32(SHRINK)
        transform[0, :2] += random.normal(0, settings.zoom * self._side_mm / PIXEL_MM, 2)
        transform[0, 2:] += random.normal(-0.25, settings.shift_mm / PIXEL_MM, 2)
        if random.random() < 0.5:
            image, transform[0, 1], transform[0, 2] = image[:, ::-1], -transform[0, 1], SIDE - 1 - transform[0, 2]
        return crops(image, transform, self._size)[1][0]

    def _transform(self, store: CloseUps, row: int) -> Float32Array:
        return face_transform(np.array(store.labels["fit"][row]), self._side_mm)

    def _clutter(self, random: np.random.Generator) -> np.ndarray:
        """A piece of another photo, on its side; or a plain wall."""
        if random.random() < 0.35:
            return np.full((SIDE, SIDE), random.integers(256), np.uint8)
        y, x = random.integers(SIZE - SIDE, size=2)
        return cv2.transpose(self._real.images[random.integers(len(self._real.images)), y : y + SIDE, x : x + SIDE])

    def _with_another_mouth(self, image: np.ndarray, points: Float32Array, random: np.random.Generator) -> np.ndarray:
        other = random.integers(len(self._real.images))
        here, there = points[48:].mean(0), self._real.labels["landmarks"][other, 48:].mean(0) / SHRINK
        move = np.column_stack([np.eye(2), here - there])
        mouth = cv2.warpAffine(_shrunk(self._real.images[other]), move, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
        x_mm, y_mm = (here - (SIDE - 1) / 2) * PIXEL_MM
        weight = _blob(x_mm, y_mm, 38, 24)
        gain = np.vdot(weight, image) / (np.vdot(weight, mouth) + 1)
        return _blend(cv2.convertScaleAbs(mouth, alpha=float(gain)), image, weight)


def _shrunk(image: UInt8Array) -> np.ndarray:
    return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _blend(front: np.ndarray, back: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(front, back, weight, 1 - weight)


def _blob(x_mm: float, y_mm: float, half_width_mm: float, half_height_mm: float) -> Float32Array:
    across, down = (_X[:1] - x_mm) / half_width_mm, (_Y[:, :1] - y_mm) / half_height_mm
    return np.asarray(np.clip(2.5 - 2 * (across**2 + down**2), 0, 1), np.float32)


def _outline(points: Float32Array, random: np.random.Generator) -> np.ndarray:
    """1 on the face, its forehead and a margin around them."""
    points = np.concatenate([points, points[[0, 19, 24, 16]] - (0, 50 / PIXEL_MM)])
    middle, weight = points.mean(0), np.zeros((SIDE, SIDE), np.float32)
    hull = cv2.convexHull((middle + (points - middle) * random.uniform(1.03, 1.25)).astype(np.int32))
    return cv2.blur(cv2.fillConvexPoly(weight, hull, (1,)), (3, 3))


def _turn(deviation_deg: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Maps for `cv2.remap`."""
    yaw, pitch = np.radians(random.normal(0, deviation_deg, 2))
    x, y = (
        ((place + angle * _RELIEF_MM) / PIXEL_MM + (SIDE - 1) / 2).astype(np.float32)
        for place, angle in ((_X, yaw), (_Y, pitch))
    )
    return cv2.convertMaps(x, y, cv2.CV_16SC2)


def _light(deviation: float, random: np.random.Generator) -> Float32Array:
    shading = np.tensordot(random.normal(0, deviation, 2), np.tanh(np.gradient(_RELIEF_MM, PIXEL_MM)), 1)
    shading += (random.normal(0, deviation) * _X + random.normal(0, deviation / 2) * _Y) / 100
    return np.asarray(np.exp(shading), np.float32)
