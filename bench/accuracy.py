"""Box mAP of compiled detectors on the shared validation photos, beside their float models.

./dev python bench/accuracy.py [MODEL...] [--target NAME]
"""

import argparse
import json
import tempfile
from pathlib import Path

from models import FLAGS, SHARED, model_path, output_of, write_host_target

DETECTORS = [
    "yolov8n",
    "yolo11n-320",
    "yolov8n-seg-320",
    "yolo26n",
    "yolov5n",
    "yolox-nano",
    "deimv2-atto",
    "yolo11n-pose",
]
VALIDATION = SHARED / "photos" / "val"


def mean_average_precision(package: Path) -> float:
    photos, truth = VALIDATION / "images", VALIDATION / "boxes.json"
    report = json.loads(output_of("eval", package, photos, "--truth", truth, "--json"))
    return 100 * float(report["map"])


def measure(model: str, folder: Path, *flags: object) -> float:
    package = folder / "model.amble"
    output_of("compile", model_path(model), "-o", package, *FLAGS[model], *flags)
    return mean_average_precision(package)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DETECTORS, metavar="MODEL")
    parser.add_argument("--target", default="generic")
    arguments = parser.parse_args()
    photos = SHARED / "photos" / "calibration"
    print(f"{'model':<18}{'float':>8}{arguments.target:>9}{'loss':>7}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        host = write_host_target(folder / "float.json")
        for model in arguments.models:
            exact = measure(model, folder, "--target", host)
            rounded = measure(model, folder, "--target", arguments.target, "--calibrate", photos)
            print(f"{model:<18}{exact:8.2f}{rounded:9.2f}{exact - rounded:7.2f}", flush=True)


if __name__ == "__main__":
    main()
