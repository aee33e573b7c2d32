"""The buffers for a fixed number of faces, and the kernel launches over them. Tracking and training share both."""

import math

import numpy as np

from ddfa_rt.architecture import EXPRESSION, IDENTITY, INPUT_ZERO, PARAMETER_COUNT, Architecture
from ddfa_rt.arrays import Int32Array, UInt8Array
from ddfa_rt.backends.protocol import Kernels
from ddfa_rt.face_model import FaceModel

RECORD_SIZE = 8


def frame_record(image: UInt8Array) -> tuple[int, ...]:
    """How the crop kernel finds an (H, W) or (H, W, 3 or 4) host image. The caller keeps the image alive."""
    strides = image.strides
    channel_stride = strides[2] if image.ndim == 3 else 0
    return image.ctypes.data, strides[0], strides[1], channel_stride, 0, 0, image.shape[1] - 1, image.shape[0] - 1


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


class Batch:
    def __init__(self, kernels: Kernels, guide: Guide, architecture: Architecture, count: int) -> None:
        def buffer(*shape: int, dtype: str = "float32") -> np.ndarray:
            return kernels.allocate(np.zeros((count, *shape), dtype))

        size, half, side, mm = (
            architecture.crop_size,
            architecture.crop_size // 2,
            architecture.anchors,
            float(architecture.crop_mm),
        )
        self.crop_mm = mm
        self.frames = frames = buffer(RECORD_SIZE, dtype="int64")
        self.fits = buffer(PARAMETER_COUNT + 1)
        self.transforms = buffer(4)
        self.anchors = buffer(3, side * side)
        self.greys = buffer(size, size)
        self.inputs = {
            name: buffer(*shape, dtype=dtype) for name, (shape, dtype) in architecture.stage_inputs().items()
        }
        self.changes = buffer(PARAMETER_COUNT + 1)
        stacks, patches, states = self.inputs["stack"], self.inputs["patches"], self.inputs["state"]
        depths = buffer(half, half, dtype="int64")

        arguments = {
            "project": (
                self.fits,
                guide.modes,
                len(guide.modes) - 1,
                side**2,
                half,
                mm,
                self.transforms,
                states,
                self.anchors,
            ),
            "crop": (self.transforms, size, mm, self.greys, stacks),
            "pncc": (self.anchors, guide.triangles, guide.codes, side**2, len(guide.triangles), half, depths, stacks),
            "paf": (self.greys, self.anchors, size, side, architecture.patch, patches),
        }
        self.features = {name: kernels.bind(name, frames, *rest) for name, rest in arguments.items()}
        self.update = kernels.bind("update", frames, self.transforms, states, self.changes, mm, self.fits)
