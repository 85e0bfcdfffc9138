"""Trained models with raw heads, run as they are, against decoders written by hand."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import onnx.utils
import onnxruntime
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CONF = 0.3
FASTEST_ANCHORS = "12.64,19.39,37.88,51.48,55.71,138.31,126.91,78.23,131.57,214.55,279.92,258.87"
V5_ANCHORS = "10,13,16,30,33,23,30,61,62,45,59,119,116,90,156,198,373,326"


def outputs_of(model, pixels, channels_last=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    tensor = pixels if channels_last else pixels.transpose(2, 0, 1)
    return session.run(None, {session.get_inputs()[0].name: tensor[None].astype(np.float32)})


def grid(side, strides):
    """The x and y of each cell, and its stride."""
    rows = [(x, y, s) for s in strides for y in range(side // s) for x in range(side // s)]
    return np.split(np.array(rows, float), [2], axis=1)


def corners(centres, sizes):
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def yolox(model, bgr):
    rows = outputs_of(model, bgr)[0][0]
    cell, stride = grid(416, [8, 16, 32])
    boxes = corners((rows[:, :2] + cell) * stride, np.exp(rows[:, 2:4]) * stride)
    return boxes, rows[:, 4:5] * rows[:, 5:]


def yunet(model, bgr):
    outputs = outputs_of(model, bgr)
    face, objectness, rows = (np.hstack(outputs[i : i + 3])[0] for i in (0, 3, 6))
    cell, stride = grid(320, [8, 16, 32])
    return corners((rows[:, :2] + cell) * stride, np.exp(rows[:, 2:]) * stride), face * objectness


def picodet(model, bgr):
    pixels = (bgr[..., ::-1] - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]
    outputs = outputs_of(model, pixels)
    weights = np.exp(np.hstack(outputs[4:]).reshape(-1, 4, 8))
    sides = weights @ np.arange(8) / weights.sum(2)
    cell, stride = grid(320, [8, 16, 32, 64])
    boxes = np.hstack([cell + 0.5 - sides[:, :2], cell + 0.5 + sides[:, 2:]]) * stride
    return boxes, np.hstack(outputs[:4])[0]


def fastest(model, bgr):
    rows = outputs_of(model, bgr / 255)[0]
    cell, stride = (values.repeat(3, 0) for values in grid(352, [16, 32]))
    fine, coarse = np.array(FASTEST_ANCHORS.split(","), float).reshape(2, 3, 2)
    anchors = np.vstack([np.tile(fine, (22 * 22, 1)), np.tile(coarse, (11 * 11, 1))])
    p = rows[:, :12].reshape(-1, 4)
    boxes = corners((2 * p[:, :2] - 0.5 + cell) * stride, (2 * p[:, 2:]) ** 2 * anchors)
    return boxes, rows[:, 12:15].reshape(-1, 1) * rows[:, 15:].repeat(3, 0)


def blazeface(model, bgr):
    outputs = outputs_of(model, bgr[..., ::-1] / 127.5 - 1, channels_last=True)
    centres = [
        ((grid(128, [stride])[0] + 0.5) * stride).repeat(boxes, 0)
        for stride, boxes in ((8, 2), (16, 6))
    ]
    rows = np.hstack(outputs[2:])[0]
    scores = 1 / (1 + np.exp(-np.hstack(outputs[:2])[0].clip(-50, 50)))
    return corners(rows[:, :2] + np.vstack(centres), rows[:, 2:4]), scores


def photo_of_side(shared, folder, side):
    """A photo of the input's size, so that it makes no difference how it is fitted."""
    bgr = cv2.imread(str(shared / "photos/free/astronaut.png"))
    bgr = cv2.resize(bgr, (side, side), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(folder / "photo.png"), bgr)
    return folder / "photo.png", bgr


def assert_rows_of(found, boxes, scores, side):
    """The best row comes first, and each detection is some row's box, class and score."""
    assert found[0]["score"] == pytest.approx(scores.max(), abs=1e-3)
    for detection in found:
        distances = np.abs(boxes.clip(0, side) - detection["box"]).max(1)
        differences = np.abs(scores[:, detection["class"]] - detection["score"])
        assert ((distances < 0.1) & (differences < 1e-3)).any(), detection


