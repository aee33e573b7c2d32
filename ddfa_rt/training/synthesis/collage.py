"""Scenes with small faces pasted into them, and what the detector should say of each cell."""

from typing import NamedTuple

import cv2
import numpy as np

from ddfa_rt.backends.buffers import frame_record
from ddfa_rt.backends.cpu.shrink import shrink
from ddfa_rt.backends.protocol import Tile
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, UInt8Array
from ddfa_rt.networks.architecture import (
    DETECTOR_OUTPUTS,
    DETECTOR_STRIDE,
    FaceSizes,
)
from ddfa_rt.training.synthesis import augment, canvas
from ddfa_rt.training.synthesis.occluders import Occluders
from ddfa_rt.training.synthesis.samples import Sampler
from ddfa_rt.training.synthesis.settings import CollageSettings, OccluderSettings

MOSTLY_MASKS = OccluderSettings(mask=1.0, sunglasses=0.12, hair=0.06, other_sprites=16)


class Collage(NamedTuple):
    image: UInt8Array  # (size, size)
    # (cells, cells, outputs). The score is 1 on a face, 0 off it, and NaN where either will do; the rest is NaN off it.
    cells: Float32Array


class Collager:
    def __init__(self, sampler: Sampler, known: FaceSizes, settings: CollageSettings) -> None:
        self._known, self._settings, self._canvas, self._size = known, settings, sampler.settings.canvas, settings.size
        self._cells = np.dstack(np.meshgrid(*[np.arange(0, settings.size, DETECTOR_STRIDE)] * 2))
        self._pixels = np.arange(settings.size, dtype=np.float32)
        self.sampler, self.random = sampler, sampler.random
        self.corpus, self.model = sampler.painter.corpus, sampler.painter.model
        self._masks = Occluders(None, self.corpus.scenes.backdrop, self.random, MOSTLY_MASKS)

    def draw(self, count: int) -> list[Collage]:
        faces = iter(self.sampler.canvases(4 * count, repaint_share=self._settings.repaint_share))
        return [self._collage([next(faces) for _ in range(4)]) for _ in range(count)]

    def _collage(self, faces: list[canvas.Canvas]) -> Collage:
        random = self.random
        cells = np.full((*self._cells.shape[:2], DETECTOR_OUTPUTS), np.nan, np.float32)
        cells[..., 0] = 0
        if random.random() < self._settings.whole_photo_share and len(self.corpus.with_shoulders):
            photo = random.choice(self.corpus.with_shoulders)
            grey = cv2.cvtColor(self.corpus.photos[photo], cv2.COLOR_BGR2GRAY)
            size = self._face_size()
            image = self._place(grey, self.corpus.labels[photo], random.uniform(10, self._size - 10, 2), size, cells)
        else:
            image = self.corpus.scenes.backdrop(self._size, random, zoom=2)
            # Parts of a face that belongs to a coarser level are no face.
            huge = random.random() < self._settings.huge_share
            place = self._size / 4 + 1
            for corner, face in zip(np.ndindex(2, 2), faces[: 1 if huge else 4], strict=False):
                if random.random() < self._settings.empty_share and not huge:
                    continue
                size = random.uniform(75, 200) if huge else self._face_size()
                centre = (
                    random.uniform(30, self._size - 30, 2)
                    if huge
                    else (2 * np.array(corner) + 1) * place - 2 + random.uniform(-1, 1, 2) * (place - size / 2)
                )
                # Patches with no face are pasted in the same way, so that the seam tells nothing.
                is_face = random.random() < self._settings.face_share
                patch = face.image if is_face else self.sampler.no_face(face)
                if is_face and random.random() < self._settings.masked_share:
                    points = self.model.landmarks.in_image(face.parameters)[:, :2]
                    patch = self._masks.cover(patch, points, 1 / self._canvas.mm_per_pixel, random)[0]
                elif random.random() < self._settings.occluded_share:
                    patch = augment.occlude(
                        patch, self.corpus.scenes.backdrop(self._canvas.size, random), self._canvas.face_size, random
                    )
                placed = self._place(patch, face.parameters, centre, size, cells if is_face else cells.copy())
                reach, feather = size * random.uniform(0.65, 0.95, 2), size * random.uniform(0.05, 0.3)
                distance = np.hypot(
                    (self._pixels - centre[0]) / reach[0], (self._pixels[:, None] - centre[1]) / reach[1] / 1.1
                )
                weight = np.clip((1 - distance) * size / feather + 0.5, 0, 1).astype(np.float32)
                image = np.asarray(cv2.blendLinear(placed, image, weight, 1 - weight), np.uint8)
        return Collage(_as_a_tile(augment.degrade(image, random, self.sampler.settings.camera, blur=0.2)), cells)

    def _face_size(self) -> float:
        return float(np.exp(self.random.uniform(np.log(self._known.smallest - 1), np.log(self._known.largest + 2))))

    def _place(
        self, grey: np.ndarray, parameters: Float32Array, centre: FloatArray, size: float, cells: Float32Array
    ) -> UInt8Array:
        """The image moved so that its face has this centre and size, at a random roll. Marks the face in `cells`."""
        random = self.random
        if random.random() < 0.5:
            grey, parameters = grey[:, ::-1], self.model.mirrored(parameters, grey.shape[1])
        standing, to_photo = canvas.upright(parameters, 1, 1)
        box = geometry.bounding_box(self.model.landmarks.in_image(standing))
        roll = random.normal(0, 0.3) if random.random() > self._settings.rolled_share else random.uniform(-np.pi, np.pi)
        linear = geometry.planar_turn(-roll) * geometry.box_size(box) / size
        to_face = np.column_stack([linear, (box[:2] + box[2:]) / 2 - linear @ centre])
        warp = to_photo @ np.vstack([to_face, [0, 0, 1]])
        grey = cv2.blur(grey, (max(round(np.linalg.norm(warp[0, :2]) * random.uniform(0.4, 1.1)), 1) | 1,) * 2)
        if size < 2 * self._known.largest - 15:
            offset = (centre - self._cells) / DETECTOR_STRIDE
            distance = np.linalg.norm(offset, axis=-1)
            cells[distance < 0.75 + size / 50, 0] = np.nan
            cells[distance < 0.8, 0] = 1
            near = distance < 1.3
            cells[near, 1:3] = offset[near]
            cells[near, 3:] = np.log(size / self._known.usual), np.cos(roll), np.sin(roll)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(
            cv2.warpAffine(grey, warp, (self._size, self._size), flags=flags, borderMode=cv2.BORDER_REPLICATE), np.uint8
        )


def _as_a_tile(image: UInt8Array) -> UInt8Array:
    """A square image with its contrast stretched by the search's own kernel."""
    side, blocks = len(image), np.empty((1, len(image) // 2, len(image) // 2, 4), np.uint8)
    tile = Tile((side - 1) / 2, (side - 1) / 2, 1, side, side, 0)
    shrink(np.array([frame_record(image)], np.int64), np.array([tile], float), side, side, blocks)
    return blocks.reshape(side // 2, side // 2, 2, 2).swapaxes(1, 2).reshape(side, side)
