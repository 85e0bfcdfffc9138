"""A quantized ONNX core as plain layers, with a scale for each value."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import onnx
from onnx import helper, numpy_helper

from amble.toolchains.interface import Array, Refusal
from amble.toolchains.litert.writer import Axes, Scale, Value


@dataclass(frozen=True)
class Constant:
    values: Array  # Real values, also where the model holds codes.
    steps: Array | None = None  # The scales of symmetric int8 codes, shaped to broadcast.


@dataclass(frozen=True)
class Layer:
    """A node whose inputs have been converted."""

    name: str
    op: str
    inputs: list[Value | Constant | None]
    attributes: dict[str, Any]
    shapes: list[Axes]  # Of the outputs.
    rounding: Scale | None  # That of the first output.

    def refuse(self, cause: str) -> NoReturn:
        raise Refusal(
            f"layer {self.name!r} ({self.op}) has no full-integer TFLite form: {cause}; end the "
            "core in front of it with --cut"
        )

    def value(self, index: int = 0) -> Value:
        found = self.inputs[index]
        if not isinstance(found, Value):
            self.refuse(f"its input {index} is a constant")
        return found

    def constant(self, index: int) -> Constant:
        found = self.inputs[index]
        if not isinstance(found, Constant):
            self.refuse(f"its input {index} is not a constant")
        return found

    def numbers(self, index: int, default: Any = None) -> Array:
        """The values of a constant input, which may be optional."""
        if index >= len(self.inputs) or self.inputs[index] is None:
            return np.array(default)
        return self.constant(index).values

    def axes(self, axes: Any) -> list[int]:
        """Makes axes of the first input count from the front."""
        return [int(axis) % len(self.value().shape) for axis in np.ravel(axes)]

    @property
    def scale(self) -> Scale:
        if self.rounding is None:
            self.refuse("its result is not quantized")
        return self.rounding

    def result(self, order: Axes, scale: Scale | None = None) -> Value:
        """Describes the first output, for Writer.emit."""
        return Value(-1, self.shapes[0], order, scale or self.scale)


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {key: each.decode() if isinstance(each, bytes) else each for key, each in values.items()}


class Core:
    """`values` holds the constants at first. The caller adds each node's results to it."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self.values: dict[str, Value | Constant] = {
            tensor.name: Constant(numpy_helper.to_array(tensor)) for tensor in graph.initializer
        }
        self.inputs = [each.name for each in graph.input if each.name not in self.values]
        self.outputs = [each.name for each in graph.output]
        self.shapes = {
            each.name: tuple(axis.dim_value for axis in each.type.tensor_type.shape.dim)
            for each in (*graph.input, *graph.value_info, *graph.output)
        }
        self.scales: dict[str, Scale] = {}
        self.nodes: list[onnx.NodeProto] = []
        for node in graph.node:
            if node.op_type == "DequantizeLinear" and node.input[0] in self.values:
                self.values[node.output[0]] = self._dequantized(node)
                continue
            if node.op_type == "QuantizeLinear":
                self.scales[node.input[0]] = self.scales[node.output[0]] = self._scale(node)
            self.nodes.append(node)

    def layer(self, node: onnx.NodeProto) -> Layer:
        return Layer(
            node.name or node.output[0],
            f"{node.domain}.{node.op_type}" if node.domain else node.op_type,
            [self.values[name] if name else None for name in node.input],
            _attributes(node),
            [self.shapes.get(name, ()) for name in node.output],
            self.scales.get(node.output[0]),
        )

    def _dequantized(self, node: onnx.NodeProto) -> Constant:
        layer = self.layer(node)
        codes = layer.numbers(0)
        shape = [1] * codes.ndim
        if layer.numbers(1).size > 1:
            shape[layer.attributes.get("axis", 1)] = -1
        steps = layer.numbers(1).astype(np.float64).reshape(shape)
        zeros = layer.numbers(2, 0).astype(np.int64).reshape(shape if len(node.input) > 2 else ())
        offsets = codes - zeros
        return Constant(offsets * steps, steps if np.abs(offsets).max() <= 127 else None)

    def _scale(self, node: onnx.NodeProto) -> Scale:
        step, zero = (self.values.get(name) for name in [*node.input, ""][1:3])
        zero = zero or Constant(np.zeros((), np.uint8))
        if isinstance(step, Constant) and isinstance(zero, Constant) and step.values.size == 1:
            offset = {"int8": 0, "uint8": 128}.get(zero.values.dtype.name)
            if offset is not None:
                return Scale(step.values.item(), zero.values.item() - offset)
        raise Refusal(
            f"{node.input[0]!r} does not have 8-bit codes with one scale; compile the float model, "
            "for the target litert"
        )
