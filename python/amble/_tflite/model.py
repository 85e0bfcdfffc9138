"""The main graph of a TFLite file as plain values, read with LiteRT's schema and checked."""

import math
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from amble._device import Array
from amble._errors import Error

MOST_OPERATORS = 200_000
MOST_TENSORS = 1_000_000
MOST_OPERANDS = 4_000_000
MOST_ELEMENTS = 1 << 29
MOST_AXES = 32
LONGEST_NAME = 16_384

DTYPES: dict[int, np.dtype[Any]] = {
    getattr(schema.TensorType, name.upper()): np.dtype(name)
    for name in ["float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool"]
}
BUILTIN_NAMES: dict[int, str] = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}


@dataclass(eq=False)
class Tensor:
    index: int
    name: str  # No other tensor has it.
    dtype: np.dtype[Any] | None  # None for a type that Amble lacks, such as strings.
    shape: tuple[int, ...]
    open_axes: list[int]  # Those whose size is known only when the model runs.
    scales: Array  # Empty unless the elements are codes for real numbers.
    zero_points: Array
    quantized_axis: int
    is_constant: bool
    data: Array | None  # A constant's elements, unless they are of a type that Amble lacks.
    sparsity: Any = None  # The schema's view of where those lie, if the zeros are left out.

    @property
    def is_quantized(self) -> bool:
        return self.scales.size > 0

    @property
    def real_dtype(self) -> np.dtype[Any]:
        """The type of the tensor's values, once they are dequantized."""
        assert self.dtype is not None
        return np.dtype("float32") if self.is_quantized or self.dtype.kind == "f" else self.dtype


@dataclass(eq=False)
class Operator:
    index: int
    kind: str  # A builtin operator's name in the schema, or a custom operator's own.
    inputs: list[Tensor | None]  # None for an optional input that is left out.
    outputs: list[Tensor]
    options: Any  # The schema's object of builtin options, or None.
    custom_options: Array

    @property
    def reads(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]


@dataclass
class Model:
    root: Any  # The schema's view of the file.
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]
    metadata: dict[str, Array]
    # For the output of an operator that only dequantizes or unpacks a constant: that constant.
    constant_sources: dict[Tensor, Tensor] = field(default_factory=dict)

    def is_constant(self, tensor: Tensor) -> bool:
        return tensor.is_constant or tensor in self.constant_sources


def damaged(cause: str) -> Error:
    return Error(f"{cause}, so it is damaged; copy or convert it again", "bad_model")


