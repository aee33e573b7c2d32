"""The sizes of a model's networks. `modules.py` builds them in torch and `onnx_graph.py` in ONNX.

A model's manifest holds its `Architecture`. The constants here, like the layout of `p`, are part of the format itself.
"""

from dataclasses import dataclass
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin

from ddfa_rt.morphable.layout import JAW_POINTS, PARAMETER_COUNT, PART_SIZES, consecutive

STACK_CHANNELS = 8  # A 2 x 2 block of the crop, a constant, and the three PNCC codes.
INPUT_ZERO = 128  # Network inputs are bytes, and stand for (byte - INPUT_ZERO) * INPUT_SCALE.
INPUT_SCALE = 1 / 40

# The detector's cell (i, j) sits on pixel (8 j, 8 i). It gives a score logit; the face's centre from the cell, in
# strides; the log of its size over the usual one; and the cosine and sine of its roll.
DETECTOR_OUTPUTS = 6
DETECTOR_STRIDE = 8
DETECTOR_TILE = 208  # The longest side of the pieces that it is given.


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


PERSON = Helper(
    1,
    48,
    (
        *(Convolution(16), Convolution(32, stride=2), Convolution(48)),
        *(Convolution(96, stride=2), Convolution(96), Convolution(128, stride=2)),
    ),
    256,
    256,
)


class Crop(NamedTuple):
    """One of the close look's views of a face, and the stream that reads it."""

    centres: tuple[tuple[int, ...], ...]  # For each square, the landmarks that it centres on. A second is mirrored.
    follows_expression: bool  # Whether those landmarks move with the stages' blendshapes.
    mm: float  # How much of the face a square spans.
    size: int  # Pixels; even.
    layers: tuple[Convolution, ...]
    hidden: int  # For each square.

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """The squares lie one above another, and each 2 x 2 block of pixels is four channels."""
        return len(self.centres) * self.size // 2, self.size // 2, 4


_CLOSE_LAYERS = Convolution(16), Convolution(48, stride=2), Convolution(48), Convolution(96, stride=2), Convolution(96)
EYE_LANDMARKS = (43, 44, 46, 47), (37, 38, 40, 41)  # Around the subject's left eye, and the right.


class CloseLook(NamedTuple):
    """The network that follows the stages. It reads the expression, the features' places and what hides them."""

    face: Crop = Crop(
        ((19, 24, 27, 2, 14, 57, 8),), False, 168.0, 64, (*_CLOSE_LAYERS, Convolution(128, stride=2)), 160
    )
    eyes: Crop = Crop(EYE_LANDMARKS, False, 46.0, 32, _CLOSE_LAYERS, 64)
    mouth: Crop = Crop(((48, 54, 51, 57),), True, 88.0, 48, (*_CLOSE_LAYERS, Convolution(128, stride=2)), 144)
    hidden: int = 192
    unit_mm: float = 4.0  # Of the positions that it gives.
    # The sines of the eyes' turn at an eyeLook blendshape of 1.
    look_sideways: float = 0.55
    look_down: float = 0.5
    look_up: float = 0.42

    @property
    def crops(self) -> dict[str, Crop]:
        return {"face": self.face, "eyes": self.eyes, "mouth": self.mouth}


# The close look's outputs. Positions are x and y on the upright face, from the middle of the crop that shows them best.
READING_SIZES = {
    "expression": PART_SIZES["expression"],  # Logits.
    "gaze": 2,  # The sines of the eyes' turn in the head: to the subject's left, and down.
    "points": 2 * (68 - JAW_POINTS + 2),  # The landmarks after the jaw's, then the left iris and the right.
    "radius": 1,  # The irises'.
    "cover": PART_SIZES["cover"],  # Logits.
}
READINGS = consecutive(READING_SIZES)
READING_SIZE = sum(READING_SIZES.values())
# For each of those points: 0 is the face's crop, 1 and 2 are the left and right eye's, and 3 is the mouth's.
POINT_CROPS = (0,) * 19 + (2,) * 6 + (1,) * 6 + (3,) * 20 + (1, 2)


class OutputGains(NamedTuple):
    """A stage's last layer is multiplied by these, so that a step of training moves each part by a fitting amount."""

    rotation: float
    translation: float
    identity: float
    expression: float
    confidence: float

    def of_each_output(self) -> list[float]:
        return [gain for part, gain in self._asdict().items() for _ in range(PART_SIZES[part])]


class FaceSizes(NamedTuple):
    """The faces that the detector knows, in the pixels of its input."""

    smallest: float
    usual: float
    largest: float


