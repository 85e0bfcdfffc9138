"""The shared models, with the flags that each needs, for the scripts beside this one."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
TARGETS = ["generic", "metis", "mla", "versal", "akida", "rk3588", "hailo8"]

_RAW_BGR = ["--color", "bgr", "--std", "1", "--fit", "top-left"]
_IMAGENET = ["--fit", "stretch", "--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]
_FASTEST_ANCHORS = "12.64,19.39,37.88,51.48,55.71,138.31,126.91,78.23,131.57,214.55,279.92,258.87"


def _example(name: str) -> list[str]:
    folder = ROOT / "examples"
    return ["--tail", f"{folder}/{name}_tail.onnxtxt", "--task", f"{folder}/{name}_task.json"]


FLAGS = {
    "yolov8n": [],
    "yolo11n-320": [],
    "yolo11n-pose": [],
    "yolov8n-seg-320": [],
    "yolo26n": [],
    "yolov5n": [],
    "yolo11n-face-qdq": [],
    "yolo11n-pose-qdq": [],
    "ultraface-rfb-320": ["--fit", "stretch", "--mean", "127", "--std", "128"],
    "yolox-nano": _RAW_BGR + _example("yolox"),
    "yunet-320": _RAW_BGR + _example("yunet"),
    "blazeface": ["--mean", "127.5", "--std", "127.5", *_example("blazeface")],
    "pan-skin": _IMAGENET,
    "picodet-s-320": _IMAGENET,
    "yolo-fastest-v2": ["--color", "bgr", "--fit", "stretch", "--anchors", _FASTEST_ANCHORS],
    "deimv2-atto": ["--fit", "stretch", "--constant", "orig_target_sizes=320,320"],
    "mnist": [],
}


def model_path(name: str) -> Path:
    return SHARED / "models" / f"{name}.onnx"


def amble(*arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["amble", *map(str, arguments)], capture_output=True, text=True, check=False
    )


def output_of(*arguments: object) -> str:
    """What the command prints. Ends the script if it fails."""
    done = amble(*arguments)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return done.stdout
