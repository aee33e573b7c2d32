"""The pass of models of format 2: a close crop of each eye, read by the eye network."""

from ddfa_rt.backends.buffers import Buffers
from ddfa_rt.backends.close_crops import bind_crop
from ddfa_rt.backends.protocol import Kernels
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.networks.architecture import EYE_LANDMARKS, Crop


class EyePass:
    """A `Pass` that overwrites the eyes' blendshapes in each fit."""

    def __init__(self, kernels: Kernels, model: ModelFolder, buffers: Buffers) -> None:
        architecture = model.architecture
        helper = architecture.helpers["eyes"]
        self.inputs, self.output = buffers.new_inputs("eyes"), buffers.new(helper.outputs, rows=len(EYE_LANDMARKS))
        crop = Crop(EYE_LANDMARKS, False, architecture.eye_mm, helper.size, helper.layers, helper.hidden)
        self.features, _ = bind_crop(kernels, model.face_model, buffers, crop, self.inputs["image"])
        self.update = kernels.bind("update_eyes", buffers.frames, self.output, buffers.fits)
