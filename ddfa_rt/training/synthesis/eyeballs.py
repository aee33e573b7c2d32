"""Drawn eyeballs, which make the gaze exact and can show more white than the photo did."""

from typing import NamedTuple

import cv2
import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray
from ddfa_rt.training.synthesis.scanned_head import IRIS_DEPTH_MM

IRIS_MM = 5.9, 0.35  # The mean and deviation of its radius.
REACH_MM = 22


class Tones(NamedTuple):
    """Grey levels of the eyes in a photo."""

    white: float
    iris: float


def tones(grey: Float32Array, landmarks: FloatArray, irises: FloatArray, skin: float) -> Tones:
    """A narrow or blurred eye shows its white too dark and its iris too light, so both are pushed apart a little."""
    opening = np.zeros(grey.shape, np.uint8)
    cv2.fillPoly(opening, list(np.round(landmarks[36:48]).astype(np.int32).reshape(2, 6, 2)), (1,))
    dark, light = np.percentile(grey[opening > 0], [15, 92])
    return Tones(min(max(1.1 * float(light), 0.5 * skin + 15), 245), 0.85 * float(dark))


def draw(
    image: Float32Array,
    shown: BoolArray,
    centres: FloatArray,
    sines: FloatArray,
    pose: Float32Array,
    photo: Tones,
    random: np.random.Generator,
) -> FloatArray:
    """Paint both eyes where they are shown between the lids. Returns (2, 3): each iris's x, y and radius in pixels."""
    x, y = sines
    gaze = np.array([x, y, -np.sqrt(1 - x * x - y * y)])
    scale, radius = float(geometry.pixels_per_mm(pose)), random.normal(*IRIS_MM)
    irises = geometry.project(pose, centres + IRIS_DEPTH_MM * gaze)[:, :2]
    white = photo.white * random.uniform(0.85, 1.3)
    iris = min(photo.iris * random.uniform(0.7, 1.3) + max(random.normal(-15, 30), 0), 0.7 * white)
    pupil, shadow, roundness = random.uniform(0.25, 0.6), random.uniform(0.3, 1.3), random.uniform(0.1, 0.6)
    glint, glint_strength = random.normal([0, -1.2], 1.5), max(random.uniform(-80, 220), 0)
    rotation = geometry.rotation(pose)
    gaze = rotation @ gaze
    for centre, middle in zip(geometry.project(pose, centres), irises, strict=True):
        x0, y0, x1, y1 = np.clip([*middle - REACH_MM * scale, *middle + REACH_MM * scale], 0, len(image)).astype(int)
        opening = shown[y0:y1, x0:x1].astype(np.float32)
        if not opening.any():
            continue
        u, v = (np.arange(x0, x1) - middle[0]) / scale, (np.arange(y0, y1)[:, None] - middle[1]) / scale
        depth = (u * gaze[0] + v * gaze[1]) / max(-gaze[2], 0.3)  # The cornea shows the iris even edge-on.
        distance = np.sqrt(u * u + v * v + depth * depth) / radius
        sideways = (u + (middle[0] - centre[0]) / scale + 10 * rotation[0, 2]) / 13
        ball = white * np.exp(-roundness * np.minimum(sideways**2, 2))
        level = np.interp(
            distance, (pupil - 0.08, pupil + 0.08, 0.7, 0.92), (0.45 * photo.iris, iris, iris, 0.7 * iris)
        )
        level += (ball - level) * np.clip((distance - 0.9) / 0.2, 0, 1)
        level *= np.exp(-shadow * (1 - cv2.GaussianBlur(np.roll(opening, 2, 0), (0, 0), 1.6)))
        level += glint_strength * np.exp(-((u - glint[0]) ** 2 + (v - glint[1]) ** 2) / 0.7)
        image[y0:y1, x0:x1] += opening * (level - image[y0:y1, x0:x1])
    return np.column_stack([irises, [radius * scale] * 2])
