"""The fused decoder against ONNX Runtime's own Python package, on random graphs and layouts."""

import numpy as np
import onnx
import onnxruntime
from random_graphs import RandomGraph

import amble

LAYOUTS = [("nchw", {}), ("nhwc", {}), ("nchwc", {"block": 4}), ("nhcwc", {"block": 3})]


def dense_output(model, values):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, values)[0]


def compare(seed, path):
    """Returns whether all of the tail was fused."""
    graph = RandomGraph(seed)
    model = graph.model(graph.output)
    onnx.save(model, path)
    numbers = np.random.default_rng(seed)
    tensors = []
    values = {}
    for name, shape in graph.inputs.items():
        order, options = graph.random.choice(LAYOUTS)
        dtype = graph.random.choice(["int8", "int16", "float16", "float32"])
        layout = amble.make_layout(dtype, shape, order, **options)
        tensors.append(amble.TensorSpec(name, dtype, shape, scale=1 / 32, layout=layout))
        values[name] = numbers.integers(-128, 128, shape).astype(np.float32) / 32
    decoder = amble.Decoder(path, {"task": "raw"}, tensors=tensors)
    results = decoder([amble.pack(tensor, values[tensor.name]) for tensor in tensors])
    expected = dense_output(model, values)
    tolerance = 2e-5 * max(1, np.abs(expected).max())
    message = f"seed {seed}: {onnx.printer.to_text(model.graph)}"
    actual = results.tensors[graph.output]
    np.testing.assert_allclose(actual, expected, 0, tolerance, err_msg=message, strict=True)
    return decoder.fused


def test_random_tails_give_the_dense_tensors(tmp_path):
    fused = [compare(seed, tmp_path / "tail.onnx") for seed in range(300)]
    assert sum(fused) > 280
