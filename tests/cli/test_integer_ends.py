"""ONNX files that take and give integer codes, as converters from TFLite write them."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

# Pixels are scaled to -1 to 1. Codes are transposed as they come in, between layers and at the end.
MODEL = """<ir_version: 9, opset_import: ["" : 17]>
g (int8[1,8,8,3] image) => (int8[1,5] scores)
  <float a = {0.0078431}, float b = {0.05}, float c = {0.00390625}, int8 z = {-1},
   int8 low = {-128}, int64[2] flat = {1, 5}> {
  planes = Transpose<perm = [0, 3, 1, 2]>(image)
  x = DequantizeLinear(planes, a, z)
  first = Conv(x, w1)
  q = QuantizeLinear(first, b, z)
  turned = Transpose<perm = [0, 1, 3, 2]>(q)
  d = DequantizeLinear(turned, b, z)
  second = Conv(d, w2)
  r = QuantizeLinear(second, b, z)
  logits = DequantizeLinear(r, b, z)
  probabilities = Softmax<axis = 1>(logits)
  codes = QuantizeLinear(probabilities, c, low)
  scores = Reshape(codes, flat)
}"""
PHOTO = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)


@pytest.fixture
def work(tmp_path):
    cv2.imwrite(tmp_path / "photo.png", PHOTO[..., ::-1])
    (tmp_path / "task.json").write_text('{"task": "classify", "scores": "scores[0, :]"}')
    return tmp_path


def save(folder, text):
    model = parser.parse_model(text)
    random = np.random.default_rng(1)
    for name, shape, size in (("w1", (2048, 3, 1, 1), 0.6), ("w2", (5, 2048, 8, 8), 0.004)):
        values = random.normal(0, size, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def expected_scores(model):
    codes = np.clip(np.rint((PHOTO / 127.5 - 1) / 0.0078431) - 1, -128, 127).astype(np.int8)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    found = onnxruntime.InferenceSession(model, options).run(None, {"image": codes[None]})[0]
    return (found[0].astype(np.float32) + 128) / 256


def scores_of(amble, model, photo, *flags):
    [frame] = amble.json("run", model, photo, *flags)
    return {entry["class"]: entry["score"] for entry in frame["classes"]}


def test_codes_are_read_as_the_values_that_they_stand_for(amble, work):
    model = save(work, MODEL)
    expected = expected_scores(model)
    found = scores_of(amble, model, work / "photo.png", "--task", work / "task.json")
    assert len(found) == 5 and expected.max() > 0.3
    assert found == pytest.approx(dict(enumerate(expected)), abs=0.03)


def test_moved_codes_do_not_split_the_core(amble, work):
    model, package = save(work, MODEL), work / "model.amble"
    stages = amble.json("inspect", model, "--target", "generic")[0]["stages"]
    assert [stage["kind"] for stage in stages].count("device") == 1
    amble("compile", model, "--task", work / "task.json", "-o", package)
    found = scores_of(amble, package, work / "photo.png")
    assert found == pytest.approx(dict(enumerate(expected_scores(model))), abs=0.05)
    amble("verify", package, work / "photo.png", "--against", model)


def test_codes_with_no_single_scale_are_refused(amble, work):
    mixed = MODEL.replace("int8[1,5] scores", "int8[1,10] scores").replace("{1, 5}", "{1, 10}")
    mixed = mixed.replace(
        "scores = Reshape(codes", "j = Concat<axis = 1>(codes, r) scores = Reshape(j"
    )
    error = amble.error("run", save(work, mixed), work / "photo.png", "--task", work / "task.json")
    assert "output 'scores' holds integer codes" in error


def test_an_unusual_range_of_codes_needs_the_mean_and_std(amble, work):
    model = save(work, MODEL.replace("0.0078431", "0.11"))
    flags = "--task", work / "task.json", "-o", work / "model.amble"
    assert "--mean and --std" in amble.error("compile", model, *flags)
    amble("compile", model, *flags, "--mean", "128", "--std", "9")