def require_at_most(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise Error(f"it is past the limit of {limit} {what}; use a smaller model", "limit")
    return count


def _vector(found: Any) -> Array:
    """The schema's accessors give the number 0 for a vector that is absent."""
    return found if isinstance(found, np.ndarray) else np.zeros(0, np.uint8)


def _text(found: bytes | None) -> str:
    require_at_most(len(found or b""), LONGEST_NAME, "bytes for a name")
    return (found or b"").decode(errors="replace")


def vector_field(table: Any, start: Any, add: Any) -> int | None:
    """Where a table keeps the offset of the vector that the schema's function `add` writes."""
    builder = flatbuffers.Builder()
    marker = builder.CreateString("")
    start(builder)
    add(builder, marker)
    slot = next(slot for slot, used in enumerate(builder.current_vtable) if used)
    offset = table._tab.Offset(4 + 2 * slot)
    return table._tab.Pos + offset if offset else None


class _Reader:
    def __init__(self, contents: bytes) -> None:
        self.contents = contents
        self.root = schema.Model.GetRootAs(contents, 0)
        self.tensors: list[Tensor] = []
        self.names: set[str] = set()
        self.operand_count = 0

    def buffer(self, index: int) -> Array:
        if index == 0:  # By convention, the buffer of tensors that have no data.
            return _vector(0)
        if index >= self.root.BuffersLength():
            raise damaged(f"it has no buffer {index}")
        buffer = self.root.Buffers(index)
        if buffer.Offset() > 1:  # The data follows the flatbuffer.
            return np.frombuffer(self.contents, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer.DataAsNumpy())

    def unique_name(self, index: int, stated: str) -> str:
        name = stated if stated and stated not in self.names else f"tensor_{index}"
        while name in self.names:
            name += "_"
        self.names.add(name)
        return name

    def tensor(self, index: int, table: Any) -> Tensor:
        name = self.unique_name(index, _text(table.Name()))
        require_at_most(max(table.ShapeLength(), table.ShapeSignatureLength()), MOST_AXES, "axes")
        shape = tuple(_vector(table.ShapeAsNumpy()).tolist())
        if min(shape, default=0) < 0:
            raise damaged(f"tensor '{name}' has a negative size")
        require_at_most(math.prod(shape), MOST_ELEMENTS, "elements in a tensor")
        open_axes = np.flatnonzero(_vector(table.ShapeSignatureAsNumpy()) < 0).tolist()
        dtype = DTYPES.get(table.Type())
        raw = self.buffer(table.Buffer())
        data = None
        if raw.size > 0 and dtype is not None and table.Sparsity() is not None:
            data = raw.view(dtype)
        elif raw.size > 0 and dtype is not None:
            size = math.prod(shape) * dtype.itemsize
            if raw.size < size:
                raise damaged(f"tensor '{name}' has {raw.size} bytes of its {size}")
            data = raw[:size].view(dtype).reshape(shape)
        tensor = Tensor(
            index, name, dtype, shape, open_axes, _vector(0), _vector(0), 0, raw.size > 0, data
        )
        tensor.sparsity = table.Sparsity()
        # Of the wide integers only a bias is quantized, and that is a constant.
        has_codes = (
            dtype is not None and dtype.kind in "iu" and (dtype.itemsize < 4 or raw.size > 0)
        )
        if has_codes and table.Quantization() is not None:
            self.add_quantization(tensor, table.Quantization())
        return tensor

    def add_quantization(self, tensor: Tensor, table: Any) -> None:
        scales, zero_points = _vector(table.ScaleAsNumpy()), _vector(table.ZeroPointAsNumpy())
        if scales.size == 0 or (scales.size == 1 and scales[0] == 0):
            return
        # Old converters give a bias the axis of its convolution's weights.
        axis = table.QuantizedDimension() if len(tensor.shape) > 1 and scales.size > 1 else 0
        fits = scales.size == 1 or (axis >= 0 and tensor.shape[axis : axis + 1] == scales.shape)
        if not fits or zero_points.size not in (0, 1, scales.size):
            raise damaged(f"the scales of tensor '{tensor.name}' do not fit its shape")
        self.count_operands(scales.size // 1000)
        if not np.all(np.isfinite(scales) & (scales >= 0)):
            raise damaged(f"tensor '{tensor.name}' has a scale that is negative or not finite")
        tensor.scales, tensor.quantized_axis = scales, axis
        tensor.zero_points = np.broadcast_to(zero_points if zero_points.size else 0, scales.shape)

    def count_operands(self, count: int) -> None:
        """Tables may share one long vector, so the size of the file does not bound their work."""
        self.operand_count += count
        require_at_most(self.operand_count, MOST_OPERANDS, "operands")

    def operands(self, found: Any) -> list[Tensor | None]:
        indices = _vector(found)
        self.count_operands(indices.size)
        if not all(-1 <= index < len(self.tensors) for index in indices.tolist()):
            raise damaged("it refers to a tensor that it lacks")
        return [None if index < 0 else self.tensors[index] for index in indices.tolist()]

    def required_operands(self, found: Any) -> list[Tensor]:
        return [tensor for tensor in self.operands(found) if tensor is not None]

    def kind(self, table: Any) -> str:
        code = max(table.BuiltinCode(), table.DeprecatedBuiltinCode())
        if code == schema.BuiltinOperator.CUSTOM:
            # The prefix keeps a custom operator from being taken for a builtin one.
            return "custom:" + _text(table.CustomCode())
        return BUILTIN_NAMES.get(code, f"builtin {code}")

    def operator(self, index: int, table: Any, kinds: list[str]) -> Operator:
        if table.OpcodeIndex() >= len(kinds):
            raise damaged(f"operator {index} is of a kind that the file does not list")
        return Operator(
            index,
            kinds[table.OpcodeIndex()],
            self.operands(table.InputsAsNumpy()),
            self.required_operands(table.OutputsAsNumpy()),
            schema.BuiltinOptionsCreator(table.BuiltinOptionsType(), table.BuiltinOptions()),
            _vector(table.CustomOptionsAsNumpy()),
        )

    def require_tables(self, graph: Any, add: Any, what: str) -> None:
        """Zeros read as empty tables, so a list that runs on into other data may not fail for a
        long time. A true list points past its own end, and at no table twice."""
        field = vector_field(graph, schema.SubGraphStart, add)
        if field is None:
            return
        first = field + int(np.frombuffer(self.contents, "<u4", 1, field)[0]) + 4
        count = int(np.frombuffer(self.contents, "<u4", 1, first - 4)[0])
        places = np.frombuffer(self.contents, "<u4", count, first) + 4 * np.arange(count)
        if np.any(places < 4 * count) or np.unique(places).size < count:
            raise damaged(f"its list of {what} is not whole")

    def model(self) -> Model:
        root = self.root
        if root.SubgraphsLength() == 0:
            raise damaged("it has no graph")
        graph = root.Subgraphs(0)
        operator_count = require_at_most(graph.OperatorsLength(), MOST_OPERATORS, "operators")
        kind_count = require_at_most(root.OperatorCodesLength(), MOST_OPERATORS, "operators")
        entry_count = require_at_most(root.MetadataLength(), 10_000, "entries of metadata")
        tensor_count = require_at_most(graph.TensorsLength(), MOST_TENSORS, "tensors")
        self.require_tables(graph, schema.SubGraphAddTensors, "tensors")
        self.require_tables(graph, schema.SubGraphAddOperators, "operators")
        for index in range(tensor_count):
            self.tensors.append(self.tensor(index, graph.Tensors(index)))
        kinds = [self.kind(root.OperatorCodes(index)) for index in range(kind_count)]
        entries = [root.Metadata(index) for index in range(entry_count)]
        return Model(
            root,
            self.required_operands(graph.InputsAsNumpy()),
            list(dict.fromkeys(self.required_operands(graph.OutputsAsNumpy()))),
            [self.operator(i, graph.Operators(i), kinds) for i in range(operator_count)],
            {_text(entry.Name()): self.buffer(entry.Buffer()) for entry in entries},
        )


def read_model(contents: bytes) -> Model:
    model = _Reader(contents).model()
    if not model.inputs or not model.outputs:
        raise damaged("it has no input or no output")
    written = set(model.inputs)
    for operator in model.operators:
        for tensor in operator.outputs:
            if tensor in written:
                raise damaged(f"tensor '{tensor.name}' is written twice")
            written.add(tensor)
        unpacks = operator.kind in ("DEQUANTIZE", "DENSIFY")
        if unpacks and model.is_constant(source := operator.reads[0]):
            model.constant_sources[operator.outputs[0]] = model.constant_sources.get(source, source)
    for tensor in written:
        tensor.is_constant, tensor.data = False, None
        # A batch that the file leaves open is run with the size that it stores.
        if 0 in model.inputs[0].open_axes and tensor not in model.inputs:
            tensor.open_axes = [axis for axis in tensor.open_axes if axis > 0]
    for tensor in model.inputs:
        tensor.open_axes = [axis for axis in tensor.open_axes if axis > 0]
    for tensor in model.outputs:
        if tensor not in written and not tensor.is_constant:
            raise damaged(f"nothing computes its output '{tensor.name}'")
    return model
