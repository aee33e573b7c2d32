"""The kernels that take a pass's close crops of each fitted face."""

from typing import Any

import numpy as np

from ddfa_rt.backends.buffers import RECORD_SIZE, Buffers
from ddfa_rt.backends.protocol import Kernels, Step
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.layout import PART_SIZES
from ddfa_rt.networks.architecture import Crop


def bind_crop(
    kernels: Kernels, model: FaceModel, buffers: Buffers, crop: Crop, blocks: Any
) -> tuple[dict[str, Step], Any]:
    """The steps that fill a network's input `blocks`, and the buffer of the squares' transforms."""
    landmarks, rows = model.landmarks, len(crop.centres)
    moves = landmarks.basis[: None if crop.follows_expression else PART_SIZES["identity"]].reshape(-1, 68, 3)
    centres = kernels.allocate(np.concatenate([landmarks.mean[None], moves])[:, np.array(crop.centres)].mean(2))
    frames, transforms = buffers.new(RECORD_SIZE, dtype="int64", rows=rows), buffers.new(4, rows=rows)
    greys, squares = buffers.new(crop.size, crop.size, rows=rows), blocks.reshape(-1, crop.size // 2, crop.size // 2, 4)
    arguments = {
        "aim": (buffers.frames, buffers.fits, centres, len(moves), rows, frames, transforms),
        "crop": (frames, transforms, crop.size, float(crop.mm), 4, greys, squares),
    }
    return {name: kernels.bind(name, *rest) for name, rest in arguments.items()}, transforms
