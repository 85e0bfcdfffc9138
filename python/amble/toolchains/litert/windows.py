"""Pools, reductions and resizing, and the windows that convolutions share with pools."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import Padding

from amble.toolchains.litert.core import Layer
from amble.toolchains.litert.movement import padded, reshaped, sliced
from amble.toolchains.litert.writer import NHWC, Value, Writer


def image_of(writer: Writer, layer: Layer) -> Value:
    if len(layer.value().shape) != 4:
        layer.refuse("its input does not have four axes")
    return writer.in_order(layer.value(), NHWC)


@dataclass(frozen=True)
class Window:
    """Each list has an entry for the height and one for the width."""

    strides: Sequence[int]
    dilations: Sequence[int]
    pads: list[tuple[int, int]]  # As far as the windows reach before and after the image.
    is_same: bool  # Whether there are pads, and they are what TFLite calls SAME.

    @staticmethod
    def of(layer: Layer, kernel: Sequence[int]) -> "Window":
        if layer.attributes.get("auto_pad", "NOTSET") not in ("NOTSET", "VALID"):
            layer.refuse("it does not state its pads")
        strides = layer.attributes.get("strides", [1, 1])
        dilations = layer.attributes.get("dilations", [1, 1])
        pads, is_same = [], True
        for side, before in enumerate(layer.attributes.get("pads", [0, 0])[:2]):
            size, count = layer.value().shape[2 + side], layer.shapes[0][2 + side]
            reach = (count - 1) * strides[side] + (kernel[side] - 1) * dilations[side] + 1
            pads.append((before, max(reach - size - before, 0)))
            is_same &= count == math.ceil(size / strides[side])
            is_same &= before == max(reach - size, 0) // 2
        return Window(strides, dilations, pads, is_same and bool(np.any(pads)))

    def options(self, padding: int) -> dict[str, Any]:
        return {"padding": padding, "strideH": self.strides[0], "strideW": self.strides[1]}


def pool(writer: Writer, layer: Layer) -> Value:
    image, kernel = image_of(writer, layer), layer.attributes["kernel_shape"]
    window = Window.of(layer, kernel)
    if max(window.dilations) > 1 or len(layer.shapes) > 1:
        layer.refuse("it has dilations, or gives indices")
    name = "MAX_POOL_2D" if layer.op == "MaxPool" else "AVERAGE_POOL_2D"
    like = layer.result(NHWC, image.scale)

    def emit(value: Value, like: Value, options: dict[str, Any]) -> Value:
        return writer.emit(
            name, [value], like, filterHeight=kernel[0], filterWidth=kernel[1], **options
        )

    # TFLite's own pads never count towards an average.
    counts_pads = layer.attributes.get("count_include_pad") and any(
        layer.attributes.get("pads", [])
    )
    if window.is_same and not counts_pads:
        return emit(image, like, window.options(Padding.SAME))
    if counts_pads and np.any(np.array(window.pads)[:, 1] > layer.attributes["pads"][2:]):
        layer.refuse("its windows reach past its pads")
    if counts_pads or layer.op == "MaxPool" or not np.any(window.pads):
        fill = -math.inf if layer.op == "MaxPool" else 0
        wider = padded(writer, image, [(0, 0), (0, 0), *window.pads], fill)
        return emit(wider, like, window.options(Padding.VALID))

    # What is left is an average without its pads. Take it round every pixel, and pick.
    kept = {}
    for side, axis in enumerate((2, 3)):
        first, stride = (kernel[side] - 1) // 2 - window.pads[side][0], window.strides[side]
        kept[axis] = range(first, first + like.shape[axis] * stride, stride)
        if first < 0 or kept[axis][-1] >= image.shape[axis]:
            layer.refuse("one of its windows has its centre outside the image")
    everywhere = emit(image, image, replace(window, strides=(1, 1)).options(Padding.SAME))
    return sliced(writer, everywhere, kept)


def reduce(writer: Writer, layer: Layer) -> Value:
    value = layer.value()
    rank = len(value.shape)
    given = range(2, rank) if layer.op.startswith("Global") else layer.numbers(1, [])
    axes = layer.axes(layer.attributes.get("axes", given))
    if not axes and layer.attributes.get("noop_with_empty_axes"):
        return value
    axes = axes or list(range(rank))
    is_max = "Max" in layer.op
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(value.shape))
    like = replace(value, shape=shape, scale=value.scale if is_max else layer.scale)
    places = writer.integers(sorted(value.order.index(axis) for axis in axes))
    result = writer.emit("REDUCE_MAX" if is_max else "MEAN", [value, places], like, keepDims=True)
    return reshaped(writer, result, layer.shapes[0])


def _repeats_pixels(factor: float, coordinates: str, rounding: str) -> bool:
    """Whether a nearest Resize gives each pixel `factor` times over."""
    if coordinates == "asymmetric" and rounding == "floor":
        return True
    if coordinates == "asymmetric" and rounding == "round_prefer_floor":
        return factor <= 2
    is_whole = factor == int(factor)
    return factor == 1 or (is_whole and coordinates == "half_pixel" and "round" in rounding)


def resize(writer: Writer, layer: Layer) -> Value:
    image, attributes = image_of(writer, layer), layer.attributes
    like = layer.result(NHWC, image.scale)
    factors = np.divide(like.shape, image.shape)
    stated = layer.numbers(2, [])
    axes = layer.axes(attributes.get("axes", range(4)))
    is_exact = stated.size == 0 or np.allclose(stated, factors[axes], rtol=1e-6)
    if like.shape[:2] != image.shape[:2] or not is_exact:
        layer.refuse("it does not scale the height and width to whole numbers of pixels")
    if (
        attributes.get("antialias")
        or attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    ):
        layer.refuse("it smooths, or keeps the aspect ratio")
    mode = attributes.get("mode", "nearest")
    coordinates = attributes.get("coordinate_transformation_mode", "half_pixel")
    rounding = attributes.get("nearest_mode", "round_prefer_floor")
    inputs: list[Value | int] = [image, writer.integers(like.shape[2:])]
    if mode == "nearest" and all(_repeats_pixels(each, coordinates, rounding) for each in factors):
        return writer.emit("RESIZE_NEAREST_NEIGHBOR", inputs, like)
    if mode != "linear" or coordinates not in ("half_pixel", "align_corners", "asymmetric"):
        layer.refuse(f"TFLite does not place pixels as {mode} does with {coordinates}")
    return writer.emit(
        "RESIZE_BILINEAR",
        inputs,
        like,
        alignCorners=coordinates == "align_corners",
        halfPixelCenters=coordinates == "half_pixel",
    )
