"""The networks of `modules.py` as ONNX: int8 for the CPU, float16 for TensorRT, and float32 to check both against."""

from typing import Any, Literal

import numpy as np
from onnx import helper, numpy_helper

from ddfa_rt.morphable.layout import CHANGE_SIZE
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
from ddfa_rt.networks.weights import Weights, fold_normalisation

Precision = Literal["int8", "float16", "float32"]
WEIGHT_LIMIT = 63  # Not 127: processors without VNNI add pairs of products in 16 bits, which would overflow.


def network_graph(architecture: Architecture, network: str, weights: Weights, precision: Precision) -> bytes:
    if network in architecture.helpers:
        return _helper_graph(architecture.helpers[network], weights, precision)
    if network == "close_look" and architecture.close_look:
        return _close_look_graph(architecture.close_look, weights, precision)
    return (_detector_graph if network == "detector" else _stage_graph)(architecture, weights, precision)


def _stage_graph(architecture: Architecture, weights: Weights, precision: Precision) -> bytes:
    graph = _Graph(weights, precision)
    streams = {"stack": architecture.pncc_stream, "patches": architecture.paf_stream}
    # The streams are joined as bytes, so they must end on one scale.
    last_range = max(float(weights[f"{name}.ranges"][-1]) for name in streams)
    features = [graph.node("Flatten", graph.stream(name, layers, last_range)) for name, layers in streams.items()]
    x = graph.node("Relu", graph.dense(graph.node("Concat", *features, axis=1), "layers.0", last_range))
    x = graph.node("Concat", x, graph.cast("state", graph.dtype), axis=1)
    for number in range(1, len(architecture.hidden)):
        x = graph.node("Relu", graph.dense(x, f"layers.{number}"))
    gains = np.array(architecture.output_gains.of_each_output(), np.float32)
    change = graph.node("Mul", graph.cast(graph.dense(x, "head"), "float32"), gains)
    forgotten = graph.node("Pad", graph.node("Mul", "state", weights["forget"]), np.array([0, 0, 0, 1], np.int64))
    inputs = {name: (("faces", *shape), dtype) for name, (shape, dtype) in architecture.inputs().items()}
    return graph.finish(inputs, graph.node("Sub", change, forgotten), "changes", ("faces", CHANGE_SIZE))


def _detector_graph(architecture: Architecture, weights: Weights, precision: Precision) -> bytes:
    """It takes each 2 x 2 block of pixels as four channels, on which its first layer does the same sums faster."""
    first, *rest = architecture.detector
    if (first.kernel, first.stride) != (5, 2):
        raise ValueError("The detector's first layer must be 5 x 5 with a stride of 2.")
    by_pixel = np.pad(weights["image.layers.0.weight"][:, 0], ((0, 0), (0, 1), (0, 1)))
    by_block = by_pixel.reshape(-1, 3, 2, 3, 2).transpose(0, 2, 4, 1, 3).reshape(-1, 4, 3, 3)
    graph = _Graph(weights | {"image.layers.0.weight": by_block}, precision)
    last_range = float(weights["image.ranges"][-1])
    features = graph.stream("image", (Convolution(first.width), *rest), last_range)
    cells = graph.cast(graph.dense(features, "head", last_range), "float32")
    inputs = {"image": (("images", "height", "width", 4), "uint8")}
    return graph.finish(inputs, cells, "cells", ("images", "rows", "columns", DETECTOR_OUTPUTS))


def _helper_graph(spec: Helper, weights: Weights, precision: Precision) -> bytes:
    graph = _Graph(weights, precision)
    last_range = float(weights["image.ranges"][-1])
    hidden = graph.dense(graph.node("Flatten", graph.stream("image", spec.layers, last_range)), "layers.0", last_range)
    values = graph.cast(graph.dense(graph.node("Relu", hidden), "head"), "float32")
    return graph.finish({"image": (("faces", *spec.input_shape), "uint8")}, values, "values", ("faces", spec.outputs))


