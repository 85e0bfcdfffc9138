"""Convolutions and matrix products."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import Padding

from amble.toolchains.interface import Array
from amble.toolchains.litert.core import Constant, Layer
from amble.toolchains.litert.movement import joined, padded, reshaped, sliced, transposed
from amble.toolchains.litert.windows import Window, image_of
from amble.toolchains.litert.writer import NHWC, Value, Writer, row_major

# Leaves half of the int32 accumulator for the products.
_LARGEST_BIAS_CODE = 2**30


def _filters(weights: Constant, axes: Sequence[int]) -> tuple[Array, Array]:
    """The weights with their axes rearranged, outputs first, and a scale for each output.

    The model's own scales are kept where TFLite can use them, so that nothing is rounded twice.
    """
    values = weights.values.astype(np.float64).transpose(axes)
    if weights.steps is not None:
        steps = weights.steps.transpose(axes)
        if steps.size == len(steps):
            return values, np.broadcast_to(steps.ravel(), len(values))
    largest = np.abs(values).reshape(len(values), -1).max(axis=1)
    return values, np.where(largest > 0, largest, 1) / 127


def _parameters(
    writer: Writer, reads: Value, filters: Array, steps: Array, bias: Array, depthwise: bool = False
) -> list[int]:
    """The tensors of the weights and the bias, for `filters` in the order OHWI."""
    steps = np.maximum(steps, np.abs(bias) / reads.scale.step / _LARGEST_BIAS_CODE)
    codes = np.rint(filters / steps.reshape(-1, 1, 1, 1)).astype(np.int8)
    bias_steps = steps * reads.scale.step
    return [
        writer.constant(codes.swapaxes(0, 3) if depthwise else codes, steps, axis=3 * depthwise),
        writer.constant(np.rint(bias / bias_steps).astype(np.int32), bias_steps),
    ]


def _pointwise() -> dict[str, Any]:
    return {"padding": Padding.VALID, "strideH": 1, "strideW": 1}


def by_channel(writer: Writer, layer: Layer, value: Value, factors: Array, terms: Array) -> Value:
    """value * factors + terms. A depthwise convolution has a scale for each channel and a 32-bit
    bias, where a Mul or an Add would round all the constants to one 8-bit scale.
    """
    image = writer.in_order(value, NHWC)
    factors, terms = (np.broadcast_to(np.ravel(each), value.shape[1]) for each in (factors, terms))
    filters, steps = _filters(Constant(factors.reshape(-1, 1, 1, 1)), NHWC)
    parameters = _parameters(writer, image, filters, steps, terms, depthwise=True)
    like = replace(image, scale=layer.scale)
    options = {**_pointwise(), "depthMultiplier": 1}
    return writer.emit("DEPTHWISE_CONV_2D", [image, *parameters], like, **options)


def conv(writer: Writer, layer: Layer) -> Value:
    image = image_of(writer, layer)
    filters, steps = _filters(layer.constant(1), NHWC)
    bias = layer.numbers(2, np.zeros(len(filters)))
    window = Window.of(layer, filters.shape[1:3])
    if not window.is_same:
        image = padded(writer, image, [(0, 0), (0, 0), *window.pads])
    options = window.options(Padding.SAME if window.is_same else Padding.VALID)
    options["dilationHFactor"], options["dilationWFactor"] = window.dilations
    like = layer.result(NHWC)
    groups = layer.attributes.get("group", 1)
    if groups > 1 and groups == image.shape[1]:
        parameters = _parameters(writer, image, filters, steps, bias, depthwise=True)
        options["depthMultiplier"] = len(filters) // groups
        return writer.emit("DEPTHWISE_CONV_2D", [image, *parameters], like, **options)

    # NPUs' compilers do not take TFLite's grouped convolution, so each group gets one of its own.
    depth, count = filters.shape[3], len(filters) // groups
    like = replace(like, shape=(like.shape[0], count, *like.shape[2:]))
    results = []
    for group in range(groups):
        part = sliced(writer, image, {1: range(group * depth, (group + 1) * depth)})
        own = slice(group * count, (group + 1) * count)
        parameters = _parameters(writer, part, filters[own], steps[own], bias[own])
        results.append(writer.emit("CONV_2D", [part, *parameters], like, **options))
    return joined(writer, results, 1)


def conv_transpose(writer: Writer, layer: Layer) -> Value:
    """Computes the result without pads, and cuts them off."""
    image, attributes = image_of(writer, layer), layer.attributes
    if attributes.get("group", 1) > 1 or max(attributes.get("dilations", [1])) > 1:
        layer.refuse("it has groups or dilations")
    if "output_shape" in attributes or attributes.get("auto_pad", "NOTSET") != "NOTSET":
        layer.refuse("it does not state its pads")
    filters, steps = _filters(layer.constant(1), (1, 2, 3, 0))
    weights, bias = _parameters(writer, image, filters, steps, layer.numbers(2, 0 * steps))
    strides, pads = attributes.get("strides", [1, 1]), attributes.get("pads", [0] * 4)
    shape, kept = list(layer.shapes[0]), {}
    for side, axis in enumerate((2, 3)):
        kept[axis] = range(pads[side], pads[side] + shape[axis])
        reached = (image.shape[axis] - 1) * strides[side] + filters.shape[1 + side]
        shape[axis] = max(reached, kept[axis].stop)
    like = replace(layer.result(NHWC), shape=tuple(shape))
    inputs: list[Value | int] = [writer.integers(like.stored(shape)), weights, image, bias]
    options = {"padding": Padding.VALID, "strideH": strides[0], "strideW": strides[1]}
    return sliced(writer, writer.emit("TRANSPOSE_CONV", inputs, like, **options), kept)


def _linear(
    writer: Writer, layer: Layer, rows: Value, filters: Array, steps: Array, bias: Array
) -> Value:
    """A 1 x 1 convolution, since older runtimes allow a fully connected layer only one scale."""
    count = math.prod(rows.shape[:-1])
    pixels = reshaped(writer, rows, (1, 1, count, rows.shape[-1]))
    pixels = writer.in_order(pixels, row_major(4))
    parameters = _parameters(writer, pixels, filters[:, None, None, :], steps, bias)
    like = replace(pixels, shape=(1, 1, count, len(filters)), scale=layer.scale)
    result = writer.emit("CONV_2D", [pixels, *parameters], like, **_pointwise())
    return reshaped(writer, result, layer.shapes[0])


def gemm(writer: Writer, layer: Layer) -> Value:
    rows, attributes = layer.value(), layer.attributes
    if attributes.get("transA"):
        rows = transposed(rows, (1, 0))
    filters, steps = _filters(layer.constant(1), (0, 1) if attributes.get("transB") else (1, 0))
    bias = attributes.get("beta", 1) * layer.numbers(2, 0.0)
    alpha = attributes.get("alpha", 1)
    if alpha == 0 or (bias.ndim == 2 and len(bias) > 1):
        layer.refuse("its alpha is 0, or its bias differs from row to row")
    bias = np.broadcast_to(bias.ravel(), len(filters))
    return _linear(writer, layer, rows, alpha * filters, abs(alpha) * steps, bias)


def matmul(writer: Writer, layer: Layer) -> Value:
    right = layer.inputs[1]
    if isinstance(right, Constant) and right.values.ndim == 2:
        filters, steps = _filters(right, (1, 0))
        return _linear(writer, layer, layer.value(), filters, steps, 0 * steps)
    operands = [layer.value(0), layer.value(1)]
    if min(len(each.shape) for each in operands) < 2:
        layer.refuse("it multiplies a vector")
    inputs = [writer.in_order(each, row_major(len(each.shape))) for each in operands]
    return writer.emit("BATCH_MATMUL", inputs, layer.result(row_major(len(layer.shapes[0]))))
