"""Compares Amble on TFLite files with LiteRT running each whole file.

python bench/tflite_files.py speed     the tail alone, on LiteRT and fused
python bench/tflite_files.py results   detections on the labelled photos
"""

import contextlib
import io
import json
import sys
import timeit
from pathlib import Path
from typing import Any

import cv2
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import amble

SHARED = Path(__file__).resolve().parents[2] / "shared"
FILES = SHARED / "models" / "tflite"
Rows = np.ndarray[Any, Any]  # Left, top, right and bottom as fractions, then a score and a class.


def started(contents: bytes, **options: bool) -> Any:
    interpreter = Interpreter(model_content=contents, num_threads=1, **options)
    interpreter.allocate_tensors()
    return interpreter


def run_whole(interpreter: Any, pixels: Rows) -> list[Rows]:
    (image,) = interpreter.get_input_details()
    scale, zero = image["quantization"]
    codes = pixels if image["dtype"] == np.uint8 else np.round(pixels / 255 / scale) + zero
    interpreter.set_tensor(image["index"], codes.astype(image["dtype"])[None])
    interpreter.invoke()
    outputs = []
    for output in interpreter.get_output_details():
        scale, zero = output["quantization"]
        outputs.append((interpreter.get_tensor(output["index"])[0] - float(zero)) * (scale or 1))
    return outputs


def resized(photo: Path, interpreter: Any) -> Rows:
    _, height, width, _ = interpreter.get_input_details()[0]["shape"]
    pixels: Any = cv2.imread(str(photo))
    return np.ascontiguousarray(cv2.resize(pixels, (width, height))[..., ::-1])


def tail_alone(contents: bytes, feeds: list[int]) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(contents, 0)
    graph, late, operators = model.subgraphs[0], set(feeds), []
    for operator in graph.operators:
        if late.intersection(operator.inputs):
            late.update(operator.outputs)
            operators.append(operator)
    graph.inputs, graph.operators, model.signatureDefs = feeds, operators, []
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def speed(path: Path) -> None:
    whole = started(path.read_bytes(), experimental_preserve_all_tensors=True)
    run_whole(whole, resized(SHARED / "photos" / "free" / "astronaut.png", whole))
    decoder = amble.Decoder(path, engine="fused")
    indices = {tensor["name"]: tensor["index"] for tensor in whole.get_tensor_details()}
    feeds = [indices[tensor.name] for tensor in decoder.tensors]
    buffers = [whole.get_tensor(index) for index in feeds]
    tail = started(tail_alone(path.read_bytes(), feeds))
    for index, buffer in zip(feeds, buffers, strict=True):
        tail.set_tensor(index, buffer)
    dense, fused = (
        min(timeit.repeat(call, number=1, repeat=200)) * 1e6
        for call in (tail.invoke, lambda: decoder(buffers))
    )
    print(f"{path.stem}: LiteRT {dense:.0f} µs, fused {fused:.0f} µs, {dense / fused:.0f} times")


def whole_rows(outputs: list[Rows]) -> Rows:
    if len(outputs) == 4:
        return np.column_stack([outputs[0][:, [1, 0, 3, 2]].clip(0, 1), outputs[2], outputs[1]])
    centres, sizes, scores = outputs[0][:2].T, outputs[0][2:4].T, outputs[0][4:]
    best, classes = scores.max(0), scores.argmax(0)
    boxes = np.hstack([centres - sizes / 2, sizes])
    kept = list(cv2.dnn.NMSBoxesBatched((boxes * 640).tolist(), best, classes, 0.001, 0.7))[:300]
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
    return np.column_stack([corners, best, classes])[kept]


def is_among(row: Rows, rows: Rows) -> bool:
    boxes = rows[rows[:, 5] == row[5], :4]
    sides = np.minimum(boxes[:, 2:], row[2:4]) - np.maximum(boxes[:, :2], row[:2])
    shared = sides.clip(0).prod(1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1) + (row[2:4] - row[:2]).prod()
    return bool(np.any(shared > 0.7 * (areas - shared)))


def mean_precision(truth: Any, found: dict[int, Rows], categories: list[int]) -> float:
    entries = []
    for image, rows in found.items():
        size = np.tile([truth.imgs[image]["width"], truth.imgs[image]["height"]], 2)
        for *box, score, label in rows:
            x0, y0, x1, y1 = np.multiply(box, size)
            entry = {"image_id": image, "category_id": categories[int(label)], "score": score}
            entries.append(entry | {"bbox": [x0, y0, x1 - x0, y1 - y0]})
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, truth.loadRes(entries), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])


def results(path: Path) -> None:
    truth, whole = COCO(), started(path.read_bytes())
    truth.dataset = json.loads((SHARED / "photos" / "val" / "boxes.json").read_text())
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
    ours, theirs = {}, {}
    with amble.load(path, engine="fused", trial=False) as model:
        for number, image in truth.imgs.items():
            pixels = resized(SHARED / "photos" / "val" / "images" / image["file_name"], whole)
            theirs[number] = whole_rows(run_whole(whole, pixels))
            found = model(pixels, "rgb", conf=0.001, iou=0.7)
            ours[number] = np.column_stack([found.boxes / len(pixels), found.scores, found.classes])
        # The photos' classes are numbered without the gaps that a label file may mark.
        categories = (np.cumsum([name != "???" for name in model.task.labels]) - 1).tolist()
    again = [is_among(row, ours[n]) for n, rows in theirs.items() for row in rows if row[4] > 0.4]
    print(f"{path.stem}: finds {sum(again)} of LiteRT's {len(again)} detections above 0.4")
    for name, rows in (("LiteRT", theirs), ("Amble", ours)):
        print(f"  mAP with {name}: {mean_precision(truth, rows, categories):.3f}")


if __name__ == "__main__":
    for stem in ("ssd-mobilenet-v1", "yolov8n-int8"):
        {"speed": speed, "results": results}[sys.argv[1]](FILES / f"{stem}.tflite")