# What manifests before format 3 leave unsaid. Never change these: give `Architecture` another default instead.
FORMAT_2: dict[str, Any] = {
    "output_gains": OutputGains(0.08, 0.04, 0.4, 0.15, 1.5),
    "detector_faces": FaceSizes(19, 28, 44),
    "eyes": Helper(
        1,
        32,
        (Convolution(16), Convolution(48, stride=2), Convolution(48), Convolution(96, stride=2), Convolution(96)),
        64,
        5,
    ),
    "eye_mm": 42.0,
    "close_look": None,
    "box_calibration": (0.0, 1.0),
    "person": None,
    "person_mm": 150.0,
    "refiner": Helper(
        68, 16, (Convolution(24, stride=2), Convolution(48, stride=2), Convolution(24, stride=2)), 256, 2 * 68
    ),
    "refiner_patch_mm": 24.0,
    "nose_finder": Helper(
        1, 40, (Convolution(16, stride=2), Convolution(32), Convolution(48, stride=2), Convolution(64, stride=2)), 96, 4
    ),
    "nose_finder_context": 1.35,
    "nose_pose": Helper(
        1, 32, (Convolution(24, stride=2), Convolution(32), Convolution(64, stride=2), Convolution(64)), 96, 25 + 15
    ),
    "nose_pose_context": 1.5,
    "yaw_classes_deg": tuple(7.5 * step for step in range(-12, 13)),
    "pitch_classes_deg": tuple(7.5 * step for step in range(-7, 8)),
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
    output_gains: OutputGains = FORMAT_2["output_gains"]
    detector: tuple[Convolution, ...] = (
        Convolution(16, kernel=5, stride=2),
        Convolution(16, stride=2),
        Convolution(32, stride=2),
        Convolution(32),
        Convolution(48),
        Convolution(48),
    )
    detector_faces: FaceSizes = FORMAT_2["detector_faces"]
    eyes: Helper | None = None  # Only models of format 2 have one.
    eye_mm: float = FORMAT_2["eye_mm"]  # How much of the face each eye's crop spans.
    close_look: CloseLook | None = None  # With None, the stages' own reading of the expression stands.
    # For a fit from a caller's box: the share that is right, at evenly spaced confidences from 0 to 1.
    box_calibration: tuple[float, ...] = FORMAT_2["box_calibration"]
    person: Helper | None = None  # The descriptor behind `Face.person`. With None, that is the face's id.
    person_mm: float = FORMAT_2["person_mm"]  # How much of the face its crop spans.
    refiner: Helper = FORMAT_2["refiner"]
    refiner_patch_mm: float = FORMAT_2["refiner_patch_mm"]
    nose_finder: Helper = FORMAT_2["nose_finder"]
    nose_finder_context: float = FORMAT_2["nose_finder_context"]  # The side of its crop, over the face's.
    nose_pose: Helper = FORMAT_2["nose_pose"]  # It gives a logit for each class of yaw, then of pitch.
    nose_pose_context: float = FORMAT_2["nose_pose_context"]  # The side of its crop, over the nose's.
    yaw_classes_deg: tuple[float, ...] = FORMAT_2["yaw_classes_deg"]
    pitch_classes_deg: tuple[float, ...] = FORMAT_2["pitch_classes_deg"]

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
    def from_json(cls, fields: dict[str, Any], model_format: int) -> "Architecture":
        """A manifest must give every field, so that no later default changes what it means."""
        if model_format < 3:
            fields = FORMAT_2 | {"eyes": FORMAT_2["eyes"] if fields.get("reads_eyes") else None} | fields
        return cls(**{name: _typed(kind, fields[name]) for name, kind in cls.__annotations__.items()})

    @property
    def helpers(self) -> dict[str, Helper]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Helper)}

    def passes(self) -> list[str]:
        """The networks that follow the stages, in order. `fitting.cascade.PASSES` has a `Pass` for each."""
        return [name for name in ("eyes", "close_look") if getattr(self, name)]

    def device_networks(self) -> list[str]:
        """Those that a backend runs. The other helpers always run on the CPU."""
        return [*(f"stage{stage + 1}" for stage in range(self.stages)), *self.passes(), "detector"]

    def inputs(self, network: str = "stage") -> dict[str, tuple[tuple[int, ...], str]]:
        """Each input of a network, with its type and its shape for one face, eye or whole tile."""
        if network in self.helpers:
            return {"image": (self.helpers[network].input_shape, "uint8")}
        if network == "close_look" and self.close_look:
            return {name: (crop.input_shape, "uint8") for name, crop in self.close_look.crops.items()}
        if network == "detector":
            return {"image": ((DETECTOR_TILE // 2, DETECTOR_TILE // 2, 4), "uint8")}
        half = self.crop_size // 2
        return {
            "stack": ((half, half, STACK_CHANNELS), "uint8"),
            "patches": ((self.anchors, self.anchors, self.patch**2), "uint8"),
            "state": ((PARAMETER_COUNT,), "float32"),
        }

    def rows_a_face(self, network: str) -> int:
        return 2 if network == "eyes" else 1


def output_name(network: str) -> str:
    return "changes" if network.startswith("stage") else "cells" if network == "detector" else "values"


def _typed(kind: Any, value: Any) -> Any:
    """JSON's lists as the tuples, named or plain, that an annotation asks for."""
    if not isinstance(value, list | tuple):
        return value
    if isinstance(kind, UnionType):
        kind = get_args(kind)[0]
    if get_origin(kind) is tuple:
        return tuple(_typed(get_args(kind)[0], item) for item in value)
    return kind(*map(_typed, kind.__annotations__.values(), value))
