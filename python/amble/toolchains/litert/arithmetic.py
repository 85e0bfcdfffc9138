"""Arithmetic on single elements, and activations."""

import math
from dataclasses import replace

import numpy as np

from amble.toolchains.interface import Array
from amble.toolchains.litert.core import Constant, Layer
from amble.toolchains.litert.movement import reshaped
from amble.toolchains.litert.products import by_channel
from amble.toolchains.litert.writer import Axes, Scale, Value, Writer

# TFLite fixes the scales of these results.
_PROBABILITY = Scale(1 / 256, -128)
_TANH = Scale(1 / 128, 0)


def _with_rank(shape: Axes, rank: int) -> Axes:
    return (1,) * (rank - len(shape)) + shape


def _constant(writer: Writer, values: Array, order: Axes, scale: Scale | None = None) -> int:
    """By default the codes span the values and 0, so that a single number is exact."""
    if scale is None:
        low, high = min(float(values.min()), 0), max(float(values.max()), 0)
        step = (high - low) / 255 or 1
        scale = Scale(step, round(-low / step) - 128)
    stored = values.reshape(_with_rank(values.shape, len(order))).transpose(order)
    return writer.constant(scale.codes(stored), *scale)


def _operands(
    writer: Writer, layer: Layer, scale: Scale | None = None
) -> tuple[list[Value | int], Axes]:
    """The inputs with the result's rank, all in the order of the largest, and that order."""
    rank = len(layer.shapes[0])
    values = {
        index: reshaped(writer, each, _with_rank(each.shape, rank))
        for index, each in enumerate(layer.inputs)
        if isinstance(each, Value)
    }
    order = max(values.values(), key=lambda each: math.prod(each.shape)).order
    operands = [
        writer.in_order(writer.in_scale(values[index], scale or values[index].scale), order)
        if index in values
        else _constant(writer, layer.numbers(index), order, scale)
        for index in range(len(layer.inputs))
    ]
    return operands, order


def _is_by_channel(constant: Array, shape: Axes) -> bool:
    return len(shape) == 4 and _with_rank(constant.shape, 4) == (1, shape[1], 1, 1)


def binary(writer: Writer, layer: Layer) -> Value:
    """Add, Sub and Mul."""
    for index, each in enumerate(layer.inputs):
        if not isinstance(each, Constant):
            continue
        value = layer.value(1 - index)
        if each.values.size > 1 and _is_by_channel(each.values, value.shape):
            if layer.op == "Mul":
                return by_channel(writer, layer, value, each.values, np.zeros(1))
            signs = np.array([1.0, -1.0 if layer.op == "Sub" else 1.0])
            return by_channel(writer, layer, value, signs[1 - index], signs[index] * each.values)
    operands, order = _operands(writer, layer)
    return writer.emit(layer.op.upper(), operands, layer.result(order))


def divide(writer: Writer, layer: Layer) -> Value:
    inverse = Constant(1 / layer.numbers(1))
    return binary(writer, replace(layer, op="Mul", inputs=[layer.value(), inverse]))


def extremum(writer: Writer, layer: Layer) -> Value:
    if len(layer.inputs) != 2:
        layer.refuse("it does not have two inputs")
    operands, order = _operands(writer, layer, layer.scale)
    return writer.emit(f"{layer.op.upper()}IMUM", operands, layer.result(order))


def batch_normalization(writer: Writer, layer: Layer) -> Value:
    gain, offset, mean, variance = (layer.numbers(index) for index in range(1, 5))
    factors = gain / np.sqrt(variance + layer.attributes.get("epsilon", 1e-5))
    shape = layer.shapes[0]
    image = reshaped(
        writer,
        layer.value(),
        (*shape[:2], math.prod(shape[2:-1]), shape[2:][-1] if shape[2:] else 1),
    )
    return reshaped(
        writer, by_channel(writer, layer, image, factors, offset - mean * factors), shape
    )


def round_off(writer: Writer, layer: Layer) -> Value:
    """QuantizeLinear. A value that has another scale keeps it, as a second rounding only loses
    precision. But quantizers also leave out a Relu where the new scale has no negative codes.
    """
    value = layer.value()
    rectifies = layer.scale.zero == -128 and value.scale.zero > -128
    return writer.in_scale(value, layer.scale) if rectifies else value


def clamp(writer: Writer, layer: Layer) -> Value:
    """Relu and Clip. They mostly cost nothing, as the layer before has no codes beyond them."""
    value = writer.in_scale(layer.value(), layer.scale)
    low = layer.numbers(1, 0 if layer.op == "Relu" else -math.inf)
    for name, bound, end in (("MAXIMUM", low, -128), ("MINIMUM", layer.numbers(2, math.inf), 127)):
        if value.scale.codes(bound) != end:
            limit = _constant(writer, bound, value.order, value.scale)
            value = writer.emit(name, [value, limit], value)
    return value


def hard_sigmoid(writer: Writer, layer: Layer) -> Value:
    """alpha * (x + beta / alpha), where the codes of the sum end just at the limits."""
    value = layer.value()
    alpha, beta = layer.attributes.get("alpha", 0.2), layer.attributes.get("beta", 0.5)
    if alpha <= 0:
        layer.refuse("its alpha is not positive")
    shift = _constant(writer, np.array(beta / alpha), value.order)
    clamped = writer.emit("ADD", [value, shift], replace(value, scale=Scale(1 / alpha / 255, -128)))
    factor = _constant(writer, np.array(alpha), value.order)
    return writer.emit("MUL", [clamped, factor], layer.result(value.order))


def prelu(writer: Writer, layer: Layer) -> Value:
    value = layer.value()
    slopes = _constant(writer, layer.numbers(1), value.order)
    return writer.emit("PRELU", [value, slopes], layer.result(value.order))


def activation(writer: Writer, layer: Layer) -> Value:
    value, attributes = layer.value(), layer.attributes
    if layer.op == "Elu" and attributes.get("alpha", 1) != 1:
        layer.refuse("its alpha is not 1")
    name, scale, options = {
        "Elu": ("ELU", None, {}),
        "Gelu": ("GELU", None, {"approximate": attributes.get("approximate") == "tanh"}),
        "HardSwish": ("HARD_SWISH", None, {}),
        "LeakyRelu": ("LEAKY_RELU", None, {"alpha": attributes.get("alpha", 0.01)}),
        "Sigmoid": ("LOGISTIC", _PROBABILITY, {}),
        "Tanh": ("TANH", _TANH, {}),
    }[layer.op]
    return writer.emit(name, [value], layer.result(value.order, scale), **options)


def softmax(writer: Writer, layer: Layer) -> Value:
    value = layer.value()
    (axis,) = layer.axes(layer.attributes.get("axis", -1))
    order = (*(other for other in value.order if other != axis), axis)
    like = layer.result(order, _PROBABILITY)
    return writer.emit("SOFTMAX", [writer.in_order(value, order)], like, beta=1.0)
