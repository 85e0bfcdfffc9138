"""The table of TFLite's operators that Amble translates to ONNX."""

import math
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from amble._tflite.layers import LAYER_RULES, Rule
from amble._tflite.model import Operator, Tensor
from amble._tflite.writer import UntranslatableError, Writer, option, shape_of

# These take the same inputs as their ONNX twins, and have no options but an activation.
SAME_OPERATORS = {
    "ABS": "Abs",
    "ADD": "Add",
    "ADD_N": "Sum",
    "CEIL": "Ceil",
    "COS": "Cos",
    "DIV": "Div",
    "ELU": "Elu",
    "EQUAL": "Equal",
    "EXP": "Exp",
    "FLOOR": "Floor",
    "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual",
    "HARD_SWISH": "HardSwish",
    "LESS": "Less",
    "LESS_EQUAL": "LessOrEqual",
    "LOG": "Log",
    "LOG_SOFTMAX": "LogSoftmax",
    "LOGICAL_AND": "And",
    "LOGICAL_NOT": "Not",
    "LOGICAL_OR": "Or",
    "LOGISTIC": "Sigmoid",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "MUL": "Mul",
    "NEG": "Neg",
    "POW": "Pow",
    "PRELU": "PRelu",
    "RELU": "Relu",
    "ROUND": "Round",
    "SELECT_V2": "Where",
    "SIGN": "Sign",
    "SIN": "Sin",
    "SQRT": "Sqrt",
    "SUB": "Sub",
    "TANH": "Tanh",
}
REDUCTIONS = {
    "MEAN": "ReduceMean",
    "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin",
    "REDUCE_PROD": "ReduceProd",
    "SUM": "ReduceSum",
}


def _first(w: Writer, op: Operator) -> str:
    return w.value(op.inputs[0])


def _same(onnx_op: str, w: Writer, op: Operator) -> str:
    return w.node(onnx_op, *map(w.value, op.inputs))


def _square(w: Writer, value: str) -> str:
    return w.node("Mul", value, value)


def _floor_remainder(w: Writer, op: Operator) -> str:
    if op.outputs[0].real_dtype.kind != "f":
        return _same("Mod", w, op)
    whole = w.node("Mul", _floor_quotient(w, op), w.value(op.inputs[1]))
    return w.node("Sub", _first(w, op), whole)


def _floor_quotient(w: Writer, op: Operator) -> str:
    if op.outputs[0].real_dtype.kind == "f":
        return w.node("Floor", _same("Div", w, op))
    multiple = w.node("Sub", _first(w, op), _same("Mod", w, op))
    return w.node("Div", multiple, w.value(op.inputs[1]))


def _gelu(w: Writer, op: Operator) -> str:
    x = _first(w, op)
    if option(op, "approximate"):
        cubic = w.node("Add", x, w.node("Mul", w.node("Mul", _square(w, x), x), w.floats(0.044715)))
        curve = w.node("Tanh", w.node("Mul", cubic, w.floats(math.sqrt(2 / math.pi))))
    else:
        curve = w.node("Erf", w.node("Mul", x, w.floats(math.sqrt(0.5))))
    return w.node("Mul", w.node("Mul", x, w.floats(0.5)), w.node("Add", curve, w.floats(1)))


def _softmax(w: Writer, op: Operator) -> str:
    beta = option(op, "beta")
    logits = _first(w, op) if beta == 1 else w.node("Mul", _first(w, op), w.floats(beta))
    return w.node("Softmax", logits, axis=len(op.outputs[0].shape) - 1)


def _cast(w: Writer, op: Operator) -> str:
    if op.reads[0].is_quantized or op.outputs[0].is_quantized:  # It would work on the codes.
        raise UntranslatableError
    return w.cast(_first(w, op), op.outputs[0].real_dtype)


def _requantize(w: Writer, op: Operator) -> str:
    if op.reads[0].real_dtype.kind != "f" or op.outputs[0].real_dtype.kind != "f":
        raise UntranslatableError
    return _first(w, op)


def _select(w: Writer, op: Operator) -> str:
    """A condition of one axis chooses whole rows."""
    condition, *choices = map(w.value, op.inputs)
    rank = len(op.outputs[0].shape)
    if len(op.reads[0].shape) == 1 and rank > 1:
        condition = w.reshape(condition, [-1] + [1] * (rank - 1))
    return w.node("Where", condition, *choices)


def _reduce(onnx_op: str, w: Writer, op: Operator) -> str:
    rank = len(op.reads[0].shape)
    axes = sorted({axis % rank for axis in w.array(op.inputs[1]).ravel().tolist()})
    if not axes:
        return _first(w, op)
    return w.node(onnx_op, _first(w, op), w.integers(axes), keepdims=int(option(op, "keepDims")))


