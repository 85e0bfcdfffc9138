"""Writes timm's trained ResNet-18 as an ONNX file, from its weights alone and without PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

REPOSITORY = "timm/resnet18.a1_in1k"
LABELS_REPOSITORY = "microsoft/resnet-50"  # timm's files do not name ImageNet's classes.
PREPROCESSING = ["--fit", "crop", "--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]


class Builder:
    def __init__(self, weights: dict[str, NDArray[np.float32]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, op: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Adds a node whose inputs are names or constants, and returns its output's name."""
        output = f"{op}{len(self.nodes)}"
        names = []
        for index, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}.{index}")
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, names[-1]))
        self.nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def convolution(self, x: str, name: str, norm: str, stride: int) -> str:
        """A convolution with the batch normalisation after it folded in."""
        w = self.weights
        gain = w[f"{norm}.weight"] / np.sqrt(w[f"{norm}.running_var"] + 1e-5)
        kernel = w[f"{name}.weight"] * gain[:, None, None, None]
        bias = w[f"{norm}.bias"] - w[f"{norm}.running_mean"] * gain
        pad = kernel.shape[-1] // 2
        return self.node("Conv", x, kernel, bias, strides=[stride] * 2, pads=[pad] * 4)

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.node("Relu", self.convolution(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.convolution(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride != 1:
            x = self.convolution(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", self.node("Add", x, y))


def write_model(path: Path) -> None:
    net = Builder(load_file(hf_hub_download(REPOSITORY, "model.safetensors")))
    x = net.node("Relu", net.convolution("image", "conv1", "bn1", 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer in (1, 2, 3, 4):
        x = net.block(x, f"layer{layer}.0", 1 if layer == 1 else 2)
        x = net.block(x, f"layer{layer}.1", 1)
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    x = net.node("Gemm", x, net.weights["fc.weight"], net.weights["fc.bias"], transB=1)
    net.nodes.append(helper.make_node("Softmax", [x], ["probabilities"]))

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
    result = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [1, 1000])
    graph = helper.make_graph(net.nodes, "resnet18", [image], [result], net.constants)
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def write_task(path: Path) -> None:
    config = json.loads(Path(hf_hub_download(LABELS_REPOSITORY, "config.json")).read_bytes())
    labels = [config["id2label"][str(index)].split(",")[0] for index in range(1000)]
    task = {"task": "classify", "top_k": 3, "labels": labels}
    path.write_text(json.dumps(task))
