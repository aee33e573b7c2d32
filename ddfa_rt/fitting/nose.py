"""Alignment from the nose alone (Zavan et al.): find the nose, classify the pose from it, and place the mean face."""

import math
from typing import NamedTuple

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray
from ddfa_rt.fitting.patches import HelperNetwork
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import PARAMETER_COUNT
from ddfa_rt.networks.architecture import Architecture

NOSE, NOSE_BASE = slice(28, 36), [31, 35]
NOSE_MM = 48  # The side of the square around a nose.
NOSE_SHARE = 1 / 3  # Its usual share of the face's size.


class Constants(NamedTuple):
    """Those of the paper's Algorithm 1, refitted to this face model in training."""

    box_scale: float = 1.0
    width_scale: float = 1.0
    base_drop: float = 0.4  # From the nose square's centre down to the nose's base, in sides.


class PosedMeans:
    """The mean face at every class of yaw and pitch, so that Algorithm 1 has nothing left to rotate."""

    def __init__(self, model: FaceModel, architecture: Architecture) -> None:
        classes = architecture.yaw_classes_deg, architecture.pitch_classes_deg
        yaw, pitch = np.radians(np.meshgrid(*classes, indexing="ij"))[..., None]
        self.quaternions = geometry.multiply(geometry.turn(pitch * [-1, 0, 0]), geometry.turn(yaw * [0, -1, 0]))
        points = model.landmarks.mean @ np.swapaxes(geometry.rotation(self.quaternions), -1, -2)
        self.bases = points[..., NOSE_BASE, :2].mean(-2)
        self.sizes = geometry.box_size(geometry.bounding_box(points))

    def place(
        self, pose: tuple[int, int], nose: FloatArray, face_size: float | None, constants: Constants
    ) -> Float32Array:
        """Algorithm 1, scaled by the face's box or, with None, by the nose's width. `p` has one scale, not three."""
        x, y, side, roll = nose.tolist()
        scale = (
            constants.width_scale * side / NOSE_MM
            if face_size is None
            else constants.box_scale * face_size / self.sizes[pose]
        )
        base_x, base_y = self.bases[pose].tolist()
        u, v = -scale * base_x, constants.base_drop * side - scale * base_y
        w, i, j, k = self.quaternions[pose].tolist()
        c, s = math.sqrt(scale) * math.cos(roll / 2), math.sqrt(scale) * math.sin(roll / 2)
        parameters = np.zeros(PARAMETER_COUNT, np.float32)
        parameters[:4] = c * w - s * k, c * i - s * j, c * j + s * i, c * k + s * w
        parameters[4:6] = x + math.cos(roll) * u - math.sin(roll) * v, y + math.sin(roll) * u + math.cos(roll) * v
        return parameters


def widened(squares: FloatArray, context: float) -> FloatArray:
    return squares[:, :4] * (1, 1, context, 1)


class NoseStart:
    def __init__(self, model: ModelFolder, *, by_width: bool = False) -> None:
        self._finder, self._classifier = HelperNetwork(model, "nose_finder"), HelperNetwork(model, "nose_pose")
        self._means, self._by_width = PosedMeans(model.face_model, model.architecture), by_width
        self._architecture = model.architecture
        self._constants = Constants(*model.weights("nose_pose")["constants"].tolist())

    def find(self, image: Image, faces: FloatArray) -> tuple[FloatArray, BoolArray]:
        """The nose's square in each face's square, and whether there was one. If not, it is put in the middle."""
        outputs = self._finder(image, widened(faces, self._architecture.nose_finder_context))
        noses = []
        for (x, y, size, roll), (logit, u, v, log_side) in zip(faces[:, :4].tolist(), outputs.tolist(), strict=True):
            if logit <= 0:
                u = v = log_side = 0
            c, s = size * math.cos(roll), size * math.sin(roll)
            noses.append((x + c * u - s * v, y + s * u + c * v, size * NOSE_SHARE * math.exp(log_side), roll))
        return np.array(noses).reshape(-1, 4), outputs[:, 0] > 0

    def fit(self, image: Image, faces: FloatArray) -> Float32Array:
        """(N, 257) for rows of x, y, size and roll."""
        parameters = np.empty((len(faces), PARAMETER_COUNT), np.float32)
        if len(faces):
            noses, _ = self.find(image, faces)
            yaws = len(self._architecture.yaw_classes_deg)
            for number, logits in enumerate(
                self._classifier(image, widened(noses, self._architecture.nose_pose_context))
            ):
                pose = int(logits[:yaws].argmax()), int(logits[yaws:].argmax())
                parameters[number] = self._means.place(
                    pose, noses[number], None if self._by_width else faces[number, 2], self._constants
                )
        return parameters
