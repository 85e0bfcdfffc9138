"""The accuracy of compiled models on the shared validation photos, beside their float models.

For a detector that is box mAP. For a segmenter it is each plane's IoU with the float model's.

./dev python bench/accuracy.py [MODEL...] [--target NAME] [--photos COUNT]
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from models import FLAGS, SHARED, amble, model_path, output_of, write_host_target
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
SEGMENTERS = ["pan-skin"]
VALIDATION = SHARED / "photos" / "val"
CALIBRATION = SHARED / "photos" / "calibration"


def mean_average_precision(package: Path) -> float:
    photos, truth = VALIDATION / "images", VALIDATION / "boxes.json"
    report = json.loads(output_of("eval", package, photos, "--truth", truth, "--json"))
    return 100 * float(report["map"])


def planes(package: Path) -> dict[tuple[str, int], NDArray[np.bool_]]:
    """The mask of each photo and class that has any pixels."""
    masks = {}
    lines = output_of("run", package, VALIDATION / "images", "--conf", 0.5, "--json")
    for frame in map(json.loads, lines.splitlines()):
        for region in frame["regions"]:
            runs = region["mask"]["counts"]
            masks[frame["input"], region["class"]] = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return masks


def compare_planes(exact: Path, rounded: Path) -> str:
    own, other = planes(exact), planes(rounded)
    ratios = []
    for plane in sorted({label for _, label in own}):
        keys = [key for key in own.keys() | other.keys() if key[1] == plane]
        pairs = [(own.get(key, np.False_), other.get(key, np.False_)) for key in keys]
        ratios.append(sum((a & b).sum() for a, b in pairs) / sum((a | b).sum() for a, b in pairs))
    return "IoU " + ", ".join(f"{ratio:.3f}" for ratio in ratios)


def compare_boxes(exact: Path, rounded: Path) -> str:
    before, after = mean_average_precision(exact), mean_average_precision(rounded)
    return f"mAP {before:.2f} in float, {after:.2f} compiled ({after - before:+.2f})"


def measure(model: str, target: str, photos: list[Path], folder: Path) -> str:
    exact, rounded = folder / "float.amble", folder / "model.amble"
    source = model_path(model), *FLAGS[model]
    calibration = [word for photo in photos for word in ("--calibrate", photo)]
    start = time.monotonic()
    done = amble("compile", *source, *calibration, "--target", target, "-o", rounded)
    seconds = time.monotonic() - start
    loss = re.search(r"a loss of ([\d.]+)", done.stderr)
    if loss is None:
        return done.stderr.splitlines()[-1]
    summary = f"{seconds:4.0f} s, loss {loss[1]}, "
    if done.returncode != 0:
        return summary + "refused"
    host = write_host_target(folder / "float.json")
    output_of("compile", *source, "--calibrate", CALIBRATION, "--target", host, "-o", exact)
    return summary + (compare_planes if model in SEGMENTERS else compare_boxes)(exact, rounded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DETECTORS + SEGMENTERS, metavar="MODEL")
    parser.add_argument("--target", default="generic")
    parser.add_argument("--photos", type=int, default=32, help="how many to calibrate with")
    arguments = parser.parse_args()
    photos = sorted(CALIBRATION.glob("*.jpg"))[: arguments.photos]
    with tempfile.TemporaryDirectory() as name:
        for model in arguments.models:
            print(f"{model:<18}{measure(model, arguments.target, photos, Path(name))}", flush=True)


if __name__ == "__main__":
    main()
