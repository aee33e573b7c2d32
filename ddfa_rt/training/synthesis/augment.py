"""What cameras, light and things in the way do to a grey image."""

import cv2
import numpy as np

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.training.synthesis.settings import CameraSettings

_USUAL_CAMERA = CameraSettings()
_LEVELS = np.linspace(0, 1, 256)
_NOISE = np.random.default_rng(0).standard_normal((768, 768), np.float32)


def degrade(
    image: UInt8Array, random: np.random.Generator, settings: CameraSettings = _USUAL_CAMERA, *, blur: float = 1
) -> UInt8Array:
    """Uneven light, a tone curve, lost detail, noise and compression, each some of the time."""
    height, width = image.shape
    out: np.ndarray = image
    if random.random() < settings.uneven_light_share:
        cells = int(random.integers(2, 7))
        light = np.exp(random.normal(-0.1, 0.3, (cells, cells))).astype(np.float32)
        out = cv2.multiply(out, cv2.resize(light, (width, height)), dtype=cv2.CV_8U)
    gain = random.uniform(0.12, 0.5) if random.random() < settings.dark_share else random.uniform(0.7, 1.25)
    out = cv2.LUT(out, (255 * gain * _LEVELS ** np.exp(random.normal(0, 0.3))).clip(0, 255).astype(np.uint8))
    detail = random.random()
    if detail < settings.small_share:
        shrink = 1 + blur * random.uniform(0.8, 4)
        small = cv2.resize(cv2.blur(out, (3, 3)), (round(width / shrink), round(height / shrink)))
        out = cv2.resize(small, (width, height))
    elif detail < settings.small_share + settings.smeared_share:
        length = 2 * round(blur * random.uniform(1, 5)) + 1
        out = cv2.blur(out, (length, 1) if random.random() < 0.7 else (1, length))
    elif detail < settings.small_share + settings.smeared_share + settings.sharpened_share:
        out = cv2.addWeighted(out, 2, cv2.blur(out, (3, 3)), -1, 0)
    if random.random() < settings.noisy_share:
        y, x = random.integers(0, len(_NOISE) - max(height, width), 2)
        out = cv2.addWeighted(
            out, 1, _NOISE[y : y + height, x : x + width], random.uniform(0, 10) * gain**0.5, 0, dtype=cv2.CV_8U
        )
    if random.random() < settings.compressed_share:
        packed = cv2.imencode(".jpg", out, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(10, 50))])[1]
        out = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return np.asarray(out, np.uint8)


def occlude(image: UInt8Array, texture: UInt8Array, face_size: float, random: np.random.Generator) -> UInt8Array:
    """Put a blob or a hand over part of a centred face."""
    mask = np.zeros_like(image)
    centre = len(image) / 2 + random.normal([0, 0.1], 0.33) * face_size
    if random.random() < 0.55:
        axes = random.uniform(0.2, 0.85, 2) * face_size
        cv2.ellipse(mask, (tuple(centre), tuple(axes), random.uniform(0, 180)), (255,), -1)
    else:
        middle = len(image) // 2
        skin = image[middle - 20 : middle + 20, middle - 20 : middle + 20].mean() * random.uniform(0.7, 1.35)
        texture = np.asarray(cv2.addWeighted(texture, 0.2, texture, 0, skin - 0.2 * texture.mean()), np.uint8)
        angle, spread, width = (
            random.normal(-np.pi / 2, 1),
            random.uniform(0, 0.18),
            round(face_size * random.uniform(0.1, 0.14)),
        )
        along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
        palm = centre - along * 0.55 * face_size
        cv2.circle(mask, palm.astype(int).tolist(), round(2.3 * width), (255,), -1)
        for finger in np.arange(4) - 1.5:
            root = palm + across * finger * width
            ends = [
                point.astype(int).tolist()
                for point in (root, root + (along + across * finger * spread) * face_size * random.uniform(0.5, 0.85))
            ]
            cv2.line(mask, ends[0], ends[1], (255,), width + 2)
            cv2.line(texture, ends[0], ends[1], (skin * random.uniform(0.4, 0.8),), width + 3)
            cv2.line(texture, ends[0], ends[1], (skin * random.uniform(0.9, 1.1),), width - 2)
        texture = np.asarray(cv2.blur(texture, (4, 4)), np.uint8)
    weight = cv2.blur(mask, (3, 3)) * np.float32(1 / 255)
    return np.asarray(cv2.blendLinear(texture, image, weight, 1 - weight), np.uint8)
