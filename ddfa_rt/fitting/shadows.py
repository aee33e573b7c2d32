"""A second look at faces in deep shadow. Beside a bright wall, the cascade's crop has no contrast left for the face."""

from collections.abc import Sequence

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.fitting.patches import crops, square_transforms
from ddfa_rt.fitting.scheduler import Fitting
from ddfa_rt.morphable.layout import ROTATION, TRANSLATION
from ddfa_rt.networks.architecture import INPUT_SCALE

GLANCE_PX, GLANCE_SIZES = 24, 2.1  # A face's crop for the test, and its side in face sizes.
INNER = slice(9, 15)  # The eyes, nose and mouth in that crop.
FLAT = 0.2  # In shadow their deviation is under this share of the crop's, and they are the darker.
WINDOW_SIZES, FACE_PX = 2.4, 70  # A window's side in face sizes; a larger face is thinned to no less than this.
DARKEST, BRIGHTEST, MOST_GAIN = 40, 170, 16
GREY = np.array([0.25, 0.5, 0.25], np.float32)


def in_shadow(image: Image, places: Sequence[Sequence[float]]) -> list[int]:
    """The numbers of the places that are dark and flat beside something bright."""
    squares = np.array([(x, y, GLANCE_SIZES * size, 0) for x, y, size, *_ in places], float).reshape(-1, 4)
    inner = crops(image, square_transforms(squares), GLANCE_PX)[0][:, INNER, INNER] * INPUT_SCALE
    return np.flatnonzero((inner.std((1, 2)) < FLAT) & (inner.mean((1, 2)) < -FLAT)).tolist()


class LitWindow:
    """The surroundings of a place as a small grey `image`, exposed for the face there."""

    def __init__(self, image: Image, place: Sequence[float]) -> None:
        self._step = step = max(int(place[2] / FACE_PX), 1)
        reach = int(WINDOW_SIZES * place[2] / step / 2) + 2
        self._corner = np.round(place[:2]) - reach * step
        columns, rows = (
            np.clip(int(first) + step * np.arange(2 * reach + 1), 0, length - 1)
            for first, length in zip(self._corner, image.shape[1::-1], strict=True)
        )
        pixels = image[rows[:, None], columns] if isinstance(image, np.ndarray) else image.grid(rows, columns)
        grey = pixels.astype(np.float32) if pixels.ndim == 2 else pixels[..., :3] @ GREY
        inner = slice(reach - reach // 4, reach + reach // 4 + 1)
        low, high = np.percentile(grey[inner, inner], (3, 97)).tolist()
        gain = (BRIGHTEST - DARKEST) / max(high - low, (BRIGHTEST - DARKEST) / MOST_GAIN)
        self.image = np.clip((grey - low) * gain + DARKEST, 0, 255).astype(np.uint8)
        self.face_size = place[2] / step

    def fit(self, starts: Float32Array) -> Fitting[Float32Array]:
        """Run the cascade here. The starts and the fits are in the frame's pixels."""
        inside = starts.copy()
        inside[:, ROTATION] /= self._step**0.5
        inside[:, TRANSLATION] = (starts[:, TRANSLATION] - self._corner) / self._step
        fits = yield self.image, inside
        fits[:, ROTATION] *= self._step**0.5
        fits[:, TRANSLATION] = fits[:, TRANSLATION] * self._step + self._corner
        return fits

    def in_frame(self, candidates: FloatArray) -> FloatArray:
        """The window's own candidates, in the frame's pixels."""
        return candidates * (self._step, self._step, self._step, 1, 1) + (*self._corner, 0, 0, 0)
