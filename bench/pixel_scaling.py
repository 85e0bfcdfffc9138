"""Counts how often one photo is enough for `amble run` to find a model's preprocessing.

Usage: pixel_scaling.py [STEP]. It tries every STEP-th calibration photo, each alone.
"""

import re
import sys
from collections import Counter

from models import FLAGS, SHARED, amble, model_path

_UNIT = "rgb --mean 0 --std 255"
_CENTRED = "rgb --mean 127.5 --std 127.5"
_IMAGENET = "rgb --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375"
_PLAIN = "bgr --mean 0 --std 1"
# The models whose files do not state their scaling, with the one that each was trained with.
TRAINED_WITH = {
    "yolov5n": _UNIT,
    "deimv2-atto": _UNIT,
    "yolo-fastest-v2": "bgr --mean 0 --std 255",
    "yolox-nano": _PLAIN,
    "yunet-320": _PLAIN,
    "ultraface-rfb-320": _CENTRED,
    "blazeface": _CENTRED,
    "picodet-s-320": _IMAGENET,
    "pan-skin": _IMAGENET,
}


def main() -> None:
    step = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    photos = sorted((SHARED / "photos" / "calibration").iterdir())[::step]
    print("| Model | Right | Wrong | Refused |\n|---|---|---|---|")
    for name, right in TRAINED_WITH.items():
        anchors = FLAGS[name][-2:] if "--anchors" in FLAGS[name] else []
        counts: Counter[str] = Counter()
        for photo in photos:
            done = amble("run", model_path(name), photo, *anchors)
            chosen = re.search(r"chose --color (.*?) --fit", done.stderr)
            if done.returncode != 0:
                counts["refused"] += 1
                print(name, photo.name, done.stderr, file=sys.stderr)
            else:
                counts["right" if chosen and chosen[1] == right else "wrong"] += 1
        print(f"| `{name}` | {counts['right']} | {counts['wrong']} | {counts['refused']} |")


if __name__ == "__main__":
    main()
