"""The photos with no face in them, which serve as backgrounds and as things in the way."""

from collections.abc import Sequence

import cv2
import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.training.labels.store import PhotoStore
from ddfa_rt.training.workspace import Workspace


class Scenes:
    def __init__(self, workspace: Workspace) -> None:
        def grey(name: str) -> UInt8Array:
            return np.asarray(cv2.cvtColor(workspace.read(name), cv2.COLOR_BGR2GRAY), np.uint8)

        scenes = workspace.load("scenes.npz", "label")
        faceless = scenes["names"][~scenes["has_face"]].tolist()
        self.images: Sequence[UInt8Array] = (
            PhotoStore(workspace, "scenes", faceless, grey) if faceless else [_clouds(seed) for seed in range(40)]
        )

    def backdrop(self, size: int, random: np.random.Generator, zoom: float = 1) -> UInt8Array:
        """A square of a scene with no face in it, at a random scale and angle. A larger zoom takes in more."""
        scene = self.images[int(random.integers(len(self.images)))]
        angle = random.normal(0, 0.1) if random.random() < 0.7 else random.uniform(-np.pi, np.pi)
        centre = random.uniform(0.25, 0.75, 2) * scene.shape[::-1]
        return square_of(scene, centre, zoom * np.exp(random.uniform(-1.6, 0.4)), angle, size)


def square_of(image: UInt8Array, centre: FloatArray, step: float, angle: float, size: int) -> UInt8Array:
    """`size` pixels each way, `step` of the image's pixels apart and turned by `angle`."""
    linear = step * geometry.planar_turn(angle)
    warp = np.column_stack([linear, centre - linear.sum(1) * size / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, warp, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT), np.uint8)


def _clouds(seed: int) -> UInt8Array:
    """Stands in for a scene when a folder has none: noise at several scales, some of it with hard edges."""
    random = np.random.default_rng(seed)
    layers = [
        cv2.resize(random.normal(0, cells**-0.5, (cells, cells)), (300, 300), interpolation=cv2.INTER_CUBIC)
        for cells in (3, 7, 17, 41, 97)
    ]
    return np.asarray(
        np.clip(
            128 + 60 * sum(np.sign(layer) * layer.std() if random.random() < 0.3 else layer for layer in layers), 0, 255
        ),
        np.uint8,
    )
