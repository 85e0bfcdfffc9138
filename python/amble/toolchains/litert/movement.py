"""Layers that move values. A value keeps the order of its axes in memory for as long as it can, so
that a Transpose costs nothing until a layer needs another order.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ai_edge_litert.schema_py_generated import MirrorPadMode

from amble.toolchains.litert.core import Constant, Layer
from amble.toolchains.litert.writer import Axes, Value, Writer, row_major


def _reshaped_order(value: Value, shape: Axes) -> Axes | None:
    """An order in which `shape` has the very bytes of `value`, if there is one."""
    stored = [axis for axis in value.order if value.shape[axis] > 1]
    old_axes = sorted(stored)
    places = dict.fromkeys(range(len(shape)), -1)
    group: list[int] = []  # Old axes that, together, become a run of new ones.
    unused = 1
    for axis, size in enumerate(shape):
        if unused == 1:
            group = []
        while unused % size != 0:
            group.append(old_axes.pop(0))
            unused *= value.shape[group[-1]]
        if size > 1:
            first = places[axis] = stored.index(group[0])
            if stored[first : first + len(group)] != group:
                return None
        unused //= size
    return tuple(sorted(places, key=places.__getitem__))


def reshaped(writer: Writer, value: Value, shape: Axes) -> Value:
    if shape == value.shape:
        return value
    order = _reshaped_order(value, shape)
    if order is None:
        value, order = writer.in_order(value, row_major(len(value.shape))), row_major(len(shape))
    return writer.copy(value, shape, order)


def transposed(value: Value, axes: Sequence[int]) -> Value:
    shape = tuple(value.shape[axis] for axis in axes)
    return replace(value, shape=shape, order=tuple(axes.index(axis) for axis in value.order))


def sliced(writer: Writer, value: Value, kept: dict[int, range]) -> Value:
    """`kept` has the rising indices to keep along some axes."""
    ranges = [kept.get(axis, range(size)) for axis, size in enumerate(value.shape)]
    like = replace(value, shape=tuple(map(len, ranges)))
    if like.shape == value.shape:
        return value
    ranges = value.stored(ranges)
    starts = writer.integers([each.start for each in ranges])
    if all(each.step == 1 for each in ranges):
        return writer.emit("SLICE", [value, starts, writer.integers(like.stored(like.shape))], like)
    stops = writer.integers([each[-1] + 1 for each in ranges])
    steps = writer.integers([each.step for each in ranges])
    return writer.emit("STRIDED_SLICE", [value, starts, stops, steps], like)


def padded(writer: Writer, value: Value, pads: Sequence[Sequence[int]], fill: float = 0) -> Value:
    """`pads` has the counts before and after, for each axis."""
    like = replace(value, shape=tuple(np.add(value.shape, np.sum(pads, axis=1)).tolist()))
    if like.shape == value.shape:
        return value
    inputs: list[Value | int] = [value, writer.integers(value.stored(pads))]
    if fill == 0:
        return writer.emit("PAD", inputs, like)
    code = writer.constant(value.scale.codes(np.array([fill])), *value.scale)
    return writer.emit("PADV2", [*inputs, code], like)


def joined(writer: Writer, parts: Sequence[Value], axis: int) -> Value:
    """The parts have one scale."""
    if len(parts) == 1:
        return parts[0]
    order = max(parts, key=lambda part: math.prod(part.shape)).order
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    like = replace(parts[0], shape=tuple(shape), order=order)
    inputs = [writer.in_order(part, order) for part in parts]
    return writer.emit("CONCATENATION", inputs, like, axis=order.index(axis))


def keep(writer: Writer, layer: Layer) -> Value:
    return layer.value()


def reshape(writer: Writer, layer: Layer) -> Value:
    return reshaped(writer, layer.value(), layer.shapes[0])


def transpose(writer: Writer, layer: Layer) -> Value:
    backwards = row_major(len(layer.shapes[0]))[::-1]
    return transposed(layer.value(), layer.attributes.get("perm", backwards))


def concat(writer: Writer, layer: Layer) -> Value:
    order = next(each.order for each in layer.inputs if isinstance(each, Value))
    parts = []
    for index, each in enumerate(layer.inputs):
        if not isinstance(each, Constant):
            parts.append(writer.in_scale(layer.value(index), layer.scale))
        elif each.values.size > 0:
            codes = writer.constant(layer.scale.codes(each.values).transpose(order), *layer.scale)
            parts.append(Value(codes, each.values.shape, order, layer.scale))
    return joined(writer, parts, layer.attributes["axis"] % len(order))


def split(writer: Writer, layer: Layer) -> list[Value]:
    (axis,) = layer.axes(layer.attributes.get("axis", 0))
    ends = np.cumsum([0, *(shape[axis] for shape in layer.shapes)]).tolist()
    return [sliced(writer, layer.value(), {axis: each}) for each in map(range, ends, ends[1:])]


def slice_(writer: Writer, layer: Layer) -> Value:
    value, starts, stops = layer.value(), layer.numbers(1), layer.numbers(2)
    axes = layer.axes(layer.numbers(3, range(len(starts))))
    steps = layer.numbers(4, [1] * len(starts))
    if steps.min() < 1:
        layer.refuse("it steps backwards")
    cuts = map(slice, starts.tolist(), stops.tolist(), steps.tolist())
    kept = {axis: range(value.shape[axis])[cut] for axis, cut in zip(axes, cuts, strict=True)}
    return sliced(writer, value, kept)


def gather(writer: Writer, layer: Layer) -> Value:
    value = layer.value()
    (axis,) = layer.axes(layer.attributes.get("axis", 0))
    indices = (layer.numbers(1).ravel() % value.shape[axis]).tolist()
    step = indices[1] - indices[0] if len(indices) > 1 else 1
    if step > 0 and list(evenly := range(indices[0], indices[-1] + 1, step)) == indices:
        return reshaped(writer, sliced(writer, value, {axis: evenly}), layer.shapes[0])
    like = replace(value, shape=(*value.shape[:axis], len(indices), *value.shape[axis + 1 :]))
    inputs: list[Value | int] = [value, writer.integers(indices)]
    picked = writer.emit("GATHER", inputs, like, axis=value.order.index(axis))
    return reshaped(writer, picked, layer.shapes[0])


def pad(writer: Writer, layer: Layer) -> Value:
    value, mode = layer.value(), layer.attributes.get("mode", "constant")
    pads = np.zeros((len(value.shape), 2), np.int64)
    pads[layer.axes(layer.numbers(3, range(len(pads))))] = layer.numbers(1).reshape(2, -1).T
    if pads.min() < 0 or mode not in ("constant", "reflect"):
        layer.refuse("only pads that add a constant or a reflection have one")
    if mode == "reflect":
        inputs: list[Value | int] = [value, writer.integers(value.stored(pads.tolist()))]
        like = layer.result(value.order, value.scale)
        return writer.emit("MIRROR_PAD", inputs, like, mode=MirrorPadMode.REFLECT)
    fill = layer.numbers(2, 0).item()
    # The input's scale may have no code for the fill.
    return padded(
        writer, writer.in_scale(value, layer.scale) if fill else value, pads.tolist(), fill
    )


def depth_to_space(writer: Writer, layer: Layer) -> Value:
    n, c, h, w = layer.value().shape
    block = layer.attributes["blocksize"]
    if layer.attributes.get("mode", "DCR") == "DCR":
        shape, axes = (n, block, block, c // block**2, h, w), (0, 3, 4, 1, 5, 2)
    else:
        shape, axes = (n, c // block**2, block, block, h, w), (0, 1, 4, 2, 5, 3)
    moved = transposed(reshaped(writer, layer.value(), shape), axes)
    return reshaped(writer, writer.in_order(moved, (0, 2, 3, 4, 5, 1)), layer.shapes[0])


def space_to_depth(writer: Writer, layer: Layer) -> Value:
    n, c, h, w = layer.value().shape
    block = layer.attributes["blocksize"]
    shape = (n, c, h // block, block, w // block, block)
    moved = transposed(reshaped(writer, layer.value(), shape), (0, 3, 5, 1, 2, 4))
    return reshaped(writer, writer.in_order(moved, (0, 4, 5, 1, 2, 3)), layer.shapes[0])
