"""The paper's landmark refinement: move each 2D landmark by what the patches around them all show."""

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.fitting.patches import HelperNetwork
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.face_model import FaceModel

# It learned from the teacher, which is good only on faces that are not turned far. Between these it fades out.
FADES_DEG = (35, 50)


def landmark_squares(model: FaceModel, parameters: Float32Array, patch_mm: float) -> FloatArray:
    """(68, 4) rows of x, y, side and roll."""
    roll = np.radians(geometry.euler_degrees(geometry.rotation(parameters))[2])
    squares = np.empty((68, 4))
    squares[:, :2], squares[:, 2:] = (
        model.landmarks.in_image(parameters)[:, :2],
        (patch_mm * geometry.pixels_per_mm(parameters), roll),
    )
    return squares


class Refiner:
    def __init__(self, model: ModelFolder) -> None:
        self._model, self._network = model.face_model, HelperNetwork(model, "refiner")
        self._patch_mm = model.architecture.refiner_patch_mm

    def detail(self, image: Image, parameters: Float32Array) -> Float32Array:
        """(68, 2) pixels to add to the fit's landmarks. The network gives millimetres of the upright face."""
        squares = landmark_squares(self._model, parameters, self._patch_mm)
        trust = np.interp(abs(geometry.euler_degrees(geometry.rotation(parameters))[0]), FADES_DEG, (1, 0))
        moves = self._network(image, squares).reshape(68, 2) @ geometry.planar_turn(squares[0, 3]).T
        return np.asarray(moves * trust * squares[0, 2] / self._patch_mm, np.float32)
