"""What the tests of `decode` share: the cases, a NumPy decoder and the comparison of results."""

import json
import shutil

import numpy as np
import onnx
import onnx.parser

CASES = ["ultraface", "yolo11n-pose", "yolo26n", "yolov5n", "yolov8n", "yolov8n-seg"]


def read_json(path):
    return json.loads(path.read_text())


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def write_graph(path, text):
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + text), path)
    return path


def copy_case(case, folder, without=()):
    """A writable copy of a case's build, without its frames."""
    folder.mkdir(exist_ok=True)
    for name in {"manifest.json", "postprocess_graph.onnx", "task.json"} - set(without):
        shutil.copyfile(case / name, folder / name)
    return folder


def raw_frames(case):
    """For each frame, the device's padded NHWC buffers."""
    shapes = read_json(case / "manifest.json")["output_shapes"]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    calls = np.fromfile(case / "frames.bin", np.int8).reshape(-1, ends[-1])
    return [
        [part.reshape(shape) for part, shape in zip(np.split(call, ends[:-1]), shapes, strict=True)]
        for call in calls
    ]


def real_frames(case):
    """For each frame, the real values of the device's outputs, as NCHW."""
    manifest = read_json(case / "manifest.json")
    ports = list(
        zip(manifest["output_shapes_original"], manifest["dequantize_params"], strict=True)
    )
    return [
        [
            ((codes[..., : shape[1]].astype(np.float32) - zero) * np.float32(scale)).transpose(
                0, 3, 1, 2
            )
            for codes, (shape, (scale, zero)) in zip(frame, ports, strict=True)
        ]
        for frame in raw_frames(case)
    ]


def overlap(a, b):
    sides = np.maximum(0, np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]))
    return sides.prod() / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - sides.prod())


def detect(output, conf=0.25, iou=0.45):
    """The detections in a dense [1, 4 + classes, rows] tensor of centres, sizes and scores."""
    centres, sizes, scores = np.split(output[0].T.astype(np.float64), [2, 4], axis=1)
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    best, classes = scores.max(1), scores.argmax(1)
    kept = []
    for row in np.argsort(-best, kind="stable")[: np.count_nonzero(best > conf)]:
        if all(classes[k] != classes[row] or overlap(boxes[k], boxes[row]) <= iou for k in kept):
            kept.append(row)
    return [{"box": boxes[k], "score": best[k], "class": classes[k]} for k in kept]


def mask_pixels(mask):
    return np.repeat(np.arange(len(mask["counts"])) % 2, mask["counts"])


def assert_same_detections(found, expected):
    assert len(found) == len(expected)
    left = list(found)
    for want in expected:
        got = min(
            (d for d in left if d["class"] == want["class"]),
            key=lambda d, want=want: np.abs(np.subtract(d["box"], want["box"])).max(),
        )
        left.remove(got)
        np.testing.assert_allclose(got["box"], want["box"], atol=0.02, rtol=0)
        assert abs(got["score"] - want["score"]) <= 1e-5
        if "keypoints" in want:
            # The cases give confidences to four places.
            assert (
                np.abs(np.subtract(got["keypoints"], want["keypoints"])) <= [0.02, 0.02, 1e-4]
            ).all()
        if "mask" in want:
            assert got["mask"]["size"] == want["mask"]["size"]
            pixels = mask_pixels(want["mask"])
            assert np.count_nonzero(mask_pixels(got["mask"]) != pixels) <= 0.005 * pixels.sum()


def assert_same_frames(lines, expected):
    assert [line["frame"] for line in lines] == list(range(len(expected)))
    for line, detections in zip(lines, expected, strict=True):
        assert_same_detections(line["detections"], detections)


def check_case(amble, case, model, *flags, frames=None):
    """Decodes a case's frames with `model`, at each of the case's thresholds."""
    for run in read_json(case / "expected.json"):
        thresholds = ["--conf", run["conf"], "--iou", run["iou"]]
        lines = amble.json("decode", model, frames or case / "frames.bin", *thresholds, *flags)
        assert_same_frames(lines, run["frames"])
