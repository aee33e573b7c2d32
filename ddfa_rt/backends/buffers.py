"""The buffers for a fixed number of faces, and the kernel launches over them. Tracking and training share both."""

import math

import numpy as np

from ddfa_rt.backends.protocol import Image, Kernels
from ddfa_rt.base.arrays import Int32Array
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import EXPRESSION, IDENTITY, PARAMETER_COUNT
from ddfa_rt.networks.architecture import EYE_MM, HELPERS, INPUT_ZERO, STACK_CHANNELS, Architecture

RECORD_SIZE = 8
LIDS = [[43, 44, 46, 47], [37, 38, 40, 41]]  # Landmarks around the subject's left eye, and the right.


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
        landmarks = model.landmarks
        moves = landmarks.basis[: IDENTITY.stop - IDENTITY.start].reshape(-1, *landmarks.mean.shape)
        self.eyes = kernels.allocate(np.concatenate([landmarks.mean[None], moves])[:, LIDS].mean(2))


class Batch:
    """`features` and `update` come before and after a stage's network; `eye_features` and `eye_update` likewise."""

    def __init__(self, kernels: Kernels, guide: Guide, architecture: Architecture, count: int) -> None:
        def buffer(*shape: int, dtype: str = "float32", each: int = 1) -> np.ndarray:
            return kernels.allocate(np.zeros((each * count, *shape), dtype))

        def inputs(network: str, each: int = 1) -> dict[str, np.ndarray]:
            kinds = architecture.inputs(network)
            return {name: buffer(*shape, dtype=dtype, each=each) for name, (shape, dtype) in kinds.items()}

        size, half, side = architecture.crop_size, architecture.crop_size // 2, architecture.anchors
        self.crop_mm = mm = float(architecture.crop_mm)
        self.frames = frames = buffer(RECORD_SIZE, dtype="int64")
        self.fits = fits = buffer(PARAMETER_COUNT + 1)
        self.transforms = transforms = buffer(4)
        self.anchors = anchors = buffer(3, side * side)
        self.greys = buffer(size, size)
        self.inputs, self.changes = inputs("stage"), buffer(PARAMETER_COUNT + 1)
        stacks, patches, states = self.inputs["stack"], self.inputs["patches"], self.inputs["state"]
        depths = buffer(half, half, dtype="int64")
        arguments = {
            "project": (fits, guide.modes, len(guide.modes) - 1, side**2, half, mm, transforms, states, anchors),
            "crop": (transforms, size, mm, STACK_CHANNELS, self.greys, stacks),
            "pncc": (anchors, guide.triangles, guide.codes, side**2, len(guide.triangles), half, depths, stacks),
            "paf": (self.greys, anchors, size, side, architecture.patch, patches),
        }
        self.features = {name: kernels.bind(name, frames, *rest) for name, rest in arguments.items()}
        self.update = kernels.bind("update", frames, transforms, states, self.changes, mm, fits)

        eye = HELPERS["eyes"]
        self.eye_inputs, self.eye_readings = inputs("eyes", 2), buffer(eye.outputs, each=2)
        eye_frames, eye_transforms = buffer(RECORD_SIZE, dtype="int64", each=2), buffer(4, each=2)
        eye_greys, eye_blocks = buffer(eye.size, eye.size, each=2), self.eye_inputs["image"]
        arguments = {
            "locate_eyes": (frames, fits, guide.eyes, len(guide.eyes) - 1, eye_frames, eye_transforms),
            "crop": (eye_frames, eye_transforms, eye.size, EYE_MM, 4, eye_greys, eye_blocks),
        }
        self.eye_features = {name: kernels.bind(name, *rest) for name, rest in arguments.items()}
        self.eye_update = kernels.bind("update_eyes", frames, self.eye_readings, fits)
