"""ONNX's own node tests, for every operator that Amble traces or rewrites, on both engines.

At a test's own opset the answer is ONNX's. At each earlier opset where the operator meant something
else, it is what ONNX Runtime gives for the same file.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_node_cases import earlier_meanings, load_cases, run_on_onnx_runtime

import amble

TRACER = Path(__file__).resolve().parents[2] / "src/fuse/trace"
TRACED = {
    op
    for path in TRACER.glob("*_rules.cc")
    for op in re.findall(r'\{"([A-Z]\w+)",', path.read_text())
}
# Reading or compiling a model rewrites these, though the tracer has no rule for them.
REWRITTEN = {
    "AveragePool",
    "ConvTranspose",
    "GridSample",
    "Hardmax",
    "LayerNormalization",
    "LpPool",
    "Scatter",
    "Upsample",
}


# The C++ build of ONNX Runtime is older than the Python one, and lacks these.
NO_KERNEL = {("LpNormalization", 22)}


@pytest.fixture(scope="module")
def cases():
    return load_cases()


def agree(found, expected):
    if found.shape != expected.shape or found.dtype != expected.dtype:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    slack = 2e-3 if expected.dtype == np.float16 else 1e-4
    return np.allclose(found, expected, slack, slack, equal_nan=True)


def answers(case):
    """The outputs that count as right: ONNX Runtime's, and ONNX's where the two differ."""
    try:
        found = run_on_onnx_runtime(case.model(), {"feed": case.feed()})
    except Exception:  # It has no one class of errors.
        return []
    return [found] if case.outputs is None else [found, case.outputs]


def faults(case, right, path):
    onnx.save(case.model(), path)
    x = case.feed()
    tensors = [amble.TensorSpec("feed", x.dtype.name, x.shape)]
    for engine in ("auto", "onnxruntime"):
        if engine == "onnxruntime" and (case.node.op_type, case.opset) in NO_KERNEL:
            continue
        label = f"{case.name} at opset {case.opset} on {engine}"
        try:
            results = amble.Decoder(path, {"task": "raw"}, engine, tensors=tensors)([x]).tensors
        except amble.Error as error:
            yield f"{label}: {error}"
            continue
        found = [results[output] for output in case.node.output]
        if not any(all(map(agree, found, expected)) for expected in right):
            yield f"{label}: {found[0].ravel()[:8]}, not {right[0][0].ravel()[:8]}"


def test_the_tracers_operators_are_found():
    assert {"Add", "Mean", "Resize", "TopK", "MaxPool", "Softmax"} <= TRACED


@pytest.mark.parametrize("op", sorted(TRACED | REWRITTEN))
def test_operator(op, cases, tmp_path):
    found, tried = [], 0
    for case in cases[op]:
        earlier = (case.at(schema) for schema in earlier_meanings(op, case.opset))
        for form in [case, *filter(None, earlier)]:
            if right := answers(form):
                tried += 1
                found += faults(form, right, tmp_path / "node.onnx")
    assert not found, "\n".join(found)
    assert tried > 0
