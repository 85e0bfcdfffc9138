"""A detector that is built and not trained: it finds one red and one green patch, exactly.

Its boxes follow their objects as a trained model's do, so it can face a trial. Tests end it in
whichever form of outputs they need.
"""

import cv2
import numpy as np
import onnx

WIDTH, HEIGHT, ROWS = 128, 96, 12
# By class: x0, y0, x1, y1.
PATCHES = [(16, 8, 64, 40), (76, 48, 108, 88)]

# Gives a column for `score` and for each measure of a box, and `scores` with one for each class.
BODY = """
  tint = Conv(x, colours, threshold)
  mask = Clip(tint, zero, one)
  over_x = ReduceMax<axes = [2], keepdims = 0>(mask)
  over_y = ReduceMax<axes = [3], keepdims = 0>(mask)
  all_x = Concat<axis = 1>(over_x, no_x)
  all_y = Concat<axis = 1>(over_y, no_y)
  w = MatMul(all_x, ones_x)
  h = MatMul(all_y, ones_y)
  sum_x = MatMul(all_x, xs)
  sum_y = MatMul(all_y, ys)
  some_w = Max(w, one)
  some_h = Max(h, one)
  cx = Div(sum_x, some_w)
  cy = Div(sum_y, some_h)
  half_w = Mul(w, half)
  half_h = Mul(h, half)
  x0 = Sub(cx, half_w)
  y0 = Sub(cy, half_h)
  x1 = Add(cx, half_w)
  y1 = Add(cy, half_h)
  score = Clip(w, faint, sure)
  scores = Mul(score, own_class)
"""
CONSTANTS = {
    "colours": np.reshape([[4, -4, -4], [-4, 4, -4]], (2, 3, 1, 1)),
    "threshold": [-1, -1],
    "zero": 0,
    "one": 1,
    "half": 0.5,
    "faint": 0.01,
    "sure": 0.9,
    "no_x": np.zeros((1, ROWS - 2, WIDTH)),
    "no_y": np.zeros((1, ROWS - 2, HEIGHT)),
    "ones_x": np.ones((WIDTH, 1)),
    "ones_y": np.ones((HEIGHT, 1)),
    "xs": np.arange(WIDTH)[:, None] + 0.5,
    "ys": np.arange(HEIGHT)[:, None] + 0.5,
    "own_class": np.eye(2)[np.arange(ROWS) % 2][None] * 0.999 + 0.001,
    "label": (np.arange(ROWS) % 2).reshape(1, ROWS, 1),
}


def save_finder(path, outputs, ending, inputs="", **constants):
    """Writes the detector with the nodes `ending`, and returns `path`."""
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[1,3,{HEIGHT},{WIDTH}] x{inputs}) => ({outputs}) {{ {BODY} {ending} }}"""
    )
    for name, values in (CONSTANTS | constants).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    onnx.save(model, path)
    return path


def photo(patches=PATCHES):
    """The BGR pixels of a photo of the network's size."""
    pixels = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
    for (x0, y0, x1, y1), colour in zip(patches, [(0, 0, 255), (0, 255, 0)], strict=False):
        pixels[y0:y1, x0:x1] = colour
    return pixels


def save_photo(path, patches=PATCHES):
    cv2.imwrite(str(path), photo(patches))
    return path
