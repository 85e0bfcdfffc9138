"""Writes a full-integer TFLite file with LiteRT's own schema, one operator at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from amble.toolchains.interface import Array

Axes: TypeAlias = tuple[int, ...]

NHWC = (0, 2, 3, 1)

# For each operator, the first version that takes int8, and the name of its table of options.
_OPERATORS = {
    "ADD": (2, "AddOptions"),
    "AVERAGE_POOL_2D": (2, "Pool2DOptions"),
    "BATCH_MATMUL": (2, "BatchMatMulOptions"),
    "CONCATENATION": (2, "ConcatenationOptions"),
    "CONV_2D": (3, "Conv2DOptions"),
    "DEPTHWISE_CONV_2D": (3, "DepthwiseConv2DOptions"),
    "ELU": (1, ""),
    "GATHER": (2, "GatherOptions"),
    "GELU": (2, "GeluOptions"),
    "HARD_SWISH": (1, ""),
    "LEAKY_RELU": (2, "LeakyReluOptions"),
    "LOGISTIC": (2, ""),
    "MAXIMUM": (2, ""),
    "MAX_POOL_2D": (2, "Pool2DOptions"),
    "MEAN": (2, "ReducerOptions"),
    "MINIMUM": (2, ""),
    "MIRROR_PAD": (2, "MirrorPadOptions"),
    "MUL": (2, "MulOptions"),
    "PAD": (2, ""),
    "PADV2": (2, ""),
    "PRELU": (1, ""),
    "QUANTIZE": (1, ""),
    "REDUCE_MAX": (2, "ReducerOptions"),
    "RESHAPE": (1, ""),
    "RESIZE_BILINEAR": (3, "ResizeBilinearOptions"),
    "RESIZE_NEAREST_NEIGHBOR": (3, "ResizeNearestNeighborOptions"),
    "SLICE": (2, ""),
    "SOFTMAX": (2, "SoftmaxOptions"),
    "STRIDED_SLICE": (2, "StridedSliceOptions"),
    "SUB": (2, "SubOptions"),
    "TANH": (2, ""),
    "TRANSPOSE": (2, ""),
    "TRANSPOSE_CONV": (3, "TransposeConvOptions"),
}


class Scale(NamedTuple):
    """An int8 code q stands for (q - zero) * step."""

    step: float
    zero: int

    def codes(self, values: Array | float) -> Array:
        codes: Array = np.clip(np.rint(np.divide(values, self.step)) + self.zero, -128, 127)
        return codes.astype(np.int8)


@dataclass(frozen=True)
class Value:
    """A value of the ONNX graph, and the tensor of the file that holds it."""

    tensor: int
    shape: Axes  # As ONNX has it.
    order: Axes  # The axes of `shape` from the outermost in memory, such as NHWC.
    scale: Scale

    def stored(self, by_axis: Sequence[Any]) -> list[Any]:
        """Rearranges a list with an entry for each of ONNX's axes."""
        return [by_axis[axis] for axis in self.order]


def row_major(rank: int) -> Axes:
    return tuple(range(rank))


def usual_order(rank: int) -> Axes:
    """The order of a program's inputs and outputs."""
    return NHWC if rank == 4 else row_major(rank)


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The schema asks for 16 bytes of alignment, which its generated Python code leaves out."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(16, len(self.data))
        return super().Pack(builder)


class Writer:
    def __init__(self) -> None:
        self.layer = ""  # New tensors are named after it, so that vendors' reports can be read.
        self._tensors: list[Any] = []
        self._buffers: list[Any] = [schema.BufferT()]
        self._operators: list[Any] = []
        self._operator_names: list[str] = []
        self._transposed: dict[tuple[int, Axes], int] = {}

    def _tensor(self, shape: Sequence[int], dtype: Any, steps: Any, zero: int, axis: int) -> int:
        tensor = schema.TensorT()
        tensor.name = f"{self.layer}#{len(self._tensors)}"
        tensor.shape = np.array(shape, np.int32)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if steps is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.array(steps, np.float32).reshape(-1)
            tensor.quantization.zeroPoint = np.full(np.size(steps), zero, np.int64)
            tensor.quantization.quantizedDimension = axis
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def value(self, shape: Sequence[int], order: Axes, scale: Scale) -> Value:
        """A tensor that has no writer yet."""
        tensor = self._tensor([shape[axis] for axis in order], np.int8, *scale, 0)
        return Value(tensor, tuple(shape), order, scale)

    def constant(self, codes: Array, steps: Any = None, zero: int = 0, axis: int = 0) -> int:
        """`steps` is one scale, or one for each index of `axis`."""
        tensor = self._tensor(codes.shape, codes.dtype, steps, zero, axis)
        buffer = _AlignedBuffer()
        buffer.data = np.frombuffer(codes.tobytes(), np.uint8)
        self._tensors[tensor].buffer = len(self._buffers)
        self._buffers.append(buffer)
        return tensor

    def integers(self, numbers: Any) -> int:
        return self.constant(np.array(numbers, np.int32))

    def emit(self, name: str, inputs: Sequence[Value | int], like: Value, **options: Any) -> Value:
        """Adds an operator. Its result has the shape, order and scale of `like`."""
        result = self.value(like.shape, like.order, like.scale)
        if name not in self._operator_names:
            self._operator_names.append(name)
        operator = schema.OperatorT()
        operator.opcodeIndex = self._operator_names.index(name)
        operator.inputs = [each.tensor if isinstance(each, Value) else each for each in inputs]
        operator.outputs = [result.tensor]
        if table := _OPERATORS[name][1]:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")(**options)
        self._operators.append(operator)
        return result

    def copy(self, value: Value, shape: Sequence[int], order: Axes) -> Value:
        """The same bytes in a new tensor."""
        like = replace(value, shape=tuple(shape), order=order)
        return self.emit("RESHAPE", [value, self.integers(like.stored(shape))], like)

    def in_order(self, value: Value, order: Axes) -> Value:
        if value.order == order:
            return value
        like = replace(value, order=order)
        moves = tuple(value.order.index(axis) for axis in order)
        if (value.tensor, moves) not in self._transposed:
            long_axes = [place for place in moves if value.stored(value.shape)[place] > 1]
            if long_axes == sorted(long_axes):
                moved = self.copy(value, value.shape, order)
            else:
                moved = self.emit("TRANSPOSE", [value, self.integers(moves)], like)
            self._transposed[value.tensor, moves] = moved.tensor
        return replace(like, tensor=self._transposed[value.tensor, moves])

    def in_scale(self, value: Value, scale: Scale) -> Value:
        if value.scale == scale:
            return value
        return self.emit("QUANTIZE", [value], replace(value, scale=scale))

    def finish(self, inputs: dict[str, Value], outputs: dict[str, Value]) -> bytes:
        """Returns the file. The inputs and outputs must be different tensors."""
        for name, value in (inputs | outputs).items():
            self._tensors[value.tensor].name = name
        graph = schema.SubGraphT(tensors=self._tensors, operators=self._operators, name="main")
        graph.inputs = [value.tensor for value in inputs.values()]
        graph.outputs = [value.tensor for value in outputs.values()]
        model = schema.ModelT(version=3, subgraphs=[graph], buffers=self._buffers)
        model.description = "Written by Amble"
        model.operatorCodes = [_operator_code(name) for name in self._operator_names]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def _operator_code(name: str) -> Any:
    code = getattr(schema.BuiltinOperator, name)
    old_code = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return schema.OperatorCodeT(
        builtinCode=code, deprecatedBuiltinCode=old_code, version=_OPERATORS[name][0]
    )
