"""A detector small enough to reason about: it finds red and green cells of 8x8 pixels."""

import numpy as np
import onnx
from onnx import numpy_helper

TASK = {
    "task": "detect",
    "boxes": "out[0, 0:4, *]",
    "box_format": "xyxy",
    "scores": "out[0, 4:6, *]",
    "labels": ["red", "green"],
}

GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
toy (float[1,3,64,96] images) => (float[1,6,96] out) {
  [stem] features = Conv<strides=[8,8]>(images, means)
  [rectify] active = Relu(features)
  [box_head] margins = Conv(active, box_weights)
  [class_head] logits = Conv(active, class_weights, class_bias)
  [box_rows] flat_margins = Reshape(margins, rows)
  [class_rows] flat_logits = Reshape(logits, rows)
  [place] boxes = Add(flat_margins, cells)
  [squash] scores = Sigmoid(flat_logits)
  [join] out = Concat<axis=1>(boxes, scores)
}
"""

# The box of each cell, as [4, 96].
_Y, _X = np.divmod(np.arange(96), 12)
CELLS = 8 * np.stack([_X, _Y, _X + 1, _Y + 1]).astype(np.float32)


def model():
    """A cell's box is a pixel wider on each side for each colour that fills it."""
    constants = {
        "means": np.eye(3).reshape(3, 3, 1, 1) * np.full((8, 8), 1 / 64),
        "box_weights": np.outer([-1, -1, 1, 1], [1, 1, 0]).reshape(4, 3, 1, 1),
        "class_weights": np.reshape([[6, 0, -6], [0, 5, -6]], (2, 3, 1, 1)),
        "class_bias": np.array([-3, -3]),
        "cells": CELLS[None],
    }
    proto = onnx.parser.parse_model(GRAPH)
    for name, value in constants.items():
        proto.graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), name))
    proto.graph.initializer.append(numpy_helper.from_array(np.array([1, -1, 96]), "rows"))
    return proto


def frame(red=(3, 9), green=(6, 1)):
    """An RGB frame with a red and a green cell, each at (row, column)."""
    pixels = np.zeros((64, 96, 3), np.uint8)
    for color, (row, column) in enumerate([red, green]):
        pixels[8 * row : 8 * row + 8, 8 * column : 8 * column + 8, color] = 255
    return pixels


def assert_finds_the_cells(results, zoom=1):
    """Checks the results for the default frame."""
    assert results.labels == ["red", "green"]
    assert results.classes.tolist() == [0, 1]
    np.testing.assert_allclose(results.scores, 1 / (1 + np.exp([-3, -2])), atol=0.01)
    boxes = [[71, 23, 81, 33], [7, 47, 17, 57]]
    np.testing.assert_allclose(results.boxes / zoom, boxes, atol=0.05)


class FloatKernel:
    """The tail by hand, with the boxes moved right by `shift`."""

    def __init__(self, output_infos, model_width, model_height, shift=0):
        assert (model_width, model_height) == (96, 64)
        assert isinstance(shift, int)
        self.infos = output_infos
        self.shift = np.array([[shift], [0], [shift], [0]], np.float32)

    def __call__(self, *heads):
        by_depth = {head.shape[1]: head.reshape(-1, 96) for head in heads}
        scores = by_depth[2] if by_depth[2].min() >= 0 else 1 / (1 + np.exp(-by_depth[2]))
        return np.concatenate([by_depth[4] + CELLS + self.shift, scores])[None]


class RawKernel(FloatKernel):
    postamble_slot = "fused_kernel"

    def __call__(self, *buffers):
        heads = []
        for raw, info in zip(buffers, self.infos, strict=True):
            assert raw.shape == info.shape and raw.dtype == np.int8
            codes = raw[..., : info.unpadded_shape[3]].transpose(0, 3, 1, 2)
            heads.append((codes.astype(np.float32) - info.zero_point) * info.scale)
        return super().__call__(*heads)
