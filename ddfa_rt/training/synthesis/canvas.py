"""Canvases: grey squares with one upright face of known parameters in the middle, real or profiled."""

from typing import NamedTuple

import cv2
import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, UInt8Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import EXPRESSION, IDENTITY
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.synthesis import profiling, props
from ddfa_rt.training.synthesis.settings import CanvasSettings


class Canvas(NamedTuple):
    image: UInt8Array  # (size, size)
    parameters: Float32Array  # (257,)
    real: bool


def upright(parameters: Float32Array, size: int, mm_per_pixel: float) -> tuple[Float32Array, FloatArray]:
    """The face centred and upright in a square, and the (2, 3) map from that square's pixels to the photo's."""
    roll = np.radians(geometry.euler_degrees(geometry.rotation(parameters))[2])
    zoom = geometry.pixels_per_mm(parameters) * mm_per_pixel
    result = parameters.copy()
    result[:4] = geometry.multiply(geometry.turn([0, 0, -roll]), parameters[:4]) / np.sqrt(zoom)
    result[4:6] = (size - 1) / 2
    linear = zoom * geometry.planar_turn(roll)
    return result, np.column_stack([linear, parameters[4:6] - linear @ result[4:6]])


def any_grey(photo: UInt8Array, random: np.random.Generator) -> UInt8Array:
    mix = random.dirichlet([2, 4, 2]) if random.random() < 0.8 else random.dirichlet([0.5, 0.5, 0.5])
    return np.asarray(cv2.transform(photo, mix[None]), np.uint8)


