"""The pass after the stages: close crops of the face, the eyes and the mouth, read by one network."""

import numpy as np

from ddfa_rt.backends.buffers import Buffers
from ddfa_rt.backends.close_crops import bind_crop
from ddfa_rt.backends.protocol import Kernels, Step
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.bending import PINS
from ddfa_rt.morphable.regions import ACTION_LANDMARKS, INNER_LIPS, LIDS
from ddfa_rt.networks.architecture import POINT_CROPS, READING_SIZE


class CloseLookPass:
    """A `Pass` that overwrites each fit's blendshapes, and fills its landmarks, irises, gaze and cover."""

    def __init__(self, kernels: Kernels, model: ModelFolder, buffers: Buffers) -> None:
        look, face_model = model.architecture.close_look, model.face_model
        assert look
        self.inputs, self.output = buffers.new_inputs("close_look"), buffers.new(READING_SIZE)
        self.features: dict[str, Step] = {}
        transforms = []
        for name, crop in look.crops.items():
            steps, squares = bind_crop(kernels, face_model, buffers, crop, self.inputs[name])
            self.features |= {f"{kernel} {name}": step for kernel, step in steps.items()}
            transforms.append(squares)
        facing = np.zeros(PINS, np.int32)
        for upper, lower in (*LIDS, INNER_LIPS):
            facing[upper] = lower
        constants = (
            *face_model.surface_points(model.bending.pins, model.bending.pin_weights).packed,
            np.array(POINT_CROPS, np.int32),
            facing,
            ACTION_LANDMARKS,
            model.weights("close_look")["corrections"],
            np.array([look.unit_mm, look.look_sideways, look.look_down, look.look_up], np.float32),
        )
        self.update = kernels.bind(
            "update_close_look",
            buffers.frames,
            self.output,
            *transforms,
            *map(kernels.allocate, constants),
            buffers.fits,
        )
