"""What a task can say, against NumPy and ONNX Runtime: fused, on ONNX Runtime, and with no tail."""

import json

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import amble

ENGINES = ["fused", "onnxruntime"]
WIDTH, HEIGHT = 96, 64


def decoder_for(folder, graph, task, engine, inputs):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> {graph}')
    onnx.save(model, folder / "tail.onnx")
    tensors = [amble.TensorSpec(name, "float32", values.shape) for name, values in inputs.items()]
    return amble.Decoder(
        folder / "tail.onnx", task, engine, tensors=tensors, input_size=(WIDTH, HEIGHT)
    )


def identity_decoder(folder, x, task, engine="fused"):
    shape = list(x.shape)
    graph = f"tail (float{shape} x) => (float{shape} y) {{ y = Identity(x) }}"
    return decoder_for(folder, graph, task, engine, {"x": x})


def dense(folder, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "tail.onnx", options).run(None, {"x": x})[0]


def noise(*shape):
    return np.random.default_rng(0).normal(0, 2, shape).astype(np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def detect(**keys):
    return {"task": "detect", "boxes": "y[0, *, :4]", "scores": "y[0, *, 4:]", "nms": False} | keys


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("box_format", "numbers"),
    [
        ("cxcywh", [0.25, 0.5, 0.25, 0.5]),
        ("xyxy", [0.125, 0.25, 0.375, 0.75]),
        ("yxyx", [0.25, 0.125, 0.75, 0.375]),
        ("xywh", [0.125, 0.25, 0.25, 0.5]),
    ],
)
def test_box_formats(tmp_path, engine, box_format, numbers):
    x = np.float32([[[*numbers, 0.9]]])
    results = identity_decoder(
        tmp_path, x, detect(box_format=box_format, box_units="fraction"), engine
    )([x])
    assert results.boxes.tolist() == [[12, 16, 36, 48]]


@pytest.mark.parametrize(
    ("keys", "point"),
    [
        ({"box_units": "fraction"}, [48, 16]),
        ({"box_units": "fraction", "keypoint_units": "pixels"}, [0.5, 0.25]),
        ({"keypoint_units": "fraction"}, [48, 16]),
        ({"keypoint_units": "fraction", "keypoint_format": "yx"}, [24, 32]),
    ],
)
def test_keypoints_have_their_own_units_and_order(tmp_path, keys, point):
    x = np.float32([[[1, 1, 1, 1, 0.9, 0.5, 0.25, 0.75]]])
    task = detect(scores="y[0, *, 4]", keypoints="y[0, *, 5:]", **keys)
    assert identity_decoder(tmp_path, x, task)([x]).keypoints.tolist() == [[[*point, 0.75]]]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("columns", [2, 7])
@pytest.mark.parametrize("activation", [sigmoid, softmax])
@pytest.mark.parametrize("background", ["none", "first", "last"])
def test_logits_and_background(tmp_path, engine, columns, activation, background):
    keys = {"activation": activation.__name__, "background": background}
    classes = {"none": slice(None), "first": slice(1, None), "last": slice(-1)}[background]
    x = noise(1, 100, 4 + columns)
    scores = activation(x[0, :, 4:])[:, classes]
    rows = [row for row in np.argsort(-scores.max(1)) if scores[row].max() > 0.4]
    decoder = identity_decoder(tmp_path, x, detect(box_format="xyxy", **keys), engine)
    results = decoder([x], 0.4)
    assert decoder.class_count == scores.shape[1]
    assert results.classes.tolist() == scores[rows].argmax(1).tolist()
    np.testing.assert_allclose(results.scores, scores[rows].max(1), atol=1e-6)
    np.testing.assert_array_equal(results.boxes, x[0, rows, :4])

    results = identity_decoder(
        tmp_path, x, {"task": "classify", "scores": "y[0, 0, 4:]"} | keys, engine
    )([x])
    assert results.classes.tolist() == np.argsort(-scores[0])[:5].tolist()
    np.testing.assert_allclose(results.scores, np.sort(scores[0])[::-1][:5], atol=1e-6)


def test_the_objectness_of_logits_is_a_logit(tmp_path):
    x = np.float32([[[1, 1, 1, 1, 2, 1, -1]]])
    task = detect(objectness="y[0, *, 4]", scores="y[0, *, 5:]", activation="sigmoid")
    assert identity_decoder(tmp_path, x, task)([x]).scores == pytest.approx(
        [sigmoid(2) * sigmoid(1)]
    )


