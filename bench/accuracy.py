"""The accuracy of compiled models on the shared validation photos, beside their float models.

./dev python bench/accuracy.py [MODEL...] [--target NAME...] [--photos COUNT...] [--results DIR]

Each model, target and number of calibration photos is one cell. A cell is written to DIR as it
ends, and is not measured again while its file is there, so a long run can be stopped and resumed.
Empty DIR after a change to Amble.
"""

import argparse
import functools
import hashlib
import itertools
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from models import FLAGS, SHARED, amble, model_path, output_of
from numpy.typing import NDArray

DETECTORS = [
    "yolov8n",
    "yolo11n-320",
    "yolov8n-seg-320",
    "yolo26n",
    "yolov5n",
    "yolox-nano",
    "deimv2-atto",
    "yolo11n-pose",
    "picodet-s-320",
    "yolo-fastest-v2",
]
# The photos have no labels for these, so they are compared with their own float results.
FACE_DETECTORS = ["ultraface-rfb-320", "yunet-320", "blazeface"]
SEGMENTERS = ["pan-skin"]
PHOTOS = SHARED / "photos" / "val" / "images"
LABELS = SHARED / "photos" / "val" / "boxes.json"
CALIBRATION = sorted((SHARED / "photos" / "calibration").glob("*.jpg"))
CONF = 0.5
SURE_FACE = 0.7

Record = dict[str, Any]
# A model's file, followed by the flags that it needs.
Subject = list[Any]


def remembered(file: Path, measure: Callable[[], Any]) -> Any:
    if not file.exists():
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def frames(subject: Subject) -> list[Record]:
    lines = output_of("run", *subject, PHOTOS, "--conf", CONF, "--json").splitlines()
    return [json.loads(line) for line in lines]


def box_map(subject: Subject) -> float:
    report = json.loads(output_of("eval", *subject, PHOTOS, "--truth", LABELS, "--json"))
    return 100 * float(report["map"])


def best_overlaps(own: list[Record], other: list[Record]) -> list[float]:
    """For each sure detection of `own`, its highest IoU with one of `other` in the same photo."""
    overlaps = []
    for frame, twin in zip(own, other, strict=True):
        boxes = np.array([each["box"] for each in twin["detections"]]).reshape(-1, 4)
        for box in (np.array(d["box"]) for d in frame["detections"] if d["score"] >= SURE_FACE):
            sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
            shared = sides.clip(0).prod(axis=1)
            areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod()
            overlaps.append(float((shared / (areas - shared)).max(initial=0)))
    return overlaps


def face_agreement(exact: list[Record], rounded: list[Record]) -> Record:
    kept = best_overlaps(exact, rounded)
    return {
        "faces": len(kept),
        "lost": sum(overlap < 0.5 for overlap in kept),
        "new": sum(overlap < 0.5 for overlap in best_overlaps(rounded, exact)),
        "median_iou": float(np.median(kept)),
    }


def planes(results: list[Record]) -> dict[tuple[str, int], NDArray[np.bool_]]:
    """The mask of each photo and class that has any pixels."""
    masks = {}
    for frame in results:
        for region in frame["regions"]:
            runs = region["mask"]["counts"]
            masks[frame["input"], region["class"]] = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return masks


def plane_overlaps(exact: list[Record], rounded: list[Record]) -> list[float]:
    own, other = planes(exact), planes(rounded)
    ratios = []
    for plane in sorted({label for _, label in own}):
        keys = [key for key in own.keys() | other.keys() if key[1] == plane]
        pairs = [(own.get(key, np.False_), other.get(key, np.False_)) for key in keys]
        ratios.append(sum((a & b).sum() for a, b in pairs) / sum((a | b).sum() for a, b in pairs))
    return ratios


def scores(model: str, package: Path, results: Path) -> Record:
    original = [model_path(model), *FLAGS[model]]
    in_float = results / f"{model}.float.json"
    if model in DETECTORS:
        before = remembered(in_float, lambda: box_map(original))
        return {"float_map": before, "map": box_map([package])}
    exact, rounded = remembered(in_float, lambda: frames(original)), frames([package])
    if model in SEGMENTERS:
        return {"overlaps": plane_overlaps(exact, rounded)}
    return face_agreement(exact, rounded)


def arithmetic_of(package: Path) -> str:
    """A digest of the nodes and constants that the results depend on.

    Two targets often give packages that differ only in the layouts of their buffers and in gates,
    which change no result. Such packages are scored once.
    """
    digest = hashlib.sha256()
    with zipfile.ZipFile(package) as archive:
        plan = json.loads(archive.read("amble.json"))
        digest.update(json.dumps([plan.get("preprocessing"), plan.get("task")]).encode())
        needed = set(plan["outputs"])
        for stage in reversed(plan["stages"]):
            if "file" not in stage:  # It only changes layouts and types.
                needed.update(stage["inputs"])
                continue
            graph = onnx.load_from_string(archive.read(stage["file"])).graph
            for node in reversed(graph.node):
                if needed.intersection(node.output):
                    needed.update(node.input)
                    digest.update(node.SerializeToString())
            for constant in graph.initializer:
                if constant.name in needed:
                    digest.update(constant.SerializeToString())
    return digest.hexdigest()[:16]


def processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(model: str, target: str, count: int, results: Path) -> Record:
    package = results / f"{model}.{target}.{count}.amble"
    flags = *FLAGS[model], *(f"--calibrate={photo}" for photo in CALIBRATION[:count])
    start = processor_seconds()
    done = amble("compile", model_path(model), *flags, "--target", target, "-o", package)
    cell: Record = {"seconds": processor_seconds() - start, "messages": done.stderr.splitlines()}
    if loss := re.search(r"a loss of ([\d.]+)", done.stderr):
        cell["loss"] = float(loss[1])
    if done.returncode != 0:
        return cell | {"refused": True}
    digest = arithmetic_of(package)
    found = remembered(results / f"{model}.{digest}.json", lambda: scores(model, package, results))
    return cell | {"arithmetic": digest, **found}


def summary(cell: Record) -> str:
    if "loss" not in cell:
        return str(cell["messages"][-1])
    start = f"{cell['seconds']:4.0f} s, loss {cell['loss']:.3f}, "
    if "refused" in cell:
        return start + "refused"
    if "overlaps" in cell:
        return start + "IoU " + ", ".join(f"{ratio:.3f}" for ratio in cell["overlaps"])
    if "faces" in cell:
        words = "{lost} of {faces} faces lost, {new} new, median IoU {median_iou:.3f}"
        return start + words.format(**cell)
    before, after = cell["float_map"], cell["map"]
    return start + f"mAP {before:.2f} in float, {after:.2f} compiled ({after - before:+.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = DETECTORS + FACE_DETECTORS + SEGMENTERS
    parser.add_argument("models", nargs="*", default=everything, metavar="MODEL")
    parser.add_argument("--target", nargs="+", default=["generic"])
    parser.add_argument("--photos", nargs="+", type=int, default=[32], help="to calibrate with")
    parser.add_argument("--results", type=Path, metavar="DIR", help="keeps cells and packages")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = arguments.results or Path(scratch)
        results.mkdir(parents=True, exist_ok=True)
        for case in itertools.product(arguments.models, arguments.target, arguments.photos):
            file = results / "{}.{}.{}.json".format(*case)
            cell = remembered(file, functools.partial(measure, *case, results))
            print("{:<18} {:<8} {:>2} photos".format(*case), summary(cell), flush=True)


if __name__ == "__main__":
    main()