class Painter:
    def __init__(self, corpus: Corpus, model: FaceModel, random: np.random.Generator, settings: CanvasSettings) -> None:
        self.corpus, self.model, self.random, self.settings = corpus, model, random, settings
        self._pixels = np.dstack(np.meshgrid(*[np.arange(self.settings.size, dtype=np.float32)] * 2))
        self._longer_nose = _nose_direction(model)

    def any_canvas(self) -> Canvas:
        random, corpus = self.random, self.corpus
        chance = random.random()
        if chance < self.settings.self_taught_share and (photo := corpus.pick("self-taught", random)) is not None:
            room = self.settings.yaw_limit_deg - abs(corpus.yaw[photo])
            if room > 10 and random.random() < self.settings.turned_further_share:
                return self.canvas(photo, random.uniform(0, min(room, 30)), random.normal(0, 8))
            return self.canvas(photo)
        if chance > 1 - self.settings.real_share:
            return self.canvas(corpus.pick("taught", random) or 0)
        photo, share = corpus.pick("turnable", random) or 0, random.random() ** 0.9
        return self.canvas(
            photo, share * (self.settings.yaw_limit_deg - abs(corpus.yaw[photo])), random.normal(0, 14 - 6 * share)
        )

    def turned_away(self) -> UInt8Array:
        """A head from so far behind that only a cheek, an ear and hair show."""
        turned = np.nan_to_num(np.abs(self.corpus.yaw), nan=-1)
        whole = self.corpus.with_shoulders[turned[self.corpus.with_shoulders] > 55]  # These show the back of the head.
        photo = self.random.choice(whole) if len(whole) else turned.argmax()
        return self.canvas(
            photo, self.random.uniform(*self.settings.turned_away_deg) - abs(self.corpus.yaw[photo])
        ).image

    def canvas(
        self, photo: int, more_yaw_deg: float = 0, more_pitch_deg: float = 0, shut_share: float | None = None
    ) -> Canvas:
        """A photo's face, mirrored if need be so that it looks to the right."""
        random = self.random
        grey: np.ndarray = any_grey(self.corpus.photos[photo], random)
        label = self.corpus.labels[photo].copy()
        if self.corpus.yaw[photo] < 0:
            grey, label = cv2.flip(grey, 1), self.model.mirrored(label, grey.shape[1])
        parameters, to_photo = upright(label, self.settings.size, self.settings.mm_per_pixel)
        if (zoom := np.linalg.norm(to_photo[0, :2])) > 2:
            grey = cv2.GaussianBlur(grey, (0, 0), 0.4 * float(zoom))
        if not (more_yaw_deg or more_pitch_deg):
            return Canvas(self._sample(grey, cv2.transform(self._pixels, to_photo)), parameters, real=True)

        shut_share = self.settings.shut_eyes_share if shut_share is None else shut_share
        after = self._reshaped(profiling.turned(parameters, more_yaw_deg, more_pitch_deg), more_yaw_deg, shut_share)
        warp = profiling.profile(
            self.model, parameters, after, self.settings.size, random.normal(0, 0.17, 3), self.settings.inset_mm
        )
        image = self._sample(grey, cv2.transform(warp.source, to_photo)) * np.exp(warp.shading)
        if random.random() < self.settings.new_background_share:
            image += cv2.GaussianBlur(warp.in_front, (3, 3), 0.6) * (self._backdrop() - image)
        painted = np.asarray(cv2.convertScaleAbs(image), np.uint8)
        if random.random() < self.settings.shaded_lids_share:
            painted = props.eye_shadow(
                painted, self.model.landmarks.in_image(after)[:, :2], 1 / self.settings.mm_per_pixel, random
            )
        return Canvas(painted, after, real=False)

    def _reshaped(self, parameters: Float32Array, more_yaw_deg: float, shut_share: float) -> Float32Array:
        """Another head under the same texture, at times with an eye or both shut. Its label is exact."""
        random = self.random
        parameters[IDENTITY] += random.normal(0, self.settings.identity_change, len(self._longer_nose))
        parameters[IDENTITY] += self._longer_nose * random.normal(*self.settings.nose_mm) * min(more_yaw_deg / 30, 1)
        if random.random() < shut_share:
            blink = 1 if random.random() < 0.75 else random.random()
            for side in (["Left"], ["Right"], ["Left", "Right"])[random.integers(3)]:
                expression, (shut, *others) = (
                    parameters[EXPRESSION],
                    (BLENDSHAPES.index(f"eye{action}{side}") for action in ("Blink", "Wide", "LookDown")),
                )
                expression[shut] = max(expression[shut], blink)
                expression[others] *= 1 - blink
        return parameters

    def _sample(self, grey: np.ndarray, source: np.ndarray) -> UInt8Array:
        """What lies outside the photo is filled in one of several ways, so that the border tells nothing."""
        fill = self.random.random()
        border = cv2.BORDER_REFLECT if fill < 0.35 else cv2.BORDER_REPLICATE
        image = cv2.remap(grey, source, None, cv2.INTER_LINEAR, borderMode=border)
        if fill > 0.6:
            inside = cv2.inRange(source, (-3, -3), (grey.shape[1] + 2, grey.shape[0] + 2))
            weight = cv2.blur(inside, (int(self.random.integers(1, 16)),) * 2) * np.float32(1 / 255)
            image = cv2.blendLinear(image, self._backdrop(), weight, 1 - weight)
        return np.asarray(image, np.uint8)

    def _backdrop(self) -> UInt8Array:
        if self.random.random() < 0.3:
            return np.full((self.settings.size, self.settings.size), self.random.integers(256), np.uint8)
        return self.corpus.scenes.backdrop(self.settings.size, self.random)


def _nose_direction(model: FaceModel) -> FloatArray:
    """The change of identity that brings the nose's tip forward by a millimetre, and little else."""
    face = model.face
    reach = np.linalg.norm((face.mean - model.landmarks.mean[30]) / [16, 30, 18], axis=1)
    wanted = np.exp(-(reach**2))[:, None] * [0, 0, -1]
    modes = face.basis[: IDENTITY.stop - IDENTITY.start]
    return np.asarray(np.linalg.solve(modes @ modes.T + 3 * np.eye(len(modes)), modes @ wanted.ravel()))
