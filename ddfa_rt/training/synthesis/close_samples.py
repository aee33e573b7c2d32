"""Batches for the close look: close-ups that are covered, spoiled and cropped as tracking would crop them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ddfa_rt.backends.buffers import Buffers, Guide, frame_record
from ddfa_rt.backends.close_crops import bind_crop
from ddfa_rt.backends.cpu.kernels import CpuKernels
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray, UInt8Array
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import JAW_POINTS, PARAMETER_COUNT
from ddfa_rt.networks.architecture import POINT_CROPS, Architecture
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL, SIZE, CloseUps, mirrored
from ddfa_rt.training.synthesis import augment, props
from ddfa_rt.training.synthesis.occluders import Occluders
from ddfa_rt.training.synthesis.samples import disturbed
from ddfa_rt.training.synthesis.settings import CloseSampleSettings


class CloseSamples(NamedTuple):
    inputs: dict[str, UInt8Array]
    labels: np.ndarray  # (N,) of LABEL, mirrored where the picture is
    real: BoolArray  # (N,)
    points_mm: Float32Array  # (N, 53, 2), as the network should give them; NaN if unknown
    cover: Float32Array  # (N, 68 + grid), 0..1


class Cropper:
    """The close look's inputs, by the kernels that tracking uses."""

    def __init__(self, model: FaceModel, architecture: Architecture, count: int) -> None:
        assert architecture.close_look
        kernels = CpuKernels()
        self._buffers = Buffers(kernels, Guide(kernels, model, architecture), architecture, count)
        self._inputs = self._buffers.new_inputs("close_look")
        self._crops = [
            bind_crop(kernels, model, self._buffers, crop, self._inputs[name])
            for name, crop in architecture.close_look.crops.items()
        ]

    def __call__(self, images: Sequence[UInt8Array], fits: Float32Array) -> tuple[dict[str, UInt8Array], Float32Array]:
        """The inputs, and (N, 4, 4) transforms: the face's crop, the left eye's, the right eye's and the mouth's."""
        count, buffers = len(images), self._buffers
        buffers.frames[:count], buffers.frames[count:] = [frame_record(image) for image in images], 0
        buffers.fits[:count, :PARAMETER_COUNT] = fits
        for steps, _ in self._crops:
            for step in steps.values():
                step()
        transforms = np.concatenate([part.reshape(buffers.count, -1, 4)[:count] for _, part in self._crops], 1)
        transforms[:, 2, 2] = SIZE - 1 - transforms[:, 2, 2]
        return {name: array[:count].copy() for name, array in self._inputs.items()}, transforms


class CloseSampler:
    def __init__(
        self,
        real: CloseUps,
        real_chances: FloatArray,  # The cumulative sum of each real close-up's weight.
        reexpressed: Sequence[CloseUps],
        occluders: Occluders,
        model: FaceModel,
        architecture: Architecture,
        settings: CloseSampleSettings,
        count: int,
    ) -> None:
        self._real, self._reexpressed, self._occluders = real, reexpressed, occluders
        self._model, self._settings, self._count = model, settings, count
        self._chances, self._cropper = real_chances, Cropper(model, architecture, count)

    def draw(self, random: np.random.Generator) -> CloseSamples:
        settings, count, real_chances = self._settings, self._count, self._chances
        numbers = np.searchsorted(real_chances, random.random(round(settings.real_share * count)) * real_chances[-1])
        picks = [(self._real, number) for number in numbers]
        for shard in random.integers(len(self._reexpressed), size=count - len(picks)):
            picks.append((self._reexpressed[shard], random.integers(len(self._reexpressed[shard].labels))))
        labels, flipped = np.array([store.labels[number] for store, number in picks]), random.random(count) < 0.5
        labels[flipped] = mirrored(labels[flipped], self._model)
        real, images = np.arange(count) < len(numbers), []
        probes = np.concatenate([labels["landmarks"], self._model.cover_grid.in_image(labels["fit"])[..., :2]], 1)
        cover, misfit = np.zeros(probes.shape[:2], np.float32), random.exponential(settings.misfit, count).clip(0, 0.4)
        for index, ((store, number), label) in enumerate(zip(picks, labels, strict=True)):
            image = cv2.flip(store.images[number], 1) if flipped[index] else store.images[number]
            if real[index] and random.random() < 0.5:
                image = self._stretched(image, label, random)
            image = self._made_up(image, label["landmarks"], random)
            if random.random() < settings.covered_share:
                image, hidden = self._occluders.cover(image, label["landmarks"], 1 / MM_PER_PIXEL, random)
                x, y = np.clip(probes[index] + 0.5, 0, SIZE - 1).astype(int).T
                cover[index] = cv2.blur(hidden, (5, 5))[y, x] / 255
                misfit[index] += 0.25 * cover[index].mean()
            images.append(self._spoiled(image, random))
        fits = disturbed(labels["fit"], misfit, random)
        fits[:, :4] *= np.exp(random.normal(0, 0.012, (count, 1)))
        inputs, transforms = self._cropper(images, fits)
        points = np.concatenate([labels["landmarks"][:, JAW_POINTS:], labels["irises"][..., :2]], 1)
        x, y = (points - transforms[:, POINT_CROPS, 2:]).transpose(2, 0, 1)
        a, b = (transforms[:, :1, :2] / geometry.pixels_per_mm(fits)[:, None, None] ** 2).transpose(2, 0, 1)
        return CloseSamples(inputs, labels, real, np.stack([a * x + b * y, a * y - b * x], -1), cover)

    def _stretched(self, image: UInt8Array, label: np.void, random: np.random.Generator) -> UInt8Array:
        linear = np.eye(2) + random.normal(0, self._settings.stretch, (2, 2)) * [[1, 0.5], [0.5, 1]]
        warp = np.column_stack([linear, (1 - linear.sum(1)) * SIZE / 2])
        for points in (label["landmarks"], label["irises"]):
            points[:, :2] = points[:, :2] @ linear.T + warp[:, 2]
        return np.asarray(cv2.warpAffine(image, warp, (SIZE, SIZE), borderMode=cv2.BORDER_REFLECT), np.uint8)

    def _made_up(self, image: UInt8Array, landmarks: FloatArray, random: np.random.Generator) -> UInt8Array:
        settings = self._settings
        shares = dict.fromkeys((props.eye_shadow, props.lashes), settings.made_up_share)
        shares |= {props.infrared: settings.infrared_share, props.glare: settings.glare_share}
        for prop, share in shares.items():
            if random.random() < share:
                image = prop(image, landmarks, 1 / MM_PER_PIXEL, random)
        return image

    def _spoiled(self, image: UInt8Array, random: np.random.Generator) -> UInt8Array:
        if random.random() < self._settings.shaken_share:
            angle = random.normal(0, 0.25) if random.random() < 0.6 else random.uniform(0, np.pi)
            half = random.uniform(2, 11) * geometry.planar_turn(angle)[0]
            reach = np.abs(np.round(half)).astype(int)
            streak = np.zeros(2 * reach[::-1] + 1, np.float32)
            start, end = np.round(reach + np.array([half, -half])).astype(int).tolist()
            cv2.line(streak, start, end, (1,))
            image = np.asarray(cv2.filter2D(image, -1, streak / streak.sum()), np.uint8)
        if random.random() < self._settings.spoiled_share:
            image = augment.degrade(image, random, blur=self._settings.blur)
        return image
