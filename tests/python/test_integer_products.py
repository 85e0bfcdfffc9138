"""8-bit products of the widths that ONNX Runtime 1.24 gets wrong on AMX, against exact sums."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import amble

SCALED = "q, step, zero, w, w_step, w_zero, y_step, zero"
# The shapes of the input, of the weights, and of the weights' scales and zero points.
CASES = {
    f"QLinearConv({SCALED}, bias)": ((1, 64, 8, 8), (24, 64, 1, 1), (24,)),
    f"QLinearConv<group = 2, pads = [1, 1, 1, 1]>({SCALED})": ((1, 16, 8, 8), (36, 8, 3, 3), ()),
    f"QLinearMatMul({SCALED})": ((1, 64, 64), (64, 56), ()),
    "ConvInteger(q, w, zero, w_zero)": ((1, 64, 7, 7), (64, 64, 1, 1), ()),
    "MatMulInteger(q, w, zero, w_zero)": ((1, 64, 64), (64, 24), (24,)),
}


def save_product(path, product):
    """Returns an input, and the output that ONNX's reference implementation gives for it."""
    shape, weights, parameters = CASES[product]
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 18]>
        g (float[{",".join(map(str, shape))}] x) => (float[] y)
        <float step = {{0.5}}, uint8 zero = {{120}}, float y_step = {{64}}> {{
            q = QuantizeLinear(x, step, zero)  codes = {product}  y = Cast<to = 1>(codes) }}"""
    )
    for name, values in {
        "w": random.integers(0, 256, weights, np.uint8),
        "w_step": np.float32(random.choice([0.125, 0.0625], parameters)),
        "w_zero": random.integers(120, 136, parameters, np.uint8),
        "bias": random.integers(-9000, 9000, weights[0], np.int32),
    }.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    onnx.save(model, path)
    x = np.float32(random.integers(-60, 60, shape))
    # The reference has QuantizeLinear only from opset 19 on, where it means the same.
    model.opset_import[0].version = 19
    return x, ReferenceEvaluator(model).run(None, {"x": x})[0]


@pytest.mark.parametrize("product", CASES)
def test_every_column_is_right(tmp_path, product):
    x, expected = save_product(path := tmp_path / "model.onnx", product)
    with amble.load(path, task={"task": "raw"}) as model:
        found = model(tensors=[x]).tensors["y"]
    np.testing.assert_array_equal(found, expected)


def test_verify_does_not_take_the_fault_for_the_truth(tmp_path):
    x, _ = save_product(path := tmp_path / "model.onnx", next(iter(CASES)))
    np.save(sample := tmp_path / "x.npy", x)
    package = amble.compile(path, tmp_path / "model.amble", [{"x": x}], task={"task": "raw"})
    command = ["amble", "verify", package, sample, "--against", path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