def _arg_extreme(onnx_op: str, w: Writer, op: Operator) -> str:
    index = w.node(onnx_op, _first(w, op), axis=w.array(op.inputs[1]).item(), keepdims=0)
    return w.cast(index, op.outputs[0].real_dtype)


def _top_k(w: Writer, op: Operator) -> list[str]:
    values, indices = w.nodes("TopK", 2, _first(w, op), w.integers([w.array(op.inputs[1]).item()]))
    return [values, w.cast(indices, op.outputs[1].real_dtype)]


def _reshape(w: Writer, op: Operator) -> str:
    return w.reshape(_first(w, op), op.outputs[0].shape)


def _pack(w: Writer, op: Operator) -> str:
    axis = option(op, "axis")
    parts = [w.node("Unsqueeze", w.value(tensor), w.integers([axis])) for tensor in op.inputs]
    return w.node("Concat", *parts, axis=axis)


def _split(w: Writer, op: Operator, place: int, axis: int) -> list[str]:
    sizes = w.integers([tensor.shape[axis] for tensor in op.outputs])
    return w.nodes("Split", len(op.outputs), w.value(op.inputs[place]), sizes, axis=axis)


def _unpack(w: Writer, op: Operator) -> list[str]:
    count = len(op.outputs)
    parts = w.nodes("Split", count, _first(w, op), w.integers([1] * count), axis=option(op, "axis"))
    return [w.reshape(part, op.outputs[0].shape) for part in parts]


def _slice(w: Writer, op: Operator) -> str:
    starts = w.array(op.inputs[1])
    return w.node("Slice", _first(w, op), *map(w.integers, (starts, starts + op.outputs[0].shape)))


def _strided_slice(w: Writer, op: Operator) -> str:
    if option(op, "ellipsisMask") or option(op, "newAxisMask") or option(op, "offset"):
        raise UntranslatableError
    bounds = []
    limits = zip(*(w.array(tensor).tolist() for tensor in op.inputs[1:]), strict=True)
    for axis, (begin, end, step) in enumerate(limits):
        masks = ("beginMask", "endMask", "shrinkAxisMask")
        from_start, to_end, shrinks = (option(op, mask) >> axis & 1 for mask in masks)
        kept = slice(None if from_start else begin, None if to_end else end, step)
        start, stop, step = kept.indices(op.reads[0].shape[axis])
        if shrinks:
            stop, step = start + 1, 1
        # In ONNX, a stop of -1 would mean the last element.
        bounds.append((start, stop if stop >= 0 else np.iinfo(np.int64).min, axis, step))
    sliced = w.node("Slice", _first(w, op), *map(w.integers, zip(*bounds, strict=True)))
    return w.reshape(sliced, op.outputs[0].shape) if option(op, "shrinkAxisMask") else sliced


def _pad(w: Writer, op: Operator, mode: str = "constant") -> str:
    fill = [w.constant(w.array(tensor).reshape(())) for tensor in op.reads[2:]]
    pads = w.integers(w.array(op.inputs[1]).T.ravel())
    return w.node("Pad", _first(w, op), pads, *fill, mode=mode)


def _mirror_pad(w: Writer, op: Operator) -> str:
    if option(op, "mode") == schema.MirrorPadMode.REFLECT:
        return _pad(w, op, "reflect")
    if w.array(op.inputs[1]).max() > 1:
        raise UntranslatableError
    return _pad(w, op, "edge")


def _gather(w: Writer, op: Operator) -> str:
    axis, batch_axes = option(op, "axis") % len(op.reads[0].shape), option(op, "batchDims")
    indices = w.cast(w.value(op.inputs[1]), np.int64)
    if batch_axes == 0:
        return w.node("Gather", _first(w, op), indices, axis=axis)
    if batch_axes != axis:
        raise UntranslatableError
    tuples = w.node("Unsqueeze", indices, w.integers([-1]))
    return w.node("GatherND", _first(w, op), tuples, batch_dims=batch_axes)


