"""Gates that only the witness can find. Expected results come from the source model itself."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from witness_models import session_of, sigmoid

import amble

CLASSES = 6
GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
head (float[1,3,64,96] images) => (float[1,10,384] out) <int64[3] rows = {1, 10, 384}> {
  stem = Conv<strides=[4,4]>(images, stem_weights, stem_bias)
  features = Relu(stem)
  boxes = Conv(features, box_weights, box_bias)
  logits = Conv(features, class_weights, class_bias)
  scores = Sigmoid(logits)
  both = Concat<axis=1>(boxes, scores)
  out = Reshape(both, rows)
}
"""
TASK = {"task": "detect", "boxes": "out[0, 0:4, *]", "scores": "out[0, 4:, *]", "nms": False}


def split(folder, last_bias, **options):
    """Each class fires somewhere on any photo, unless the last one's bias keeps it quiet."""
    random = np.random.default_rng(3)
    stem = random.normal(size=(64, 3, 4, 4))
    class_weights = random.normal(size=(CLASSES, 64, 1, 1)) / 2
    constants = {
        "stem_weights": stem - stem.mean(axis=(2, 3), keepdims=True),
        "stem_bias": np.zeros(64),
        "box_weights": random.normal(size=(4, 64, 1, 1)),
        "box_bias": np.array([48, 32, 20, 20]),
        "class_weights": class_weights - class_weights.mean(axis=1, keepdims=True),
        "class_bias": np.array([-7] * (CLASSES - 1) + [last_bias]),
    }
    model = onnx.parser.parse_model(GRAPH)
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), name))
    onnx.save(model, folder / "head.onnx")
    options |= {"task": TASK, "cut": ["boxes", "logits"], "trial": False, "std": 255}
    amble.write_parts(folder / "head.onnx", folder / "parts", **options)
    return folder / "head.onnx", folder / "parts/decoder.amble"


def open_with_extra(model, package, extra, name, dtype):
    """A device that applies the Sigmoid, and gives `extra` of the scores as a third output."""
    session = session_of(model, ["boxes", "logits"])
    scale = {"scale": 1 / 255, "zero_point": 0} if dtype == "uint8" else {}

    def stored(values):
        return (np.round(values * 255).clip(0, 255) if scale else values).astype(dtype)

    def device(buffers):
        boxes, logits = session.run(None, {"images": buffers[0]})
        scores = stored(sigmoid(logits))
        return [stored(extra(scores / 255 if scale else scores)[:, None]), scores, boxes]

    outputs = [
        amble.TensorSpec(name, dtype, (1, 1, 16, 24), **scale),
        amble.TensorSpec("b", dtype, (1, CLASSES, 16, 24), **scale),
        amble.TensorSpec("c", "float32", (1, 4, 16, 24)),
    ]
    inputs = [amble.TensorSpec("in", "float32", (1, 3, 64, 96))]
    return amble.load(package, device, inputs=inputs, outputs=outputs)


def assert_finds_every_row(opened, model):
    pixels = np.random.default_rng(1).integers(96, 160, (64, 96, 3), np.uint8)
    pixels[:, :16] = np.random.default_rng(2).integers(0, 256, (64, 16, 3))
    feed = pixels.transpose(2, 0, 1)[None] / np.float32(255)
    best = session_of(model).run(None, {"images": feed})[0][0, 4:].max(axis=0)
    with opened:
        found = np.sort(opened(pixels, "rgb", conf=0.3).scores)[::-1]
    expected = np.sort(best[best > 0.305])[::-1]
    assert 5 <= len(expected) <= len(found)
    np.testing.assert_allclose(found[: len(expected)], expected, atol=0.003)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    ("extra", "last_bias", "is_gate"),
    [
        (lambda scores: scores.sum(axis=1).clip(0, 1), -7, True),
        (lambda scores: scores.max(axis=1), -7, True),
        (lambda scores: scores.mean(axis=1), -7, False),
        (lambda scores: scores[:, 1:].sum(axis=1), -7, False),
        (lambda scores: scores[:, :-1].sum(axis=1), -60, False),
    ],
    ids=["sum", "maximum", "mean", "sum of some", "sum of those on the photo"],
)
def test_an_extra_output_is_a_gate_if_every_class_counts(
    tmp_path, extra, last_bias, is_gate, dtype
):
    model, package = split(tmp_path, last_bias)
    opened = open_with_extra(model, package, extra, "a", dtype)
    assert ("(bound of logits)" in [spec.name for spec in opened.outputs]) == is_gate
    assert_finds_every_row(opened, model)


@pytest.mark.parametrize(("factor", "is_gate"), [(1, True), (0.2, False)])
def test_an_added_gate_is_kept_unless_the_photo_contradicts_it(tmp_path, factor, is_gate):
    profile = tmp_path / "summing.json"
    profile.write_text(
        """{"name": "summing", "quantization": {"type": "int8"}, "inputs": [{"order": "nchw"}],
        "outputs": [{"order": "nchw"}],
        "operators": [{"ops": ["Conv", "Relu", "Sigmoid", "ReduceSum"]}]}"""
    )
    model, package = split(tmp_path, -60, target=str(profile))

    def extra(scores):
        return factor * scores.sum(axis=1)

    opened = open_with_extra(model, package, extra, "logits_sums", "float32")
    assert ("logits_sums" in [spec.name for spec in opened.outputs]) == is_gate
    assert_finds_every_row(opened, model)