def test_a_softmax_is_applied_after_the_graphs_top_k(tmp_path):
    """The TopK ranks rows by their highest logit, which is not the order of their probabilities."""
    graph = """tail (float[1, 100, 9] x) => (float[1, 10, 9] y)
    <int64[1] zero = {0}, int64[1] two = {2}, int64[1] four = {4}, int64[1] ten = {10}> {
      logits = Slice(x, four, ten, two)
      best = ReduceMax<keepdims = 0>(logits, two)
      unused, top = TopK(best, ten)
      rows = Squeeze(top, zero)
      y = Gather<axis = 1>(x, rows)
    }"""
    x = noise(1, 100, 9)
    decoder = decoder_for(
        tmp_path, graph, detect(activation="softmax", background="last"), "auto", {"x": x}
    )
    expected = np.sort(softmax(dense(tmp_path, x)[0, :, 4:])[:, :-1].max(1))[::-1]
    np.testing.assert_allclose(decoder([x], 0).scores, expected, atol=1e-6)


def segmenter(planes, nodes, inner="{planes}, 16, 24", outer="{planes}, 64, 96"):
    inner, outer = (shape.format(planes=planes) for shape in (inner, outer))
    return f"""tail (float[1, {inner}] x) => (float[1, {outer}] y)
    <float[4] planar = {{1, 1, 4, 4}}, float[4] packed = {{1, 4, 4, 1}}> {{ {nodes} }}"""


ENLARGE = 'Resize<mode = "linear">'


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("planes", [1, 3])
@pytest.mark.parametrize(
    ("nodes", "activation"),
    [
        (f"big = {ENLARGE}(x, , planar) y = Sigmoid(big)", "none"),
        (f"small = Sigmoid(x) y = {ENLARGE}(small, , planar)", "none"),
        (f"y = {ENLARGE}(x, , planar)", "sigmoid"),
    ],
)
def test_planes_are_masks_of_their_own(tmp_path, engine, planes, nodes, activation):
    x = noise(1, planes, 16, 24)
    task = {"task": "segment", "activation": activation} | (
        {"independent_planes": True} if planes > 1 else {}
    )
    decoder = decoder_for(tmp_path, segmenter(planes, nodes), task, engine, {"x": x})
    likely = dense(tmp_path, x)[0]
    likely = sigmoid(likely) if activation == "sigmoid" else likely
    results = decoder([x], 0.6)
    for plane in range(planes):
        clear = np.abs(likely[plane] - 0.6) > 1e-5
        assert (results.mask(plane) == (likely[plane] > 0.6))[clear].all()
    assert (
        results.class_map == np.where(likely.max(0) > 0.6, likely.argmax(0), 0xFFFF)
    ).mean() > 0.999

    last = planes - 1
    results = decoder([x], 0.6, classes=[last], class_conf=[0.8] * planes)
    assert (results.mask(last) == (likely[last] > 0.8)).mean() > 0.999
    assert np.unique(results.class_map).tolist() == [last, 0xFFFF]


def test_a_mask_leaves_out_what_a_crop_hid(tmp_path):
    x = np.ones((1, 1, HEIGHT, WIDTH), np.float32)
    results = identity_decoder(tmp_path, x, {"task": "segment"})([x], source=(200, 64), fit="crop")
    assert np.flatnonzero(results.mask(0).all(0)).tolist() == list(range(52, 148))
    assert results.mask(0).sum() == (results.class_map == 0).sum() == WIDTH * HEIGHT


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("inner", "nodes"),
    [
        (
            "{planes}, 16, 24",
            f"big = {ENLARGE}(x, , planar) y = Transpose<perm = [0, 2, 3, 1]>(big)",
        ),
        ("16, 24, {planes}", f"big = {ENLARGE}(x, , packed) y = Softmax(big)"),
    ],
)
def test_channels_last_segmentation(tmp_path, engine, inner, nodes):
    x = noise(1, 5, 16, 24) if inner.startswith("{") else noise(1, 16, 24, 5)
    graph = segmenter(5, nodes, inner, "64, 96, {planes}")
    decoder = decoder_for(
        tmp_path, graph, {"task": "segment", "scores": "y[0, *, *, :]"}, engine, {"x": x}
    )
    assert (decoder([x]).class_map == dense(tmp_path, x)[0].argmax(2)).mean() > 0.999


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (detect(scores="y[0, *, 4]", background="first"), "two columns"),
        (detect(scores="y[0, *, 4]", activation="softmax"), "two columns"),
        (detect(independent_planes=True), "means nothing"),
        (detect(graph_nms={"iou": 45}), "from 0 to 1"),
        ({"task": "segment", "background": "first"}, "like any other"),
        ({"task": "segment", "activation": "softmax"}, "several planes"),
    ],
)
def test_contradictory_tasks_are_refused(tmp_path, task, message):
    with pytest.raises(amble.Error, match=message):
        identity_decoder(tmp_path, noise(1, 10, 6), task)


def test_a_task_keeps_its_keys():
    nms = {"conf": 0.25, "iou": 0.5, "max_detections": 9, "max_per_class": 3, "multi_label": True}
    keys = detect(box_format="yxyx", activation="softmax", background="last", graph_nms=nms)
    keys |= {"keypoint_units": "pixels", "keypoint_format": "yx"}
    assert json.loads(amble.Task(**keys).to_json()) == keys
