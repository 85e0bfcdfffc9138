"""Writes the ONNX graph that a TFLite file's operators are translated to."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, helper, numpy_helper

from amble._device import Array
from amble._tflite.model import Model, Operator, Tensor
from amble._tflite.sparse import densified

OPSET = 18
MOST_CONSTANT_BYTES = 1 << 30


class UntranslatableError(Exception):
    """An operator has no translation, and so only LiteRT can run it."""


class Writer:
    """Every value is real: a quantized tensor becomes float32, and nothing is rounded."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.graph = GraphProto(name="tflite")
        self._values: dict[Tensor, str] = {}
        self._names = {t.name for op in model.operators for t in op.outputs}
        self._names.update(tensor.name for tensor in [*model.inputs, *model.outputs])
        self._constant_bytes = 0

    def fresh(self, base: str) -> str:
        """`base` if no value has that name, and otherwise `base` with a number."""
        name, number = base, len(self._names)
        while name in self._names:
            name, number = f"{base}_{number}", number + 1
        self._names.add(name)
        return name

    def array(self, tensor: Tensor | None) -> Array:
        """The real values of a tensor that must be a constant."""
        if tensor is not None:
            tensor = self.model.constant_sources.get(tensor, tensor)
        if tensor is None or tensor.data is None:
            raise UntranslatableError
        self._constant_bytes += math.prod(tensor.shape) * tensor.real_dtype.itemsize
        if self._constant_bytes > MOST_CONSTANT_BYTES:
            raise UntranslatableError
        values = tensor.data.astype(tensor.real_dtype)
        if tensor.sparsity is not None:
            values = densified(tensor.sparsity, values, tensor.shape)
        if tensor.is_quantized:
            shape = [-1 if axis == tensor.quantized_axis else 1 for axis in range(values.ndim)]
            values -= tensor.zero_points.reshape(shape)
            values *= tensor.scales.reshape(shape)
        return values

    def value(self, tensor: Tensor | None) -> str:
        if tensor is None:
            raise UntranslatableError
        if tensor not in self._values and self.model.is_constant(tensor):
            self._values[tensor] = self.constant(self.array(tensor))
        return self._values.get(tensor, tensor.name)

    def constant(self, values: Any, dtype: Any = None) -> str:
        name = self.fresh("constant")
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def floats(self, values: Any) -> str:
        return self.constant(values, np.float32)

    def integers(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def nodes(self, op: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs, and returns their names."""
        outputs = [self.fresh(op) for _ in range(count)]
        self.graph.node.append(helper.make_node(op, inputs, outputs, **attributes))
        return outputs

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes(op, 1, *inputs, **attributes)[0]

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.node("Reshape", value, self.integers(shape))

    def columns(self, value: str, first: int, end: int) -> str:
        """A slice of the last axis."""
        return self.node("Slice", value, *(self.integers([n]) for n in (first, end, -1)))

    def cast(self, value: str, dtype: Any) -> str:
        return self.node("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self, value: str, low: float, high: float) -> str:
        return self.node("Clip", value, self.floats(low), self.floats(high))

    def define(self, tensor: Tensor, value: str) -> None:
        self._values[tensor] = value

    def named(self, value: str, name: str) -> str:
        """Gives a value a name that is kept free: a tensor's own, or one from `fresh`."""
        if value != name:
            self.graph.node.append(helper.make_node("Identity", [value], [name]))
        return name

    def keep_name(self, tensor: Tensor) -> str:
        """Makes the tensor known by its name in the file, to whatever reads it from now on."""
        self.define(tensor, self.named(self.value(tensor), tensor.name))
        return tensor.name

    def finished(self, inputs: list[Tensor], outputs: list[str]) -> ModelProto:
        for tensor in inputs:
            element = helper.np_dtype_to_tensor_dtype(tensor.real_dtype)
            self.graph.input.append(
                helper.make_tensor_value_info(tensor.name, element, tensor.shape)
            )
        self.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=8)


def option(operator: Operator, name: str, default: Any = 0) -> Any:
    """A converter leaves out a table of options that are all at their defaults."""
    return getattr(operator.options, name, default)


def shape_of(tensor: Tensor | None) -> tuple[int, ...]:
    if tensor is None:
        raise UntranslatableError
    return tensor.shape
