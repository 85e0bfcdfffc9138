"""Translations of the operators that have weights or work on images.

TFLite's images have their channels last, so each of these is wrapped in two transposes.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from amble._tflite.model import Operator
from amble._tflite.writer import UntranslatableError, Writer, option, shape_of

Rule = Callable[[Writer, Operator], str | list[str]]


def _channels_first(w: Writer, op: Operator, place: int = 0) -> str:
    if len(shape_of(op.inputs[place])) != 4:
        raise UntranslatableError
    return w.node("Transpose", w.value(op.inputs[place]), perm=[0, 3, 1, 2])


def _channels_last(w: Writer, value: str) -> str:
    return w.node("Transpose", value, perm=[0, 2, 3, 1])


def _bias(w: Writer, op: Operator, place: int) -> list[str]:
    return [w.value(tensor) for tensor in op.inputs[place : place + 1] if tensor is not None]


def _strides(op: Operator) -> list[int]:
    return [op.options.strideH, op.options.strideW]


def _pads(op: Operator, window: list[int]) -> list[int]:
    """SAME puts the odd pixel at the end."""
    if op.options.padding != schema.Padding.SAME:
        return [0, 0, 0, 0]
    sides = zip(shape_of(op.inputs[0])[1:3], _strides(op), window, strict=True)
    totals = [max((-(-size // step) - 1) * step + reach - size, 0) for size, step, reach in sides]
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]


def _convolution(order: tuple[int, ...], w: Writer, op: Operator) -> str:
    weights = w.array(op.inputs[1]).transpose(order)
    dilations = [op.options.dilationHFactor, op.options.dilationWFactor]
    window = [(size - 1) * gap + 1 for size, gap in zip(weights.shape[2:], dilations, strict=True)]
    result = w.node(
        "Conv",
        _channels_first(w, op),
        w.constant(weights),
        *_bias(w, op, 2),
        strides=_strides(op),
        dilations=dilations,
        pads=_pads(op, window),
        group=shape_of(op.inputs[0])[3] // weights.shape[1],
    )
    return _channels_last(w, result)


def _transposed(w: Writer, op: Operator, image: int, bias: int, strides: list[int]) -> str:
    weights = w.array(op.inputs[1]).transpose(3, 0, 1, 2)
    sizes = shape_of(op.inputs[image])[1:3], op.outputs[0].shape[1:3]
    sides = zip(*sizes, strides, weights.shape[2:], strict=True)
    excess = [(size - 1) * step + reach - wanted for size, wanted, step, reach in sides]
    totals = [max(count, 0) for count in excess]
    result = w.node(
        "ConvTranspose",
        _channels_first(w, op, image),
        w.constant(weights),
        *_bias(w, op, bias),
        strides=strides,
        pads=[total // 2 for total in totals] + [total - total // 2 for total in totals],
        output_padding=[max(-count, 0) for count in excess],
    )
    return _channels_last(w, result)


def _transposed_with_bias(w: Writer, op: Operator) -> str:
    """MediaPipe's own operator, whose options are its padding and then its strides, x first."""
    _, across, down = op.custom_options[:12].view(np.int32).tolist()
    return _transposed(w, op, 0, 2, [down, across])


def _fully_connected(w: Writer, op: Operator) -> str:
    if option(op, "weightsFormat") != schema.FullyConnectedOptionsWeightsFormat.DEFAULT:
        raise UntranslatableError
    rows = w.reshape(w.value(op.inputs[0]), [-1, shape_of(op.inputs[1])[1]])
    product = w.node("Gemm", rows, w.value(op.inputs[1]), *_bias(w, op, 2), transB=1)
    return w.reshape(product, op.outputs[0].shape)