@pytest.mark.parametrize(
    ("name", "side", "decode", "flags"),
    [
        ("yolox-nano", 416, yolox, []),
        ("yunet-320", 320, yunet, []),
        ("picodet-s-320", 320, picodet, []),
        ("yolo-fastest-v2", 352, fastest, ["--anchors", FASTEST_ANCHORS]),
        ("blazeface", 128, blazeface, []),
        ("blazeface", 128, blazeface, ["--task", EXAMPLES / "blazeface_head.json"]),
    ],
)
def test_a_raw_head_gives_the_boxes_of_a_decoder_written_by_hand(
    amble, shared, tmp_path, name, side, decode, flags
):
    model = shared / "models" / f"{name}.onnx"
    photo, bgr = photo_of_side(shared, tmp_path, side)
    (frame,) = amble.json("run", model, photo, "--conf", CONF, "--engine", "fused", *flags)
    assert_rows_of(frame["detections"], *decode(model, bgr), side)


def test_four_photos_that_fire_few_cells_still_decide_the_head(amble, shared, tmp_path):
    model = shared / "models/yolo-fastest-v2.onnx"
    photos = sorted((shared / "photos/calibration").glob("*.jpg"))[:4]
    flags = "--color=bgr", "--fit=stretch", "--anchors", FASTEST_ANCHORS
    amble(
        "compile", model, *(f"--calibrate={p}" for p in photos), *flags, "-o", tmp_path / "a.amble"
    )
    photo, bgr = photo_of_side(shared, tmp_path, 352)
    (frame,) = amble.json("run", tmp_path / "a.amble", photo)
    boxes, scores = fastest(model, bgr)
    best = boxes[scores.max(1).argmax()].clip(0, 352)
    assert frame["detections"][0]["box"] == pytest.approx(best, abs=35)


def test_missing_anchors_are_asked_for(amble, shared):
    photo = shared / "photos/free/astronaut.png"
    error = amble.error("run", shared / "models/yolo-fastest-v2.onnx", photo)
    assert "--anchors W,H,... with 6 pairs" in error


def cut_before_the_decode(model, path):
    """Saves the model up to the last convolutions of its head, with its outputs reversed."""
    whole = onnx.shape_inference.infer_shapes(onnx.load(model))
    graph = whole.graph
    late = set()
    outputs = []
    for node in reversed(graph.node):
        if late and not late.intersection(node.output):
            continue
        if node.op_type == "Conv" and "dfl" not in node.name:
            outputs += node.output
        elif late or graph.output[0].name in node.output:
            late.update(node.input)
    outputs += [output.name for output in graph.output[1:]]
    onnx.save(onnx.utils.Extractor(whole).extract_model([graph.input[0].name], outputs), path)
    return path


@pytest.mark.parametrize(
    ("name", "side", "classes", "flags"),
    [
        ("yolov5n", 640, 80, ["--anchors", V5_ANCHORS]),
        ("yolo11n-320", 320, 80, []),
        ("yolo11n-pose", 640, 1, []),
        ("yolov8n-seg-320", 320, 80, []),
    ],
)
def test_a_model_cut_before_its_decode_gives_the_boxes_of_the_whole(
    amble, shared, tmp_path, name, side, classes, flags
):
    model = shared / "models" / f"{name}.onnx"
    photo, bgr = photo_of_side(shared, tmp_path, side)
    cut = cut_before_the_decode(model, tmp_path / "cut.onnx")
    (frame,) = amble.json("run", cut, photo, "--conf", CONF, "--engine", "fused", *flags)
    rows = outputs_of(model, bgr[..., ::-1] / 255)[0][0]
    if flags:
        scores = rows[:, 4:5] * rows[:, 5:]
    else:
        rows = rows.T
        scores = rows[:, 4 : 4 + classes]
    found = frame["detections"]
    assert_rows_of(found, corners(rows[:, :2], rows[:, 2:4]), scores, side)
    assert ("mask" in found[0]) == ("seg" in name)
    if "pose" in name:
        expected = rows[scores.argmax(), 5:]
        assert np.ravel(found[0]["keypoints"]) == pytest.approx(expected, abs=0.1)
