"""Writes the trained detector DETR as an ONNX file, from its weights alone and without PyTorch.

The network is described in "End-to-End Object Detection with Transformers" (Carion and others,
2020). A ResNet-50 turns the photo into a grid of features, an encoder relates the cells to each
other, and a decoder turns 100 learned queries into 100 rows of class logits and boxes.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

REPOSITORY = "facebook/detr-resnet-50"
PREPROCESSING = [
    "--fit",
    "stretch",
    "--mean",
    "123.675,116.28,103.53",
    "--std",
    "58.395,57.12,57.375",
]

SIZE = 480  # The shortest side that DETR was trained on. Its makers test it at 800.
SIDE = SIZE // 32  # Of the grid of features.
BLOCKS = (3, 4, 6, 3)  # In each stage of the ResNet.
LAYERS = 6  # Of the encoder, and of the decoder.
HEADS = 8
WIDTH = 256

Array = NDArray[Any]


def download(name: str) -> Path:
    """A file of the model's repository. The hub's client keeps it in its cache."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The client reads this when it is imported.
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(REPOSITORY, name))


class Builder:
    """Collects the nodes of a graph. A method's `name` is the prefix of its layer's weights."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, op: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        """Adds a node and returns its output's name."""
        output = output or f"{op}{len(self.nodes)}"
        names = []
        for index, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}.{index}")
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, names[-1]))
        self.nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def parameters(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def convolution(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """A convolution with the batch normalisation after it folded in."""
        scale, shift = self.parameters(norm)
        gain = scale / np.sqrt(self.weights[f"{norm}.running_var"] + 1e-5)
        kernel = self.weights[f"{name}.weight"] * gain[:, None, None, None]
        bias = shift - self.weights[f"{norm}.running_mean"] * gain
        pad = kernel.shape[-1] // 2
        return self.node("Conv", x, kernel, bias, strides=[stride] * 2, pads=[pad] * 4)

    def bottleneck(self, x: str, name: str, stride: int) -> str:
        y = self.node("Relu", self.convolution(x, f"{name}.conv1", f"{name}.bn1"))
        y = self.node("Relu", self.convolution(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = self.convolution(y, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.convolution(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", self.node("Add", x, y))

    def linear(self, x: str, name: str, output: str = "") -> str:
        matrix, bias = self.parameters(name)
        return self.node("Add", self.node("MatMul", x, matrix.T), bias, output=output)

    def layer_norm(self, x: str, name: str) -> str:
        return self.node("LayerNormalization", x, *self.parameters(name))

    def by_head(self, x: str, name: str, order: list[int]) -> str:
        """Projects rows, splits them into [batch, row, head, channel], and reorders those axes."""
        shape = np.array([1, -1, HEADS, WIDTH // HEADS])
        return self.node("Transpose", self.node("Reshape", self.linear(x, name), shape), perm=order)

    def attention(self, x: str, position: Array, memory: str, grid: Array, name: str) -> str:
        """The rows `x`, at `position`, attend to the rows `memory`, at `grid`."""
        query = self.by_head(self.node("Add", x, position), f"{name}.q_proj", [0, 2, 1, 3])
        key = self.by_head(self.node("Add", memory, grid), f"{name}.k_proj", [0, 2, 3, 1])
        value = self.by_head(memory, f"{name}.v_proj", [0, 2, 1, 3])
        scale = np.array((WIDTH // HEADS) ** -0.5, np.float32)
        shares = self.node("Softmax", self.node("Mul", self.node("MatMul", query, key), scale))
        y = self.node("Transpose", self.node("MatMul", shares, value), perm=[0, 2, 1, 3])
        y = self.linear(self.node("Reshape", y, np.array([1, -1, WIDTH])), f"{name}.out_proj")
        return self.layer_norm(self.node("Add", x, y), f"{name}_layer_norm")

    def feed_forward(self, x: str, name: str) -> str:
        y = self.linear(self.node("Relu", self.linear(x, f"{name}.fc1")), f"{name}.fc2")
        return self.layer_norm(self.node("Add", x, y), f"{name}.final_layer_norm")


def grid_positions() -> Array:
    """For each cell, sines and cosines of its row at 64 wavelengths, and then of its column."""
    turns = np.arange(1, SIDE + 1) / SIDE * 2 * np.pi
    angles = turns[:, None] / 10000 ** np.linspace(0, 1, WIDTH // 4, endpoint=False)
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(SIDE, WIDTH // 2)
    rows, columns = np.repeat(waves, SIDE, axis=0), np.tile(waves, (SIDE, 1))
    return np.concatenate([rows, columns], axis=1)[None].astype(np.float32)


def add_backbone(net: Builder, image: str) -> str:
    name = "model.backbone.conv_encoder.model"
    x = net.node("Relu", net.convolution(image, f"{name}.conv1", f"{name}.bn1", 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate(BLOCKS, 1):
        for block in range(blocks):
            stride = 2 if stage > 1 and block == 0 else 1
            x = net.bottleneck(x, f"{name}.layer{stage}.{block}", stride)
    return net.node("Conv", x, *net.parameters("model.input_projection"), output="features")


def add_transformer(net: Builder, features: str) -> str:
    grid = grid_positions()
    cells = net.node("Reshape", features, np.array([1, WIDTH, -1]))
    cells = net.node("Transpose", cells, perm=[0, 2, 1])
    for layer in range(LAYERS):
        name = f"model.encoder.layers.{layer}"
        cells = net.feed_forward(net.attention(cells, grid, cells, grid, f"{name}.self_attn"), name)

    queries = net.weights["model.query_position_embeddings.weight"][None]
    rows = net.node("Identity", np.zeros_like(queries))
    for layer in range(LAYERS):
        name = f"model.decoder.layers.{layer}"
        rows = net.attention(rows, queries, rows, queries, f"{name}.self_attn")
        rows = net.attention(rows, queries, cells, grid, f"{name}.encoder_attn")
        rows = net.feed_forward(rows, name)
    return net.layer_norm(rows, "model.decoder.layernorm")


def add_heads(net: Builder, rows: str) -> None:
    net.linear(rows, "class_labels_classifier", output="logits")
    x = net.node("Relu", net.linear(rows, "bbox_predictor.layers.0"))
    x = net.node("Relu", net.linear(x, "bbox_predictor.layers.1"))
    net.node("Sigmoid", net.linear(x, "bbox_predictor.layers.2"), output="pred_boxes")


def write_model(path: Path) -> None:
    """The file has the two outputs of the usual export, and says nothing of what they mean."""
    net = Builder(load_file(download("model.safetensors")))
    add_heads(net, add_transformer(net, add_backbone(net, "image")))

    def declare(name: str, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    inputs = [declare("image", 1, 3, SIZE, SIZE)]
    outputs = [declare("logits", 1, 100, 92), declare("pred_boxes", 1, 100, 4)]
    graph = helper.make_graph(net.nodes, "detr", inputs, outputs, net.constants)
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def write_labels(path: Path) -> None:
    """A name a line, for each column of the logits but the last, which means "no object"."""
    names = json.loads(download("config.json").read_bytes())["id2label"]
    path.write_text("".join(f"{names[str(index)]}\n" for index in range(len(names))))
