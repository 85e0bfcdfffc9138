"""Gating on a sum of the scores: the model's own, or one that the compiler adds."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import toy
from onnx import numpy_helper

import amble

CLASSES = 80
FEATURES = 64  # Enough work for the splitter to give the first layer to the device.
GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
head (float[1,3,64,96] images) => (float[1,4,8,12] sides, float[1,80,8,12] scores{extra_output})
<int64[1] channels = {{1}}, float zero = {{0}}, float one = {{1}}> {{
  features = Conv<strides=[8,8]>(images, means)
  sides = Conv(features, side_weights, side_bias)
  logits = Conv(features, class_weights, class_bias)
  scores = Sigmoid(logits)
  {extra_nodes}
}}
"""
SUM = "total = ReduceSum(scores, channels) extra = Clip(total, zero, one)"
MEAN = "extra = ReduceMean(scores, channels)"


def save_model(folder, extra_nodes):
    """Class 3 is a red cell, and class 17 a green one."""
    extra_output = ", float[1,1,8,12] extra" if extra_nodes else ""
    proto = onnx.parser.parse_model(
        GRAPH.format(extra_output=extra_output, extra_nodes=extra_nodes)
    )
    class_weights = np.zeros((CLASSES, FEATURES, 1, 1))
    class_weights[3, 0], class_weights[17, 1] = 11, 9
    constants = {
        "means": np.eye(FEATURES, 3)[..., None, None] * np.full((8, 8), 1 / 64),
        "side_weights": np.full((4, FEATURES, 1, 1), 0.25),
        "side_bias": np.full(4, 0.5),
        "class_weights": class_weights,
        "class_bias": np.full(CLASSES, -9),
    }
    for name, value in constants.items():
        proto.graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), name))
    onnx.save(proto, folder / "head.onnx")
    return folder / "head.onnx"


def task(has_extra=True):
    columns = ["box 4", f"scores {CLASSES}"] + ["unused 1"] * has_extra
    head = {"encoding": "distances", "strides": [8], "columns": columns, "scores": "p"}
    return {"task": "detect", "head": head}


def assert_finds_both_cells(results):
    assert list(results.classes) == [3, 17]
    np.testing.assert_allclose(results.scores, [1 / (1 + np.exp(-2)), 0.5], atol=0.02)
    np.testing.assert_allclose(results.boxes, [[70, 22, 82, 34], [6, 46, 18, 58]], atol=0.1)


@pytest.mark.parametrize(("nodes", "scanned"), [(SUM, "'extra'"), (MEAN, "'scores'")])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_runtimes_buffers_are_gated_by_what_the_source_proves(tmp_path, nodes, scanned, dtype):
    model = save_model(tmp_path, nodes)
    pixels = toy.frame().transpose(2, 0, 1)[None].astype(np.float32) / 255
    values = onnxruntime.InferenceSession(model).run(None, {"images": pixels})
    specs, buffers = [], []
    for number, (value, step) in enumerate(zip(values, [0.25, 0.0036, 1 / 255], strict=True)):
        scale = {"scale": step, "zero_point": -128} if dtype == "int8" else {}
        specs.append(amble.TensorSpec(f"out{number}", dtype, value.shape, **scale))
        buffers.append((np.round(value / step) - 128).astype(np.int8) if scale else value)
    bind = {"out1": "scores", "out2": "extra"}
    decoder = amble.Decoder(model, task(), tensors=specs, bind=bind)
    assert f"a row of {scanned}" in decoder.explain()
    assert_finds_both_cells(decoder(buffers))


def summing_target(folder, block=16):
    """Like Rockchip's NPU: blocks of 16 channels, with ReduceSum but no ReduceMax."""
    profile = {
        "name": "summing",
        "quantization": {"type": "int8"},
        "inputs": [{"order": "nhwc"}],
        "outputs": [{"order": "nchwc", "block": block, "align": {"c": 2 * block}}],
        "operators": [{"ops": ["Conv", "Sigmoid", "ReduceSum", "Clip"]}],
    }
    (folder / "summing.json").write_text(json.dumps(profile))
    return str(folder / "summing.json")


