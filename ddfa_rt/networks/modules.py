"""The networks in torch, for training and for GPUs without TensorRT.

With `normalise=False` each takes weights whose batch normalisation has been folded in.
"""

import torch
from torch import Tensor, nn

from ddfa_rt.morphable.layout import CHANGE_SIZE, PARAMETER_COUNT, POSE
from ddfa_rt.networks.architecture import (
    DETECTOR_OUTPUTS,
    INPUT_SCALE,
    INPUT_ZERO,
    READING_SIZE,
    Architecture,
    CloseLook,
    Convolution,
    Helper,
)


class Stream(nn.Module):
    """Plain convolutions over (N, H, W, C) bytes."""

    def __init__(self, channels: int, layers: tuple[Convolution, ...], *, normalise: bool) -> None:
        super().__init__()
        widths = [channels, *(layer.width for layer in layers)]
        self.layers = nn.ModuleList(
            nn.Conv2d(width, layer.width, layer.kernel, layer.stride, layer.kernel // 2, bias=not normalise)
            for width, layer in zip(widths, layers, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) if normalise else nn.Identity() for width in widths[1:])

    def forward(self, image: Tensor) -> Tensor:
        x = ((image.to(next(self.parameters()).dtype) - INPUT_ZERO) * INPUT_SCALE).permute(0, 3, 1, 2)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(layer(x)).relu()
        return x.permute(0, 2, 3, 1)


class Stage(nn.Module):
    """One step of the cascade: both streams and the current parameters in, Δp and a confidence logit out."""

    def __init__(self, architecture: Architecture, *, normalise: bool = True) -> None:
        super().__init__()
        shapes = {name: shape for name, (shape, _) in architecture.inputs().items()}
        self.stack = Stream(shapes["stack"][2], architecture.pncc_stream, normalise=normalise)
        self.patches = Stream(shapes["patches"][2], architecture.paf_stream, normalise=normalise)
        features = _flat_size(shapes["stack"], architecture.pncc_stream)
        features += _flat_size(shapes["patches"], architecture.paf_stream)
        widths = [features, *architecture.hidden]
        widths[1] += PARAMETER_COUNT  # The state joins after the first, and by far the widest, layer.
        self.layers = nn.ModuleList(
            nn.Linear(width, hidden, bias=not normalise)
            for width, hidden in zip(widths, architecture.hidden, strict=False)
        )
        self.norms = nn.ModuleList(
            nn.BatchNorm1d(width) if normalise else nn.Identity() for width in architecture.hidden
        )
        self.head = nn.Linear(widths[-1], CHANGE_SIZE)
        # Δp takes back this share of the current shape, so that errors fade instead of adding up over frames.
        self.forget = nn.Parameter((torch.arange(PARAMETER_COUNT) >= POSE.stop).float())
        self.gains: Tensor
        self.register_buffer("gains", torch.tensor(architecture.output_gains.of_each_output()), persistent=False)

    def forward(self, stack: Tensor, patches: Tensor, state: Tensor) -> Tensor:
        x = torch.cat([self.stack(stack).flatten(1), self.patches(patches).flatten(1)], 1)
        for number, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            x = norm(layer(x)).relu()
            if number == 0:
                x = torch.cat([x, state.to(x.dtype)], 1)
        with torch.autocast(x.device.type, enabled=False):
            change: Tensor = self.head(x.to(self.head.weight.dtype)).float()
        return change * self.gains - nn.functional.pad(self.forget * state, (0, 1))


class Detector(nn.Module):
    """(N, H, W, 1) bytes to (N, H / 8, W / 8, DETECTOR_OUTPUTS)."""

    def __init__(self, architecture: Architecture, *, normalise: bool = True) -> None:
        super().__init__()
        self.image = Stream(1, architecture.detector, normalise=normalise)
        self.head = nn.Linear(architecture.detector[-1].width, DETECTOR_OUTPUTS)

    def forward(self, image: Tensor) -> Tensor:
        cells: Tensor = self.head(self.image(image))
        return cells.float()


class Regressor(nn.Module):
    def __init__(self, helper: Helper, *, normalise: bool = True) -> None:
        super().__init__()
        self.image = Stream(helper.input_shape[2], helper.layers, normalise=normalise)
        self.layers = nn.ModuleList(
            [nn.Linear(_flat_size(helper.input_shape, helper.layers), helper.hidden, bias=not normalise)]
        )
        self.norms = nn.ModuleList([nn.BatchNorm1d(helper.hidden) if normalise else nn.Identity()])
        self.head = nn.Linear(helper.hidden, helper.outputs)

    def forward(self, image: Tensor) -> Tensor:
        values: Tensor = self.head(self.norms[0](self.layers[0](self.image(image).flatten(1))).relu())
        return values.float()


class CloseLooker(nn.Module):
    """Each crop has a stream and a dense layer of its own. The head reads those, and one more layer that joins them."""

    def __init__(self, look: CloseLook, *, normalise: bool = True) -> None:
        super().__init__()
        self._crops, widths = look.crops, []
        for name, crop in look.crops.items():
            self.add_module(name, Stream(4, crop.layers, normalise=normalise))
            widths.append((_flat_size((crop.size // 2,) * 2, crop.layers), crop.hidden))
        joined = sum(len(crop.centres) * crop.hidden for crop in look.crops.values())
        widths.append((joined, look.hidden))
        self.layers = nn.ModuleList(nn.Linear(*pair, bias=not normalise) for pair in widths)
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) if normalise else nn.Identity() for _, width in widths)
        self.head = nn.Linear(joined + look.hidden, READING_SIZE)

    def features(self, **images: Tensor) -> Tensor:
        parts = []
        for (name, crop), layer, norm in zip(self._crops.items(), self.layers, self.norms, strict=False):
            squares = images[name].reshape(-1, crop.size // 2, crop.size // 2, 4)
            parts.append(
                norm(layer(self.get_submodule(name)(squares).flatten(1))).relu().reshape(len(images[name]), -1)
            )
        x = torch.cat(parts, 1)
        return torch.cat([x, self.norms[-1](self.layers[-1](x)).relu()], 1)

    def forward(self, **images: Tensor) -> Tensor:
        x = self.features(**images)
        with torch.autocast(x.device.type, enabled=False):
            readings: Tensor = self.head(x.to(self.head.weight.dtype))
        return readings.float()


def _flat_size(shape: tuple[int, ...], layers: tuple[Convolution, ...]) -> int:
    height, width = shape[:2]
    for layer in layers:
        height, width = -(-height // layer.stride), -(-width // layer.stride)
    return height * width * layers[-1].width