def _matrix_product(w: Writer, op: Operator) -> str:
    factors = []
    for tensor, turned in zip(op.reads, (option(op, "adjX"), option(op, "adjY")), strict=True):
        *batch, rows, columns = range(len(tensor.shape))
        value = w.value(tensor)
        factors.append(
            w.node("Transpose", value, perm=[*batch, columns, rows]) if turned else value
        )
    return w.node("MatMul", *factors)


def _pool(onnx_op: str, w: Writer, op: Operator) -> str:
    window = [op.options.filterHeight, op.options.filterWidth]
    geometry = {"kernel_shape": window, "strides": _strides(op), "pads": _pads(op, window)}
    return _channels_last(w, w.node(onnx_op, _channels_first(w, op), **geometry))


def _resize(mode: str, w: Writer, op: Operator) -> str:
    batch, height, width, channels = op.outputs[0].shape
    if op.outputs[0].shape == shape_of(op.inputs[0]):
        return w.value(op.inputs[0])
    corners, centres = option(op, "alignCorners"), option(op, "halfPixelCenters")
    if corners and centres:
        raise UntranslatableError
    coordinates = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    result = w.node(
        "Resize",
        _channels_first(w, op),
        "",
        "",
        w.integers([batch, channels, height, width]),
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode="round_prefer_ceil" if corners or centres else "floor",
    )
    return _channels_last(w, result)


def _blocks(onnx_op: str, w: Writer, op: Operator) -> str:
    moved = w.node(onnx_op, _channels_first(w, op), blocksize=op.options.blockSize)
    return _channels_last(w, moved)


def _space_to_batch(w: Writer, op: Operator) -> str:
    """With its inverse, this is how older converters write a dilated convolution."""
    down, across = w.array(op.inputs[1]).tolist()
    (top, bottom), (left, right) = w.array(op.inputs[2]).tolist()
    _, height, width, channels = op.outputs[0].shape
    pads = w.integers([0, top, left, 0, 0, bottom, right, 0])
    padded = w.node("Pad", w.value(op.inputs[0]), pads)
    blocks = w.reshape(padded, [-1, height, down, width, across, channels])
    return w.reshape(w.node("Transpose", blocks, perm=[2, 4, 0, 1, 3, 5]), op.outputs[0].shape)


def _batch_to_space(w: Writer, op: Operator) -> str:
    down, across = w.array(op.inputs[1]).tolist()
    _, height, width, channels = shape_of(op.inputs[0])
    blocks = w.reshape(w.value(op.inputs[0]), [down, across, -1, height, width, channels])
    moved = w.node("Transpose", blocks, perm=[2, 3, 0, 4, 1, 5])
    whole = w.reshape(moved, [-1, height * down, width * across, channels])
    starts = w.array(op.inputs[2])[:, 0]
    bounds = starts, starts + op.outputs[0].shape[1:3], [1, 2]
    return w.node("Slice", whole, *map(w.integers, bounds))


LAYER_RULES: dict[str, Rule] = {
    "CONV_2D": partial(_convolution, (0, 3, 1, 2)),
    "DEPTHWISE_CONV_2D": partial(_convolution, (3, 0, 1, 2)),
    "TRANSPOSE_CONV": lambda w, op: _transposed(w, op, 2, 3, _strides(op)),
    "custom:Convolution2DTransposeBias": _transposed_with_bias,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _matrix_product,
    "MAX_POOL_2D": partial(_pool, "MaxPool"),
    "AVERAGE_POOL_2D": partial(_pool, "AveragePool"),
    "RESIZE_BILINEAR": partial(_resize, "linear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, "nearest"),
    "DEPTH_TO_SPACE": partial(_blocks, "DepthToSpace"),
    "SPACE_TO_DEPTH": partial(_blocks, "SpaceToDepth"),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
}


def is_layer(op: Operator) -> bool:
    """Whether the operator applies learnt weights. A product with one short vector only decodes."""
    if op.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"):
        return False
    shape = op.reads[1].shape
    return math.prod(shape) > 32 or math.prod(shape) != max(shape, default=1)
