"""Models whose right results can be worked out by hand, and frames for them.

A frame is 192 x 128, and has six tiles of 64 x 64. A tile's score for a class is its mean of red,
green or blue.
"""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper
from onnx.utils import Extractor

WIDTH, HEIGHT, TILE = 192, 128, 64
LABELS = ["red", "grün", "blue"]
ANGLE = 0.5
# For each tile, two points in the frame's pixels from its corner, each with a confidence.
POINTS = np.array([[8, 16, 0.9], [40, 24, 0.7]])

DETECTOR = """(float[1,3,32,48] image) => (float[1,15,6] rows, float[1,1,32,48] lit) {
  means = Conv<strides = [16, 16]>(image, mean_weights)
  lit = Conv(image, lit_weights, lit_bias)
  scores = Reshape(means, flat)
  rows = Concat<axis = 1>(boxes, scores, extras)
}"""
CLASSIFIER = """(float[1,3,32,48] image) => (float[1,3] scores) {
  means = Conv<strides = [16, 16]>(image, mean_weights)
  mean = GlobalAveragePool(means)
  scores = Flatten(mean)
}"""
SEGMENTER = """(float[1,3,32,48] image) => (float[1,PLANES,32,48] planes) {
  planes = Conv(image, plane_weights, plane_bias)
}"""

DETECT = {
    "task": "detect",
    "boxes": "rows[0, 0:4, *]",
    "box_format": "xyxy",
    "scores": "rows[0, 4:7, *]",
    "labels": LABELS,
}


def corner(tile):
    return tile % 3 * TILE, tile // 3 * TILE


def box(tile):
    """x, y, width and height."""
    return (*corner(tile), TILE, TILE)


def frame(tile, color=(0, 255, 0)):
    """A black RGB frame with one tile in a colour."""
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    x, y = corner(tile)
    pixels[y : y + TILE, x : x + TILE] = color
    return pixels


def graph(text, **constants):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]> scene ' + text)
    for name, value in constants.items():
        array = np.asarray(value, np.int64 if name == "flat" else np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


MEAN_WEIGHTS = np.eye(3)[:, :, None, None] * np.full((16, 16), 1 / 256)


def detector(has_masks=False):
    """A row is a box, three scores, an angle, two keypoints and a mask's coefficient."""
    boxes, extras = [], []
    for x, y in map(corner, range(6)):
        boxes.append(np.array([x, y, x + TILE, y + TILE]) / 4)
        extras.append([ANGLE, *((POINTS + [x, y, 0]) / [4, 4, 1]).ravel(), 1])
    model = graph(
        DETECTOR,
        mean_weights=MEAN_WEIGHTS,
        lit_weights=np.ones((1, 3, 1, 1)),
        lit_bias=[-0.5],
        flat=[1, 3, 6],
        boxes=np.transpose(boxes)[None],
        extras=np.transpose(extras)[None],
    )
    outputs = ["rows", "lit"] if has_masks else ["rows"]
    return Extractor(onnx.shape_inference.infer_shapes(model)).extract_model(["image"], outputs)


def segmenter(planes, floor):
    """The last three planes are the colours, and any before them are `floor` everywhere."""
    weights = np.eye(planes)[:, -3:, None, None]
    bias = [floor] * (planes - 3) + [0] * 3
    return graph(SEGMENTER.replace("PLANES", str(planes)), plane_weights=weights, plane_bias=bias)


MODELS = {
    "boxes": (detector, DETECT),
    "oriented": (detector, DETECT | {"angle": "rows[0, 7:8, *]"}),
    "keypoints": (detector, DETECT | {"keypoints": "rows[0, 8:14, *]"}),
    "masks": (
        lambda: detector(has_masks=True),
        DETECT | {"mask_coefficients": "rows[0, 14:15, *]", "mask_prototypes": "lit"},
    ),
    "raw": (detector, {"task": "raw"}),
    "classes": (
        lambda: graph(CLASSIFIER, mean_weights=MEAN_WEIGHTS),
        {"task": "classify", "top_k": 2, "labels": LABELS},
    ),
    "class map": (lambda: segmenter(4, 0.5), {"task": "segment", "labels": ["dark", *LABELS]}),
    "300 classes": (lambda: segmenter(300, 0.5), {"task": "segment"}),
    "planes": (
        lambda: segmenter(3, 0),
        {"task": "segment", "independent_planes": True, "labels": LABELS},
    ),
}