RULES: dict[str, Rule] = {
    **LAYER_RULES,
    **{kind: partial(_same, onnx_op) for kind, onnx_op in SAME_OPERATORS.items()},
    **{kind: partial(_reduce, onnx_op) for kind, onnx_op in REDUCTIONS.items()},
    "ARG_MAX": partial(_arg_extreme, "ArgMax"),
    "ARG_MIN": partial(_arg_extreme, "ArgMin"),
    "BROADCAST_TO": lambda w, op: w.node("Expand", _first(w, op), w.integers(op.outputs[0].shape)),
    "CAST": _cast,
    "CONCATENATION": lambda w, op: w.node(
        "Concat", *map(w.value, op.inputs), axis=option(op, "axis")
    ),
    "DEQUANTIZE": _requantize,
    "EXPAND_DIMS": _reshape,
    "FLOOR_DIV": _floor_quotient,
    "FLOOR_MOD": _floor_remainder,
    "GATHER": _gather,
    "GATHER_ND": lambda w, op: w.node(
        "GatherND", _first(w, op), w.cast(w.value(op.inputs[1]), np.int64)
    ),
    "GELU": _gelu,
    "L2_NORMALIZATION": lambda w, op: w.node("LpNormalization", _first(w, op), axis=-1),
    "LEAKY_RELU": lambda w, op: w.node(
        "LeakyRelu", _first(w, op), alpha=float(option(op, "alpha"))
    ),
    "MIRROR_PAD": _mirror_pad,
    "NOT_EQUAL": lambda w, op: w.node("Not", _same("Equal", w, op)),
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "QUANTIZE": _requantize,
    "RELU_0_TO_1": lambda w, op: w.clip(_first(w, op), 0, 1),
    "RELU_N1_TO_1": lambda w, op: w.clip(_first(w, op), -1, 1),
    "RELU6": lambda w, op: w.clip(_first(w, op), 0, 6),
    "RESHAPE": _reshape,
    "RSQRT": lambda w, op: w.node("Reciprocal", _same("Sqrt", w, op)),
    "SELECT": _select,
    "SHAPE": lambda w, op: w.constant(shape_of(op.inputs[0]), op.outputs[0].real_dtype),
    "SLICE": _slice,
    "SOFTMAX": _softmax,
    "SPLIT": lambda w, op: _split(w, op, 1, w.array(op.inputs[0]).item()),
    "SPLIT_V": lambda w, op: _split(w, op, 0, w.array(op.inputs[2]).item()),
    "SQUARE": lambda w, op: _square(w, _first(w, op)),
    "SQUARED_DIFFERENCE": lambda w, op: _square(w, _same("Sub", w, op)),
    "SQUEEZE": _reshape,
    "STRIDED_SLICE": _strided_slice,
    "TILE": lambda w, op: w.node("Tile", _first(w, op), w.integers(w.array(op.inputs[1]))),
    "TOPK_V2": _top_k,
    "TRANSPOSE": lambda w, op: w.node(
        "Transpose", _first(w, op), perm=(w.array(op.inputs[1]) % len(op.reads[0].shape)).tolist()
    ),
    "UNPACK": _unpack,
}


def _activated(w: Writer, value: str, activation: int) -> str:
    match activation:
        case schema.ActivationFunctionType.NONE:
            return value
        case schema.ActivationFunctionType.RELU:
            return w.node("Relu", value)
        case schema.ActivationFunctionType.RELU_N1_TO_1:
            return w.clip(value, -1, 1)
        case schema.ActivationFunctionType.RELU6:
            return w.clip(value, 0, 6)
    raise UntranslatableError


def saturated(w: Writer, tensor: Tensor, value: str) -> str:
    """`value`, limited to what the codes of `tensor` can hold."""
    if tensor.scales.size != 1:
        return value
    assert tensor.dtype is not None
    codes = np.iinfo(tensor.dtype)
    zero, scale = int(tensor.zero_points[0]), float(tensor.scales[0])
    return w.clip(value, (codes.min - zero) * scale, (codes.max - zero) * scale)


def translate(w: Writer, op: Operator, *, saturate: bool = False) -> None:
    """Adds an operator to the graph, or raises UntranslatableError.

    A converter drops an activation that the range of a quantized output implies. With `saturate`,
    that range is applied wherever an activation could have been.
    """
    tensors = [*op.reads, *op.outputs]
    if op.kind not in RULES or any(t.dtype is None or t.open_axes or 0 in t.shape for t in tensors):
        raise UntranslatableError
    try:
        results = RULES[op.kind](w, op)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        # Its operands have a form that the rule does not expect. LiteRT can tell if that is valid.
        raise UntranslatableError from None
    activation = option(op, "fusedActivationFunction", None)
    for tensor, value in zip(
        op.outputs, [results] if isinstance(results, str) else results, strict=True
    ):
        if activation is not None and tensor.real_dtype.kind != "f" and activation != 0:
            raise UntranslatableError
        if activation is not None:
            value = _activated(w, value, activation)
        w.define(
            tensor, saturated(w, tensor, value) if saturate and activation is not None else value
        )
