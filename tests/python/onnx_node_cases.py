"""The `onnx` package's tests of single nodes, carried back to each opset of their operator."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
OLDEST_OPSET = 7  # ONNX Runtime runs none before it.
NUMBER_TYPES = {np.dtype(code) for code in "?bBhHilefd"}
# Inputs whose attribute, at an earlier opset, had another name.
OLD_NAMES = {"constant_value": "value", "K": "k"}


def run_on_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def read_tensors(folder, prefix):
    paths = sorted(folder.glob(f"test_data_set_0/{prefix}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


class Case:
    """One node with values for its inputs, by name, and the outputs that ONNX gives for them."""

    def __init__(self, name, node, opset, values, outputs=None):
        self.name, self.node, self.opset = name, node, opset
        self.values, self.outputs = values, outputs

    def feed(self):
        """The first input is data, as a type that a buffer holds. The others are constants."""
        x = self.values[self.node.input[0]]
        return x.astype(np.float32) if x.dtype in (np.bool_, np.float64) else x

    def model(self):
        first, x = self.node.input[0], self.feed()
        code_of = helper.np_dtype_to_tensor_dtype
        inputs = [helper.make_tensor_value_info("feed", code_of(x.dtype), x.shape)]
        cast = helper.make_node("Cast", ["feed"], [first], to=code_of(self.values[first].dtype))
        constants = [
            numpy_helper.from_array(x, name)
            for name, x in self.values.items()
            if name in self.node.input and name != first
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.node.output]
        graph = helper.make_graph([cast, self.node], "case", inputs, outputs, constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def at(self, schema):
        """The case for an earlier form of its operator, or None if that cannot express it."""
        own = onnx.defs.get_schema(self.node.op_type, self.opset)
        attributes = {a.name: helper.get_attribute_value(a) for a in self.node.attribute}
        attributes.pop("num_outputs", None)
        inputs = []
        for place, name in enumerate(self.node.input):
            role = own.inputs[min(place, len(own.inputs) - 1)].name
            key = OLD_NAMES.get(role, role)
            if name and key in schema.attributes:
                value = self.values[name]
                is_list = schema.attributes[key].type.name.endswith("S")
                attributes[key] = value.tolist() if is_list else value.item()
            elif schema.name != "Resize" or schema.since_version > 10 or role in ("X", "scales"):
                inputs.append(name)
        while not inputs[-1]:
            inputs.pop()
        if not set(attributes) <= set(schema.attributes) or [] in attributes.values():
            return None
        node = helper.make_node(schema.name, inputs, self.node.output, **attributes)
        return Case(self.name, node, max(schema.since_version, OLDEST_OPSET), self.values)


def load_cases():
    """By operator, without what no buffer holds: other types, and tensors with no elements."""
    cases = defaultdict(list)
    for folder in sorted(FOLDER.iterdir()):
        if "_expanded" in folder.name or not (folder / "model.onnx").exists():
            continue
        model = onnx.load(folder / "model.onnx")
        ends = [*model.graph.input, *model.graph.output]
        if len(model.graph.node) != 1 or not model.graph.input or model.graph.node[0].domain:
            continue
        if not all(value.type.HasField("tensor_type") for value in ends):
            continue
        node = model.graph.node[0]
        inputs, outputs = read_tensors(folder, "input"), read_tensors(folder, "output")
        if not all(x.dtype in NUMBER_TYPES for x in [*inputs, *outputs]):
            continue
        if not all(x.size for x in [inputs[0], *outputs]):
            continue
        values = dict(zip((value.name for value in model.graph.input), inputs, strict=True))
        opset = max(model.opset_import[0].version, OLDEST_OPSET)
        cases[node.op_type].append(Case(folder.name, node, opset, values, outputs))
    return cases


def earlier_meanings(op, opset):
    """The operator's forms before `opset`, without those that only lack some element types."""

    def meaning(schema):
        return schema.doc, sorted(schema.attributes), [(i.name, i.option) for i in schema.inputs]

    later = onnx.defs.get_schema(op, opset)
    while later.since_version > OLDEST_OPSET and onnx.defs.has(op, later.since_version - 1):
        schema = onnx.defs.get_schema(op, later.since_version - 1)
        if meaning(schema) != meaning(later):
            yield schema
        later = schema
