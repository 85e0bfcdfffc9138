"""The shared models as TFLite, against each model's own file in float. `-s` prints the counts."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
MODELS = [
    "ultraface-rfb-320",
    "yolo11n-320",
    "yolo11n-face-qdq",
    "yolo11n-pose",
    "yolo26n",
    "yolov5n",
    "yolov8n",
    "yolov8n-seg-320",
    "yolox-nano",
]
# What the files do not say, so that both sides read photos alike.
STATED = {
    "ultraface-rfb-320": ["--mean=127", "--std=128", "--fit=stretch"],
    "yolox-nano": ["--color=bgr", "--std=1", "--fit=top-left"],
}

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the models in ../shared")


def amble(*arguments):
    done = subprocess.run(["amble", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def detections(model, conf, *flags):
    photos = sorted((SHARED / "photos/val/images").glob("*.jpg"))[:32]
    lines = amble("run", model, *photos, "--conf", conf, *flags, "--json").stdout.splitlines()
    return [json.loads(line)["detections"] for line in lines]


def is_same(first, second):
    boxes = np.array([first["box"], second["box"]])
    shared = np.prod(np.maximum(boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0), 0))
    overlap = shared / (np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum() - shared)
    return first["class"] == second["class"] and overlap > 0.5


def build(name, toolchain, package):
    photos = sorted((SHARED / "photos/calibration").glob("*.jpg"))[:8]
    flags = *(f"--calibrate={photo}" for photo in photos), "--toolchain", toolchain
    flags += (*STATED.get(name, []),)
    return amble("compile", SHARED / f"models/{name}.onnx", *flags, "-o", package).stderr


@pytest.mark.parametrize("name", MODELS)
def test_litert_finds_the_float_detections(name, tmp_path):
    build(name, "litert", tmp_path / "a.amble")
    expected = detections(SHARED / f"models/{name}.onnx", 0.4, *STATED.get(name, []))
    found = [
        any(is_same(wanted, each) for each in given)
        for frame, given in zip(expected, detections(tmp_path / "a.amble", 0.25), strict=True)
        for wanted in frame
    ]
    print(f"\n{name}: {sum(found)} of {len(found)}")
    assert found and sum(found) >= 0.95 * len(found)


@pytest.mark.parametrize("name", MODELS)
def test_vela_puts_every_layer_on_the_npu(name, tmp_path):
    assert "vela left no layer on the CPU" in build(name, "vela", tmp_path / "a.amble")
