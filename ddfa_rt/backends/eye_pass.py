"""The pass of models of format 2: a close crop of each eye, read by the eye network."""

import numpy as np

from ddfa_rt.backends.buffers import RECORD_SIZE, Buffers
from ddfa_rt.backends.protocol import Kernels
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import PART_SIZES
from ddfa_rt.networks.architecture import Architecture

LIDS = [[43, 44, 46, 47], [37, 38, 40, 41]]  # Landmarks around the subject's left eye, and the right.


class EyePass:
    """A `Pass` that overwrites the eyes' blendshapes in each fit."""

    def __init__(self, kernels: Kernels, model: FaceModel, architecture: Architecture, buffers: Buffers) -> None:
        landmarks, helper, rows = model.landmarks, architecture.helpers["eyes"], architecture.rows_a_face("eyes")
        moves = landmarks.basis[: PART_SIZES["identity"]].reshape(-1, *landmarks.mean.shape)
        centres = kernels.allocate(np.concatenate([landmarks.mean[None], moves])[:, LIDS].mean(2))
        frames, transforms = buffers.new(RECORD_SIZE, dtype="int64", rows=rows), buffers.new(4, rows=rows)
        greys = buffers.new(helper.size, helper.size, rows=rows)
        self.inputs, self.output = buffers.new_inputs("eyes"), buffers.new(helper.outputs, rows=rows)
        arguments = {
            "locate_eyes": (buffers.frames, buffers.fits, centres, len(moves), frames, transforms),
            "crop": (frames, transforms, helper.size, float(architecture.eye_mm), 4, greys, self.inputs["image"]),
        }
        self.features = {name: kernels.bind(name, *rest) for name, rest in arguments.items()}
        self.update = kernels.bind("update_eyes", buffers.frames, self.output, buffers.fits)
