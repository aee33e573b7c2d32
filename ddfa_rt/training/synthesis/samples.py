"""Batches for the cascade: degraded canvases, their true parameters, and the rough parameters to start from."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray, UInt8Array
from ddfa_rt.morphable.layout import CONFIDENCE, EXPRESSION, PARAMETER_COUNT, SHAPE
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.labels.scenes import square_of
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis import augment, canvas, props
from ddfa_rt.training.synthesis.settings import SampleSettings


class Samples(NamedTuple):
    images: list[UInt8Array]
    truth: Float32Array  # (N, 257)
    start: Float32Array  # (N, 257)
    has_face: BoolArray  # (N,)
    clean: list[UInt8Array]  # Before anything was put in the way, or the camera spoiled them.


def disturbed(parameters: Float32Array, strength: FloatArray, random: np.random.Generator) -> Float32Array:
    """Each pose as it might have been a frame earlier. A strength of 1 is brisk movement."""
    result, strength = parameters.copy(), strength[:, None]
    count = len(parameters)
    turn = geometry.turn(strength * random.normal(0, np.radians([6, 9, 5]), (count, 3)))
    result[:, :4] = geometry.multiply(turn, parameters[:, :4]) * np.exp(strength * random.normal(0, 0.03, (count, 1)))
    result[:, 4:6] += strength * random.normal(0, 11, (count, 2)) * geometry.pixels_per_mm(parameters)[:, None]
    return result


class Sampler:
    def __init__(self, painter: canvas.Painter, settings: SampleSettings, shards: int = 1) -> None:
        self.settings, self._canvas, self._pool_size = settings, settings.canvas, settings.pool_size // shards
        self.painter, self.random = painter, painter.random
        self._pool: list[canvas.Canvas] = []
        # Images with no face that a whole cascade took for one, with its fit: what a mesh stuck to a wall looks like.
        self.decoys: deque[tuple[UInt8Array, Float32Array]] = deque(maxlen=settings.most_decoys)
        self._clips: list[tuple[UInt8Array, Float32Array, Float32Array]] = []

    def canvases(self, count: int, repaint_share: float) -> list[canvas.Canvas]:
        repainted = round(count * repaint_share * (1 if len(self._pool) >= self._pool_size else 1.5))
        for _ in range(max(min(10 * count, 1000, self._pool_size) - len(self._pool), repainted)):
            self._pool.append(self.painter.any_canvas())
        del self._pool[: -self._pool_size]
        return [self._pool[index] for index in self.random.integers(len(self._pool), size=count)]

    def draw(self, count: int, repaint_share: float | None = None) -> Samples:
        random, model = self.random, self.painter.model
        drawn = self.canvases(count, self.settings.repaint_share if repaint_share is None else repaint_share)
        has_face, flipped = random.random(count) > self.settings.no_face_share, random.random(count) < 0.5
        truth = np.stack([item.parameters for item in drawn])
        truth[flipped] = model.mirrored(truth[flipped], self._canvas.size)
        clean = [
            (item.image if face else self.no_face(item))[:, :: -1 if flip else 1]
            for item, face, flip in zip(drawn, has_face, flipped, strict=True)
        ]
        start = self.starts(truth)
        for index in np.flatnonzero(has_face)[: len(self._clips)]:
            clean[index], truth[index], start[index] = self._clips.pop()
        images = list(map(self._spoiled, clean, model.landmarks.in_image(truth)[..., :2]))
        for index in np.flatnonzero(~has_face)[::3][: len(self.decoys)]:
            images[index], start[index] = self.decoys.popleft()
        return Samples(images, truth, start, has_face, clean)

    def continue_clips(self, samples: Samples, fits: Float32Array) -> None:
        """Show some of these faces again in the next batch, seeded by their own fits.

        Since the crop follows the seed, to move the seed is to move the head. The expression changes too.
        """
        random = self.random
        held = samples.has_face & (fits[:, CONFIDENCE] > 0.5) & (random.random(len(fits)) < self.settings.clip_share)
        seeds = disturbed(fits[:, :PARAMETER_COUNT], random.exponential(0.5, len(fits)).clip(0, 3), random)
        expression = seeds[:, EXPRESSION]
        expression += random.random((len(fits), 1)) * (np.roll(expression, 1, axis=0) - expression)
        self._clips = [(samples.clean[index], samples.truth[index], seeds[index]) for index in np.flatnonzero(held)]

    def rough_squares(self, truth: Float32Array) -> FloatArray:
        """(N, 4) rows of x, y, size and roll: the boxes that someone might give, were the photo turned."""
        random, count = self.random, len(truth)
        roll = np.where(
            random.random(count) < self.settings.rolled_share,
            random.normal(0, 1.1, count),
            random.normal(0, 0.3, count),
        )
        spin = geometry.rotation(geometry.turn(roll[:, None] * [0, 0, 1]))[:, :2, :2]
        squares = geometry.box_square(
            geometry.bounding_box(self.painter.model.landmarks.in_image(truth)[..., :2] @ spin)
        )
        careless = np.where(random.random((count, 1)) < self.settings.careless_share, 2.2, 1)
        centre = squares[:, :2] + squares[:, 2:3] * careless * random.normal([0, -0.015], 0.06, (count, 2))
        size = squares[:, 2:3] * np.exp(careless * random.normal(0.03, 0.09, (count, 1)))
        return np.column_stack([np.einsum("nij,nj->ni", spin, centre), size, roll])

    def starts(self, truth: Float32Array) -> Float32Array:
        """Mostly the frontal face in someone's box; otherwise the last frame's fit."""
        random, count = self.random, len(truth)
        start = self.painter.model.frontal_start(self.rough_squares(truth))
        tracked = disturbed(truth, random.exponential(0.9, count).clip(0, 3), random)
        # Its own shape would give the answer away. With none at all, this is what the nose start gives.
        tracked[:, SHAPE] = 0.7 * np.roll(truth[:, SHAPE], 1, axis=0) * (random.random((count, 1)) < 0.6)
        return np.where(random.random((count, 1)) < self.settings.tracked_share, tracked, start)

    def no_face(self, item: canvas.Canvas) -> UInt8Array:
        """A scene, a blank, a false alarm, a part of a person, or the back of a head (a profile's rear, mirrored)."""
        random = self.random
        yaw = geometry.euler_degrees(geometry.rotation(item.parameters))[0]
        if random.random() < self.settings.turned_away_share:
            return self.painter.turned_away()
        if item.real and yaw > 50 and random.random() < 0.5:
            ear = round(self._canvas.size / 2 - random.uniform(25, 70) / self._canvas.mm_per_pixel)
            rear = item.image[:, :ear]
            return np.pad(np.hstack([rear, rear[:, ::-1]]), ((0, 0), (self._canvas.size // 2 - ear,) * 2), mode="edge")
        if random.random() < self.settings.body_part_share:
            return self._body_part()
        alarms = self.painter.corpus.false_alarms
        if len(alarms) and random.random() < self.settings.false_alarm_share:
            return np.asarray(alarms[random.integers(len(alarms))])
        if random.random() < self.settings.blank_share:
            return np.full_like(item.image, random.integers(256))
        return self.painter.corpus.scenes.backdrop(self._canvas.size, random)

    def _spoiled(self, image: UInt8Array, points: FloatArray) -> UInt8Array:
        random, image = self.random, np.ascontiguousarray(image)
        settings = self.settings
        shares = {
            props.mask: settings.mask_share,
            props.glasses: settings.glasses_share,
            props.infrared: settings.infrared_share,
        }
        for prop, share in shares.items():
            if random.random() < share:
                image = prop(image, points, 1 / self._canvas.mm_per_pixel, random)
        if random.random() < settings.occluded_share:
            image = augment.occlude(
                image, self.painter.corpus.scenes.backdrop(self._canvas.size, random), self._canvas.face_size, random
            )
        return augment.degrade(
            self._cut_off(image) if random.random() < settings.cut_off_share else image, random, settings.camera
        )

    def _body_part(self) -> UInt8Array:
        """An ear, a neck, hair or clothes, from too close for the face to fit."""
        random, corpus = self.random, self.painter.corpus
        photo = random.choice(
            corpus.with_shoulders
            if len(corpus.with_shoulders) and random.random() < 0.7
            else np.flatnonzero(corpus.labelled)
        )
        label, angle = corpus.labels[photo], random.uniform(-np.pi, np.pi)
        pixels = geometry.pixels_per_mm(label)
        grey = np.asarray(cv2.cvtColor(corpus.photos[photo], cv2.COLOR_BGR2GRAY), np.uint8)
        centre = np.clip(
            label[4:6] + pixels * random.uniform(40, 170) * np.array([np.cos(angle), np.sin(angle)]),
            0,
            grey.shape[::-1],
        )
        zoom = np.clip(np.linalg.norm(centre - label[4:6]) / pixels / 200, 0.3, 0.8) * random.uniform(0.6, 1)
        return square_of(
            grey, centre, float(pixels * self._canvas.mm_per_pixel * zoom), random.normal(0, 0.5), self._canvas.size
        )

    def _cut_off(self, image: UInt8Array) -> UInt8Array:
        """As if the frame ended partway across the face."""
        image = image.copy()
        view = np.rot90(image, int(self.random.integers(4)))
        edge = round(self._canvas.size / 2 - self.random.uniform(0, 0.6) * self._canvas.face_size)
        view[:edge] = view[edge]
        return image


def new_samplers(run: Run, shards: int, *keys: int | str, corpus: Corpus | None = None) -> list[Sampler]:
    """One for each shard of a batch. Give the learner's step as a key, so that a resumed run draws new samples."""
    settings = run.recipe.samples
    return [
        Sampler(canvas.Painter(corpus or run.corpus, run.face_model, random, settings.canvas), settings, shards)
        for random in run.random("samples", *keys).spawn(shards)
    ]