def _close_look_graph(look: CloseLook, weights: Weights, precision: Precision) -> bytes:
    graph, parts = _Graph(weights, precision), []
    for number, (name, crop) in enumerate(look.crops.items()):
        last_range, half, several = float(weights[f"{name}.ranges"][-1]), crop.size // 2, len(crop.centres) > 1
        features = graph.node("Flatten", graph.stream(name, crop.layers, last_range, half if several else None))
        x = graph.node("Relu", graph.dense(features, f"layers.{number}", last_range))
        parts.append(
            graph.node("Reshape", x, np.array([-1, len(crop.centres) * crop.hidden], np.int64)) if several else x
        )
    x = graph.node("Concat", *parts, axis=1)
    x = graph.node("Concat", x, graph.node("Relu", graph.dense(x, f"layers.{len(parts)}")), axis=1)
    inputs = {name: (("faces", *crop.input_shape), "uint8") for name, crop in look.crops.items()}
    return graph.finish(inputs, graph.cast(graph.dense(x, "head"), "float32"), "values", ("faces", READING_SIZE))


class _Graph:
    def __init__(self, weights: Weights, precision: Precision) -> None:
        self.weights = fold_normalisation(weights)
        self.quantised = precision == "int8"
        self.dtype = "float32" if self.quantised else precision
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are the names of values, or arrays."""
        output = f"{operator}_{len(self._nodes)}"
        names = [value if isinstance(value, str) else f"{output}_{place}" for place, value in enumerate(inputs)]
        self._constants += [
            numpy_helper.from_array(np.asarray(v), n)
            for v, n in zip(inputs, names, strict=True)
            if not isinstance(v, str)
        ]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, x: str, dtype: str) -> str:
        return self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def stream(self, name: str, layers: tuple[Convolution, ...], last_range: float, side: int | None = None) -> str:
        """Convolve the input of that name, or each of its squares of this side. Channels come last."""
        x, scale, zero = name, np.float32(INPUT_SCALE), np.uint8(INPUT_ZERO)
        if not self.quantised:
            x = self.node(
                "Mul", self.node("Sub", self.cast(x, self.dtype), zero.astype(self.dtype)), scale.astype(self.dtype)
            )
        if side:  # After the cast, since TensorRT cannot reshape bytes.
            x = self.node("Reshape", x, np.array([-1, side, side, 4], np.int64))
        x = self.node("Transpose", x, perm=[0, 3, 1, 2])
        ranges = [*self.weights[f"{name}.ranges"][:-1], last_range]
        for number, layer in enumerate(layers):
            weight, bias = (self.weights[f"{name}.layers.{number}.{part}"] for part in ("weight", "bias"))
            shape = {"strides": [layer.stride] * 2, "pads": [layer.kernel // 2] * 4, "kernel_shape": [layer.kernel] * 2}
            if self.quantised:
                (whole, steps), next_scale = _quantise(weight), np.float32(ranges[number] / 255)
                whole_bias = np.round(bias / (scale * steps)).astype(np.int32)
                # A result whose zero is the byte 0 cannot be negative, which is the ReLU.
                x = self.node(
                    "QLinearConv",
                    x,
                    scale,
                    zero,
                    whole,
                    steps,
                    np.int8(0),
                    next_scale,
                    np.uint8(0),
                    whole_bias,
                    **shape,
                )
                scale, zero = next_scale, np.uint8(0)
            else:
                x = self.node("Relu", self.node("Conv", x, weight.astype(self.dtype), bias.astype(self.dtype), **shape))
        return self.node("Transpose", x, perm=[0, 2, 3, 1])

    def dense(self, x: str, name: str, stream_range: float | None = None) -> str:
        """A fully connected layer. Give the range if `x` comes straight from a stream."""
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        if self.quantised and stream_range is not None:
            whole, steps = _quantise(weight)
            product = self.node(
                "Mul",
                self.cast(self.node("MatMulInteger", x, whole.T), "float32"),
                steps * np.float32(stream_range / 255),
            )
        else:
            product = self.node("MatMul", x, weight.T.astype(self.dtype))
        return self.node("Add", product, bias.astype(self.dtype))

    def finish(self, inputs: dict[str, Any], result: str, name: str, shape: tuple[Any, ...]) -> bytes:
        def declare(value: str, dimensions: tuple[Any, ...], dtype: str) -> Any:
            return helper.make_tensor_value_info(value, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dimensions)

        nodes = [*self._nodes, helper.make_node("Identity", [result], [name])]
        graph = helper.make_graph(
            nodes,
            name,
            [declare(key, *kind) for key, kind in inputs.items()],
            [declare(name, shape, "float32")],
            self._constants,
        )
        return bytes(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
        )


def _quantise(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and the step of each output channel."""
    steps = np.maximum(np.abs(weight).reshape(len(weight), -1).max(1), 1e-4).astype(np.float32) / np.float32(
        WEIGHT_LIMIT
    )
    return np.round(weight.T / steps).T.astype(np.int8), steps
