"""An untrained detection head with the shape of YOLOv8's, and made-up device frames for it.

It has 8,400 rows, 80 classes and boxes as distributions over 16 bins. Its six buffers are int8,
channels last, with the classes padded to 128, and its files are laid out as a vendor's build.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

SIZE = 640
SIDES = (80, 40, 20)
BINS = 16
CLASSES = 80
PADDED_CLASSES = 128
SCALE = 0.125

TAIL = """
<ir_version: 9, opset_import: ["" : 18, "amble" : 1]>
head (float[1,64,80,80] box8, float[1,80,80,80] class8,
      float[1,64,40,40] box16, float[1,80,40,40] class16,
      float[1,64,20,20] box32, float[1,80,20,20] class32) => (float[1,84,8400] output)
    <int64[3] flat = {0, 0, -1}, int64[4] by_side = {1, 4, 16, 8400}, int64[1] bin_axis = {2},
     float[16,1] bins = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}> {
  b8 = Reshape(box8, flat)
  b16 = Reshape(box16, flat)
  b32 = Reshape(box32, flat)
  box_logits = Concat<axis = 2>(b8, b16, b32)
  sides = Reshape(box_logits, by_side)
  shares = Softmax<axis = 2>(sides)
  weighted = Mul(shares, bins)
  distances = ReduceSum<keepdims = 0>(weighted, bin_axis)
  before, after = Split<axis = 1, num_outputs = 2>(distances)

  cell, stride = amble.Grid<strides = [8, 16, 32], size = [640, 640], offset = 0.5>()
  centres = Transpose(cell)
  strides = Transpose(stride)
  top_left = Sub(centres, before)
  bottom_right = Add(centres, after)
  corners = Concat<axis = 1>(top_left, bottom_right)
  boxes = Mul(corners, strides)

  c8 = Reshape(class8, flat)
  c16 = Reshape(class16, flat)
  c32 = Reshape(class32, flat)
  class_logits = Concat<axis = 2>(c8, c16, c32)
  scores = Sigmoid(class_logits)
  output = Concat<axis = 1>(boxes, scores)
}
"""

TASK = {
    "task": "detect",
    "boxes": "output[0, 0:4, *]",
    "box_format": "xyxy",
    "scores": "output[0, 4:84, *]",
}


def write_build(folder: Path) -> None:
    outputs = [
        (side, channels, stored)
        for side in SIDES
        for channels, stored in ((4 * BINS, 4 * BINS), (CLASSES, PADDED_CLASSES))
    ]
    manifest = {
        "manifest_version": "1.1",
        "input_shapes": [[1, SIZE, SIZE, 4]],
        "input_shapes_original": [[1, 3, SIZE, SIZE]],
        "input_dtypes": ["int8"],
        "n_padded_ch_inputs": [[0] * 7 + [1]],
        "quantize_params": [[1 / 255, -128]],
        "output_shapes": [[1, side, side, stored] for side, _, stored in outputs],
        "output_shapes_original": [[1, channels, side, side] for side, channels, _ in outputs],
        "output_dtypes": ["int8"] * len(outputs),
        "n_padded_ch_outputs": [[0] * 7 + [stored - channels] for _, channels, stored in outputs],
        "dequantize_params": [[SCALE, 0]] * len(outputs),
        "postprocess_graph": "postprocess_graph.onnx",
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "task.json").write_text(json.dumps(TASK))
    onnx.save(onnx.parser.parse_model(TAIL), folder / "postprocess_graph.onnx")


def make_frame(seed: int) -> list[NDArray[np.int8]]:
    """The buffers of a frame with six objects. Nine cells see each, and agree on its box."""
    random = np.random.default_rng(seed)
    buffers = []
    for side in SIDES:
        boxes = random.integers(-24, 8, (1, side, side, 4 * BINS), dtype=np.int8)
        classes = random.integers(-120, -40, (1, side, side, PADDED_CLASSES), dtype=np.int8)
        classes[..., CLASSES:] = 127  # Padding may hold anything.
        for _ in range(2):
            y, x = random.integers(5, side - 5, 2)
            width, height = random.integers(2, 6, 2)
            class_index = random.integers(CLASSES)
            for dy, dx in np.ndindex(3, 3):
                classes[0, y + dy, x + dx, class_index] = random.integers(-8, 24)
                distances = np.array([width + dx, height + dy, width + 2 - dx, height + 2 - dy])
                boxes[0, y + dy, x + dx, BINS * np.arange(4) + distances] = 64
        buffers += [boxes, classes]
    return buffers
