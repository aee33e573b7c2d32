"""The buffers for a fixed number of faces, and the kernel launches over them. Tracking and training share both."""

import math
from typing import Any

import numpy as np

from ddfa_rt.backends.protocol import Image, Kernels
from ddfa_rt.base.arrays import Int32Array
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import CHANGE_SIZE, EXPRESSION, FIT_SIZE, IDENTITY
from ddfa_rt.networks.architecture import INPUT_ZERO, STACK_CHANNELS, Architecture

RECORD_SIZE = 8


def frame_record(image: Image) -> tuple[int, ...]:
    """How the crop kernel finds an image. The caller keeps the image alive."""
    if isinstance(image, np.ndarray):
        return layout_record(image.ctypes.data, image.shape, image.strides)
    return image.record


def layout_record(address: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    """For (H, W) or (H, W, 3 or 4) bytes."""
    return address, strides[0], strides[1], strides[2] if len(shape) == 3 else 0, 0, 0, shape[1] - 1, shape[0] - 1


def grid_triangles(side: int) -> Int32Array:
    """The anchors' grid as a mesh: coarse enough to render PNCC in microseconds."""
    corner = np.arange(side * side, dtype=np.int32).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    return (corner + np.array([0, side, 1, 1, side, side + 1], np.int32)).reshape(-1, 3)


class Guide:
    """The constant arrays that the kernels read."""

    def __init__(self, kernels: Kernels, model: FaceModel, architecture: Architecture) -> None:
        anchors = model.anchors
        if math.isqrt(len(anchors.mean)) != architecture.anchors:
            raise ValueError(
                f"The face model has {len(anchors.mean)} anchors, but the networks take {architecture.anchors}²."
            )
        modes = anchors.basis.reshape(-1, *anchors.mean.shape)
        rows = [anchors.mean[None], modes[: architecture.guide_modes], modes[EXPRESSION.start - IDENTITY.start :]]
        self.modes = kernels.allocate(np.concatenate(rows).transpose(0, 2, 1))
        self.triangles = kernels.allocate(grid_triangles(architecture.anchors))
        self.codes = kernels.allocate(model.codes(anchors.mean) * np.float32(126) + np.float32(INPUT_ZERO + 0.5))


class Buffers:
    """The frames and fits of `count` faces, with the kernels before (`features`) and after (`update`) a stage."""

    def __init__(self, kernels: Kernels, guide: Guide, architecture: Architecture, count: int) -> None:
        self._kernels, self._architecture, self.count = kernels, architecture, count
        size, half, side = architecture.crop_size, architecture.crop_size // 2, architecture.anchors
        self.crop_mm = mm = float(architecture.crop_mm)
        self.frames = frames = self.new(RECORD_SIZE, dtype="int64")
        self.fits = fits = self.new(FIT_SIZE)
        self.transforms = transforms = self.new(4)
        self.anchors = anchors = self.new(3, side * side)
        self.greys = self.new(size, size)
        self.inputs, self.changes = self.new_inputs("stage"), self.new(CHANGE_SIZE)
        stacks, patches, states = self.inputs["stack"], self.inputs["patches"], self.inputs["state"]
        depths = self.new(half, half, dtype="int64")
        arguments = {
            "project": (fits, guide.modes, len(guide.modes) - 1, side**2, half, mm, transforms, states, anchors),
            "crop": (transforms, size, mm, STACK_CHANNELS, self.greys, stacks),
            "pncc": (anchors, guide.triangles, guide.codes, side**2, len(guide.triangles), half, depths, stacks),
            "paf": (self.greys, anchors, size, side, architecture.patch, patches),
        }
        self.features = {name: kernels.bind(name, frames, *rest) for name, rest in arguments.items()}
        self.update = kernels.bind("update", frames, transforms, states, self.changes, mm, fits)

    def new(self, *shape: int, dtype: str = "float32", rows: int = 1) -> Any:
        """Zeros on the device, with that many rows for each face."""
        return self._kernels.allocate(np.zeros((rows * self.count, *shape), dtype))

    def new_inputs(self, network: str) -> dict[str, Any]:
        kinds, rows = self._architecture.inputs(network), self._architecture.rows_a_face(network)
        return {name: self.new(*shape, dtype=dtype, rows=rows) for name, (shape, dtype) in kinds.items()}
