"""A small random detector, and a made-up runtime that runs any ONNX core in its own way."""

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import amble

TASK = {
    "task": "detect",
    "boxes": "out[0, 0:4, *]",
    "box_format": "xyxy",
    "scores": "out[0, 4:, *]",
}

# The three heads are cubes of one shape, so only their values tell them and their axes apart.
GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
cubes (float[1,3,64,64] images) => (float[1,20,64] out) {{
  stem = Conv<strides=[8,8]>(images, stem_weights, stem_bias)
  active = Relu(stem)
  {middle}
  margins = Conv(features, margins_weights)
  common = Conv(features, common_weights, common_bias)
  rare = Conv(features, rare_weights, rare_bias)
  flat_margins = Reshape(margins, pairs)
  mean_margins = ReduceMean<keepdims=0>(flat_margins, second)
  boxes = Add(mean_margins, cells)
  flat_common = Reshape(common, rows)
  flat_rare = Reshape(rare, rows)
  common_scores = {activation}(flat_common)
  rare_scores = Sigmoid(flat_rare)
  out = Concat<axis=1>(boxes, common_scores, rare_scores)
}}
"""
HEADS = ["margins", "common", "rare"]


def save_detector(path, activation="Sigmoid", middle="features = Relu(active)"):
    random = np.random.default_rng(5)
    y, x = np.divmod(np.arange(64), 8)
    colours = random.normal(size=(16, 3, 1, 1))
    constants = {
        "stem_weights": (colours + random.normal(size=(16, 3, 8, 8))) / 32,
        "stem_bias": -colours.sum(axis=(1, 2, 3)),
        "middle_weights": random.normal(size=(16, 16, 3, 3)) / 12,
        "zoom": np.array([1, 1, 16, 16]),
        **{f"{head}_weights": random.normal(size=(8, 16, 1, 1)) / 2 for head in HEADS},
        "common_bias": np.full(8, -2),
        "rare_bias": np.full(8, -16),
        "cells": 8 * np.stack([x, y, x + 1, y + 1])[None] + np.reshape([-4, -4, 4, 4], (4, 1)),
    }
    model = onnx.parser.parse_model(GRAPH.format(activation=activation, middle=middle))
    arrays = {name: value.astype(np.float32) for name, value in constants.items()}
    arrays |= {"rows": np.array([1, 8, 64]), "pairs": np.array([1, 2, 4, 64])}
    arrays["second"] = np.array([1])
    used = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        numpy_helper.from_array(arrays[name], name) for name in sorted(used & arrays.keys())
    )
    onnx.save(model, path)
    return path


def frame(seed):
    """An RGB frame of 64x64 pixels, in tiles of random colours."""
    tiles = np.random.default_rng(seed).integers(0, 256, (16, 16, 3), np.uint8)
    return tiles.repeat(4, axis=0).repeat(4, axis=1)


def session_of(model, outputs=None):
    """Runs a file, or its bytes, up to the given tensors."""
    proto = onnx.load_from_string(model) if isinstance(model, bytes) else onnx.load(model)
    if outputs is not None:
        del proto.graph.output[:]
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def softmax(values):
    return np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)


def channels_last(values):
    return values.transpose(0, 2, 3, 1)


def padded(values):
    return np.pad(channels_last(values), [(0, 0)] * 3 + [(0, 8)], constant_values=7)


def in_blocks(values):
    return values.reshape(1, -1, 4, *values.shape[2:]).transpose(0, 1, 3, 4, 2)


LAYOUTS = {
    "nchw": lambda values: values,
    "nhwc": channels_last,
    "nwhc": lambda values: values.transpose(0, 3, 2, 1),
    "nhcw": lambda values: values.transpose(0, 2, 1, 3),
    "padded": padded,
    "blocks": in_blocks,
    "rows": lambda values: channels_last(values).reshape(1, -1, values.shape[1]),
}


@dataclass
class Runtime:
    """Takes NHWC pixels, and gives the session's outputs in reverse order under other names."""

    session: onnxruntime.InferenceSession
    normalise: object = lambda pixels: pixels / 255
    bgr: bool = False
    input_type: str = "uint8"
    layout: str = "nhwc"
    output_type: str = "float32"
    activations: dict = field(default_factory=dict)
    calls: int = 0

    def __post_init__(self):
        (port,) = self.session.get_inputs()
        self.inputs = [amble.TensorSpec("in", self.input_type, (1, *port.shape[2:], 3))]
        pixels = np.random.default_rng(0).integers(0, 256, self.inputs[0].shape)
        self.outputs = [self.describe(*pair) for pair in enumerate(self.values(pixels))]

    def values(self, pixels):
        pixels = pixels[..., ::-1] if self.bgr else pixels
        feed = self.normalise(pixels.astype(np.float32)).transpose(0, 3, 1, 2).astype(np.float32)
        results = self.session.run(None, {self.session.get_inputs()[0].name: feed})
        return [
            (port.name, LAYOUTS[self.layout](self.activations.get(port.name, np.array)(result)))
            for port, result in zip(self.session.get_outputs(), results, strict=True)
        ][::-1]

    def describe(self, place, output):
        name, values = output
        if self.output_type.startswith("float"):
            return amble.TensorSpec(f"out{place}", self.output_type, values.shape)
        lowest = np.iinfo(self.output_type).min
        scale, zero = (1 / 255, lowest) if name in self.activations else (1 / 8, lowest + 160)
        return amble.TensorSpec(
            f"out{place}", self.output_type, values.shape, scale=scale, zero_point=zero
        )

    def __call__(self, buffers):
        self.calls += 1
        stored = []
        for spec, (name, values) in zip(self.outputs, self.values(buffers[0]), strict=True):
            if not self.output_type.startswith("float"):
                codes = np.iinfo(self.output_type)
                scale, zero = (1 / 255, 0) if name in self.activations else (1 / 8, 160)
                values = np.clip(np.round(values / scale) + zero + codes.min, codes.min, codes.max)
            stored.append(np.ascontiguousarray(values, self.output_type).reshape(spec.shape))
        return stored

    def program(self):
        return amble.LoadedProgram(self, self.inputs, self.outputs)

    def open(self, package, **options):
        return amble.load(package, self, inputs=self.inputs, outputs=self.outputs, **options)