@pytest.mark.parametrize(
    ("nodes", "cut", "scanned"),
    [
        ("", ["logits"], "'logits_sums'"),
        ("", ["scores"], "'scores_sums'"),
        (SUM, [], "'logits_sums'"),
    ],
)
def test_a_package_is_gated_by_one_sum(tmp_path, nodes, cut, scanned):
    options = {"task": task(bool(nodes)), "target": summing_target(tmp_path), "cut": cut}
    model, package = save_model(tmp_path, nodes), tmp_path / "head.amble"
    amble.compile(model, package, [toy.frame()], format="rgb", trial=False, **options)
    decoder = amble.Decoder(package)
    assert len(decoder.tensors) == 3
    assert f"scans 1 byte a row of {scanned}" in decoder.explain()
    with amble.Context() as context:
        buffers = context.load_model(package).run([amble.Preprocessor(package)(toy.frame(), "rgb")])
    assert_finds_both_cells(decoder(buffers))


def test_a_package_keeps_and_uses_a_sum_that_the_model_delivers(tmp_path):
    selectors = {
        "task": "detect",
        "boxes": "sides[0, :, *, *]",
        "scores": "scores[0, :, *, *]",
        "nms": False,
    }
    options = {"task": selectors, "target": summing_target(tmp_path), "cut": ["extra"]}
    model, package = save_model(tmp_path, SUM), tmp_path / "head.amble"
    amble.compile(model, package, [toy.frame()], format="rgb", trial=False, **options)
    decoder = amble.Decoder(package)
    assert "scans 1 byte a row of 'extra" in decoder.explain()
    with amble.Context() as context:
        buffers = context.load_model(package).run([amble.Preprocessor(package)(toy.frame(), "rgb")])
    assert list(decoder(buffers).classes) == [3, 17]


def split(folder, block=1, **options):
    """The folder of the head's parts, cut at its logits."""
    options |= {"task": task(False), "target": summing_target(folder, block), "cut": ["logits"]}
    model = save_model(folder, "")
    amble.write_parts(model, folder / "parts", [toy.frame()], format="rgb", trial=False, **options)
    return folder / "parts"


def run_core(core, pixels):
    session = onnxruntime.InferenceSession(core)
    values = session.run(None, {"images": pixels.transpose(2, 0, 1)[None] / np.float32(255)})
    return {port.name: value for port, value in zip(session.get_outputs(), values, strict=True)}


def as_int8(values):
    """Descriptions and buffers, as a vendor's build has them."""
    specs, buffers = [], []
    for name, value in values.items():
        step, zero = (1 / 255, -128) if name.endswith("_sums") else (1 / 16, 40)
        specs.append(amble.TensorSpec(name, "int8", value.shape, scale=step, zero_point=zero))
        buffers.append(np.clip(np.round(value / step) + zero, -128, 127).astype(np.int8))
    return specs, buffers


@pytest.mark.parametrize("qdq", [False, True])
def test_parts_get_a_sum_that_detections_confirm(tmp_path, qdq):
    parts = split(tmp_path, qdq=qdq)
    for core in parts.glob("core*.onnx"):
        values = run_core(core, toy.frame())
        sums = (1 / (1 + np.exp(-values["logits"]))).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(values["logits_sums"], sums, atol=0.05)
    specs, buffers = as_int8(run_core(parts / "core.onnx", toy.frame()))
    decoder = amble.Decoder(parts / "decoder.amble", tensors=specs)
    assert "once detections have confirmed" in decoder.explain()
    for _ in range(20):
        assert list(decoder(buffers).classes) == [3, 17]
    assert "'logits_sums'" in decoder.explain()
    assert "confirmed" not in decoder.explain()


def test_a_sum_of_sigmoids_that_the_vendor_has_clipped_loses_nothing(tmp_path):
    parts = split(tmp_path)
    values = run_core(parts / "core.onnx", toy.frame())
    values["logits_sums"] = values["logits_sums"].clip(0, 0.1)
    specs, buffers = as_int8(values)
    decoder = amble.Decoder(parts / "decoder.amble", tensors=specs)
    for _ in range(20):
        assert_finds_both_cells(decoder(buffers))
    assert "a row of 'logits' " in decoder.explain()


@pytest.mark.parametrize(
    "options", [{"gate": False}, {"block": 16}, {"block": 16, "qdq": True}], ids=str
)
def test_parts_get_no_gate_that_is_unwanted_or_has_the_size_of_the_boxes(tmp_path, options):
    parts = split(tmp_path, **options)
    for core in (parts / "core.onnx", *parts.glob("core_qdq.onnx")):
        assert len(run_core(core, toy.frame())) == 2
    specs, buffers = as_int8(run_core(parts / "core.onnx", toy.frame()))
    assert_finds_both_cells(amble.Decoder(parts / "decoder.amble", tensors=specs)(buffers))
