"""The command, on the TFLite files in ../shared, against LiteRT running each whole file."""

import json
import subprocess

import cv2
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from flat import run_litert

import amble


def amble_json(*arguments):
    done = subprocess.run(["amble", *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def overlap(a, b):
    shared = np.prod(np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None))
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)]
    return shared / (sum(areas) - shared)


def corners(centre, size):
    return np.concatenate([centre - size / 2, centre + size / 2])


def assert_best(detections, label, score, box, score_step, least_overlap):
    best = detections[0]
    assert best["label"] == label
    assert best["score"] == pytest.approx(score, abs=score_step)
    assert overlap(np.array(best["box"]), box) > least_overlap


@pytest.fixture
def files(shared):
    return shared / "models" / "tflite"


@pytest.fixture
def photo(shared, tmp_path):
    """The RGB pixels of a person at a model's own size, and their file."""

    def at(side):
        whole = cv2.imread(str(next((shared / "photos" / "free").glob("astronaut.*"))))
        pixels = cv2.resize(whole, (side, side), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(tmp_path / "photo.png"), pixels)
        return pixels[None, :, :, ::-1], tmp_path / "photo.png"

    return at


def test_a_file_that_ends_in_the_detection_operator(files, photo):
    model, (pixels, path) = files / "ssd-mobilenet-v1.tflite", photo(300)
    boxes, classes, scores, _ = (values[0] for values in run_litert(model.read_bytes(), pixels))
    found = amble_json("run", model, path, "--engine", "fused")["detections"]
    box = np.clip(boxes[0, [1, 0, 3, 2]], 0, 1) * 300
    # The whole file rounds the logits of all its grids to one scale, and then the scores.
    assert_best(found, "person", scores[0], box, 0.012, 0.97)
    assert classes[0] == found[0]["class"]


def test_no_photos_overrule_the_task_that_a_file_defines(files, shared):
    photos = sorted((shared / "photos" / "val" / "images").iterdir())[:24]
    model = files / "ssd-mobilenet-v1.tflite"
    assert amble.Decoder(model, photos=photos).task == amble.Decoder(model).task


def test_raw_heads_go_through_the_trial(files, photo):
    model, (pixels, path) = files / "blazeface.tflite", photo(128)
    codes, logits = (
        values[0] for values in run_litert(model.read_bytes(), np.float32(pixels / 127.5 - 1))
    )
    grids = [
        (np.mgrid[:n, :n][::-1].reshape(2, -1).T.repeat(k, 0) + 0.5) * 128 / n
        for n, k in ((16, 2), (8, 6))
    ]
    row = logits.argmax()
    box = corners(np.concatenate(grids)[row] + codes[row, :2], codes[row, 2:4])
    found = amble_json("run", model, path, "--engine", "fused")["detections"]
    assert_best(found, "0", 1 / (1 + np.exp(-logits.max())), box, 1e-4, 0.999)


def test_a_raw_head_is_found_on_a_photo_with_no_large_face(files, shared, photo):
    model, room = files / "blazeface.tflite", shared / "photos/val/images/000000000139.jpg"
    _, portrait = photo(128)
    with amble.load(model, photos=[room]) as one, amble.load(model, photos=[portrait]) as other:
        pixels = cv2.imread(str(portrait))
        found, expected = one(pixels, "bgr"), other(pixels, "bgr")
        assert len(found) == 1
        np.testing.assert_array_equal(found.boxes, expected.boxes)


def test_the_first_layer_shows_centred_pixels_where_the_photos_do_not(files, shared):
    with amble.load(files / "blazeface.tflite", photos=shared / "photos" / "free") as model:
        assert list(model.preprocessing.mean) == [127.5] * 3


def test_a_decode_in_int8_and_the_same_behind_an_edge_tpu(files, photo, tmp_path):
    model, (pixels, path) = files / "yolov8n-int8.tflite", photo(640)
    whole = Interpreter(str(model), experimental_preserve_all_tensors=True)
    whole.allocate_tensors()
    (image,), (output,) = whole.get_input_details(), whole.get_output_details()
    scale, zero = image["quantization"]
    whole.set_tensor(image["index"], np.int8(np.round(pixels / 255 / scale) + zero))
    whole.invoke()
    scale, zero = output["quantization"]
    table = (whole.get_tensor(output["index"])[0] - np.float32(zero)) * scale
    best = table[:, table[4].argmax()]
    expected = "person", best[4], corners(best[:2], best[2:4]) * 640
    # One code of these logits is up to 0.055 of a score, and LiteRT's kernels differ in rounding.
    found = amble_json("run", model, path, "--engine", "fused")["detections"]
    assert_best(found, *expected, 0.06, 0.9)

    # The Edge TPU's operator stands for the layers of the same model.
    compiled = files / "yolov8n-edgetpu.tflite"
    last_of_shape = {tuple(t["shape"]): t["index"] for t in whole.get_tensor_details()}
    heads = [(1, 144, 400), (1, 40, 40, 144), (1, 80, 80, 144)]
    frames = tmp_path / "frames.bin"
    frames.write_bytes(
        b"".join(whole.get_tensor(last_of_shape[shape]).tobytes() for shape in heads)
    )
    decoded = amble_json("decode", compiled, frames, "--engine", "fused")["detections"]
    assert_best(decoded, *expected, 0.006, 0.9)


def test_a_stated_head_decodes_the_buffers_of_an_ethos_u(files, tmp_path):
    model = files / "yolo11n-224-vela.tflite"
    head = {"encoding": "distributions", "strides": [8, 16, 32], "scores": "sigmoid(p)"}
    task = {"task": "detect", "head": head | {"columns": ["box 64, scores 80"]}}
    (tmp_path / "task.json").write_text(json.dumps(task))
    buffers = [np.full((side, side, 144), -128, np.int8) for side in (28, 7, 14)]
    buffers[2][5, 9, [1, 16 + 2, 32 + 3, 48 + 4]] = 127
    buffers[2][5, 9, 64 + 17] = 46
    (tmp_path / "frames.bin").write_bytes(b"".join(buffer.tobytes() for buffer in buffers))
    found = amble_json("decode", model, tmp_path / "frames.bin", "--task", tmp_path / "task.json")
    box = (np.array([9.5, 5.5, 9.5, 5.5]) + [-1, -2, 3, 4]) * 16
    assert_best(found["detections"], "17", 1 / (1 + np.exp(-(46 - 36) * 0.1534)), box, 1e-3, 0.999)
