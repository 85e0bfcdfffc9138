"""Gives Rockchip's quantizer the ranges that Amble has chosen and checked.

The compiler reads QDQ graphs too, but then it fuses fewer layers, and crashes on some attention
blocks. So it gets the float graph, and the ranges go into the file that its hybrid quantization
writes for users to edit.
"""

from pathlib import Path

import onnx
from onnx import numpy_helper
from ruamel.yaml import YAML


def qdq_ranges(core: Path) -> dict[str, tuple[float, float]]:
    """The lowest and the highest value of each activation's codes, which are uint8."""
    graph = onnx.load(core).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    ranges = {}
    for node in graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear") or node.input[0] in constants:
            continue
        step, zero = (float(numpy_helper.to_array(constants[name])) for name in node.input[1:])
        # An input keeps its name before it is rounded, and a computed value after.
        name = node.input[0] if node.op_type == "QuantizeLinear" else node.output[0]
        ranges[name] = (-zero * step, (255 - zero) * step)
    return ranges


def impose_ranges(settings_file: Path, ranges: dict[str, tuple[float, float]]) -> None:
    """Tensors that the compiler has made up keep the ranges of its own calibration."""
    yaml = YAML(typ="safe")
    settings = yaml.load(settings_file)
    for name, entry in settings["quantize_parameters"].items():
        # The graph's inputs and outputs are listed as floats, and again as codes with a suffix.
        known = ranges.get(name) or ranges.get(name.removesuffix("_int8"))
        if known and entry["dtype"] == "int8":
            entry["min"], entry["max"] = [known[0]], [known[1]]
    yaml.dump(settings, settings_file)
