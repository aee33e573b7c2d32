"""The sizes of a model's networks. `modules.py` builds them in torch and `onnx_graph.py` in ONNX."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ddfa_rt.morphable.layout import PARAMETER_COUNT

STACK_CHANNELS = 8  # A 2 x 2 block of the crop, a constant, and the three PNCC codes.
INPUT_ZERO = 128  # Network inputs are bytes, and stand for (byte - INPUT_ZERO) * INPUT_SCALE.
INPUT_SCALE = 1 / 40
# A stage's last layer is multiplied by these, so that a step of training moves each output by a fitting amount.
OUTPUT_GAINS = (0.08,) * 4 + (0.04,) * 2 + (0.4,) * 199 + (0.15,) * 52 + (1.5,)

# The detector's cell (i, j) sits on pixel (8 j, 8 i). It gives a score logit; the face's centre from the cell, in
# strides; the log of its size over the usual one; and the cosine and sine of its roll.
DETECTOR_OUTPUTS = 6
DETECTOR_STRIDE = 8
DETECTOR_TILE = 208  # The longest side of the pieces that it is given.
DETECTOR_SMALLEST_FACE, DETECTOR_USUAL_FACE, DETECTOR_LARGEST_FACE = 19, 28, 44


class Convolution(NamedTuple):
    """A convolution with "same" padding, then batch normalisation and ReLU."""

    width: int
    kernel: int = 3
    stride: int = 1


class Helper(NamedTuple):
    """A small network beside the cascade: square patches, stacked one above another, to a vector."""

    patches: int
    size: int
    layers: tuple[Convolution, ...]
    hidden: int
    outputs: int

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """Each 2 x 2 block of pixels is four channels."""
        return self.patches * self.size // 2, self.size // 2, 4


YAW_CLASSES_DEG = tuple(7.5 * step for step in range(-12, 13))
PITCH_CLASSES_DEG = tuple(7.5 * step for step in range(-7, 8))
EYE_MM = 42.0  # How much of the face each eye's crop spans.
HELPERS = {
    "eyes": Helper(
        1,
        32,
        (Convolution(16), Convolution(48, stride=2), Convolution(48), Convolution(96, stride=2), Convolution(96)),
        64,
        5,
    ),
    "refiner": Helper(
        68, 16, (Convolution(24, stride=2), Convolution(48, stride=2), Convolution(24, stride=2)), 256, 2 * 68
    ),
    "nose_finder": Helper(
        1, 40, (Convolution(16, stride=2), Convolution(32), Convolution(48, stride=2), Convolution(64, stride=2)), 96, 4
    ),
    "nose_pose": Helper(
        1,
        32,
        (Convolution(24, stride=2), Convolution(32), Convolution(64, stride=2), Convolution(64)),
        96,
        len(YAW_CLASSES_DEG) + len(PITCH_CLASSES_DEG),
    ),
}


@dataclass(frozen=True)
class Architecture:
    stages: int = 3
    crop_mm: float = 205.0  # How much of the face the crop spans.
    crop_size: int = 96  # Pixels; even. PNCC is rendered at half of it.
    anchors: int = 24  # Along each side of the cylindrical grid.
    patch: int = 4  # Pixels along each side of an anchor's patch.
    guide_modes: int = 32  # The leading identity modes, which alone move the anchors.
    pncc_stream: tuple[Convolution, ...] = (
        Convolution(32, stride=2),
        Convolution(64, stride=2),
        Convolution(64),
        Convolution(96, stride=2),
        Convolution(96),
        Convolution(160, stride=2),
    )
    paf_stream: tuple[Convolution, ...] = (
        Convolution(16, kernel=1),  # One patch a position, so this is the paper's pose adaptive convolution.
        Convolution(48, stride=2),
        Convolution(64, stride=2),
        Convolution(64),
        Convolution(96, stride=2),
    )
    hidden: tuple[int, ...] = (256, 256)
    reads_eyes: bool = True  # Whether the eye network follows the stages.
    detector: tuple[Convolution, ...] = (
        Convolution(16, kernel=5, stride=2),
        Convolution(16, stride=2),
        Convolution(32, stride=2),
        Convolution(32),
        Convolution(48),
        Convolution(48),
    )

    @classmethod
    def paper(cls) -> "Architecture":
        """The input sizes of Zhu et al., with one more halving in each stream to keep the head small."""
        return cls(
            crop_size=200,
            anchors=64,
            patch=5,
            pncc_stream=(*cls.pncc_stream, Convolution(192, stride=2)),
            paf_stream=(*cls.paf_stream, Convolution(128, stride=2)),
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Architecture":
        layers = {
            key: tuple(Convolution(*layer) for layer in fields[key])
            for key in ("pncc_stream", "paf_stream", "detector")
        }
        return cls(**{"reads_eyes": False, **fields, **layers, "hidden": tuple(fields["hidden"])})

    def device_networks(self) -> list[str]:
        """Those that a backend runs. The other helpers always run on the CPU."""
        return [*(f"stage{stage + 1}" for stage in range(self.stages)), *["eyes"] * self.reads_eyes, "detector"]

    def inputs(self, network: str = "stage") -> dict[str, tuple[tuple[int, ...], str]]:
        """Each input of a network, with its type and its shape for one face, eye or whole tile."""
        if network in HELPERS:
            return {"image": (HELPERS[network].input_shape, "uint8")}
        if network == "detector":
            return {"image": ((DETECTOR_TILE // 2, DETECTOR_TILE // 2, 4), "uint8")}
        half = self.crop_size // 2
        return {
            "stack": ((half, half, STACK_CHANNELS), "uint8"),
            "patches": ((self.anchors, self.anchors, self.patch**2), "uint8"),
            "state": ((PARAMETER_COUNT,), "float32"),
        }


def output_name(network: str) -> str:
    return "values" if network in HELPERS else "cells" if network == "detector" else "changes"
