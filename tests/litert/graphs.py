"""Small ONNX graphs, rounded after every layer as Amble's cores are, but without its quantizer."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def make(shape, body, **constants):
    """A float model from lines of ONNX's text form, which read `x` and write `y`."""
    text = f"""<ir_version: 9, opset_import: ["" : 20]>
               g (float[{",".join(map(str, shape))}] x) => (float y) {{ {body} }}"""
    model = onnx.parser.parse_model(text)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def evaluate(model, x):
    """The value of every node, from ONNX Runtime."""
    whole = onnx.ModelProto.FromString(model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output]
    whole.graph.ClearField("output")
    whole.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(whole.SerializeToString(), options)
    return dict(zip(names, session.run(names, {model.graph.input[0].name: x}), strict=True))


def quantized(model, x):
    """Gives every value the codes that span what it holds for the input `x`."""
    first = model.graph.input[0].name
    values = {first: x, **evaluate(model, x)}
    result = onnx.ModelProto.FromString(model.SerializeToString())
    graph = result.graph
    graph.ClearField("node")
    graph.ClearField("value_info")

    def round_off(name, source, target):
        low, high = min(values[name].min(), 0), max(values[name].max(), 0)
        step, codes = np.float32((high - low) / 255), [f"{name}_step", f"{name}_zero"]
        graph.initializer.append(numpy_helper.from_array(step, codes[0]))
        graph.initializer.append(numpy_helper.from_array(np.uint8(round(-low / step)), codes[1]))
        graph.node.append(helper.make_node("QuantizeLinear", [source, *codes], [f"{name}_q"]))
        graph.node.append(helper.make_node("DequantizeLinear", [f"{name}_q", *codes], [target]))

    round_off(first, first, "rounded")
    for node in model.graph.node:
        graph.node.append(node)
        graph.node[-1].input[:] = ["rounded" if name == first else name for name in node.input]
        graph.node[-1].output[:] = [f"{name}_exact" for name in node.output]
        for name in node.output:
            round_off(name, f"{name}_exact", name)
    return result
