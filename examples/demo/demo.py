"""Compiles a trained detector, draws its boxes on sample photos, then times Amble's decoder."""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import detr
import head
import numpy as np
import skimage
from numpy.typing import NDArray

import amble

# These come with scikit-image. The photos that are shown take no part in calibration.
SHOWN = ["chelsea.png", "coffee.png", "motorcycle_left.png"]
CALIBRATION = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "coins.png",
    "grass.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "rocket.jpg",
]


def say(text: str) -> None:
    print(text, flush=True)


def copy_samples(names: list[str], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copyfile(Path(skimage.__file__).parent / "data" / name, folder / name)


def run_amble(folder: Path, *arguments: str) -> None:
    say(f"$ amble {' '.join(arguments)}")
    status = subprocess.run(["amble", *arguments], cwd=folder).returncode
    if status != 0:
        sys.exit(status)


def detect_in_photos(folder: Path) -> None:
    say(f"1. Downloading {detr.REPOSITORY} (167 MB) and writing it as ONNX")
    try:
        detr.write_model(folder / "detr.onnx")
        detr.write_labels(folder / "labels.txt")
    except OSError as error:
        sys.exit(f"demo: cannot get the model from Hugging Face: {error}")
    copy_samples(CALIBRATION, folder / "calibration")
    copy_samples(SHOWN, folder / "photos")

    say("\n2. Finding what its outputs mean, splitting it, and quantizing its core to int8")
    inputs = ["detr.onnx", "--calibrate", "calibration", "--labels", "labels.txt"]
    run_amble(folder, "compile", *inputs, *detr.PREPROCESSING, "-o", "detr.amble")
    say("As on many NPUs, the ResNet runs on the device and the transformer stays on the host.")

    say("\n3. Running it on the emulator")
    run_amble(folder, "run", "detr.amble", "photos", "--conf", "0.8", "--draw", "pictures")
    say(f"The pictures are in {folder / 'pictures'}")


def median_microseconds(decoder: amble.Decoder, frames: list[list[NDArray[np.int8]]]) -> float:
    """Times each frame with its buffers in the cache."""
    times = []
    for frame in frames:
        decoder(frame)
        for _ in range(20):
            start = time.perf_counter()
            decoder(frame)
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def compare_decoders(folder: Path) -> None:
    say("\n4. Raw int8 buffers to boxes, for a YOLOv8-shaped head (untrained, on generated frames)")
    head.write_build(folder / "head")
    frames = [head.make_frame(seed) for seed in range(8)]
    dense = amble.Decoder(folder / "head", engine="onnxruntime")
    fused = amble.Decoder(folder / "head", engine="fused")

    detections = 0
    for frame in frames:
        expected, found = dense(frame), fused(frame)
        np.testing.assert_array_equal(found.classes, expected.classes)
        np.testing.assert_allclose(found.scores, expected.scores, rtol=0, atol=1e-5)
        np.testing.assert_allclose(found.boxes, expected.boxes, rtol=0, atol=0.02)
        detections += len(found.scores)

    slow, fast = median_microseconds(dense, frames), median_microseconds(fused, frames)
    say(f"ONNX Runtime   {slow:7,.0f} µs a frame")
    say(f"Amble, fused   {fast:7,.0f} µs a frame, {slow / fast:.0f} times faster")
    say(f"The results are the same: {detections} detections in {len(frames)} frames.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    default = Path(__file__).resolve().parents[2] / "build" / "demo"
    parser.add_argument("--output", type=Path, default=default, help="the folder to work in")
    folder = parser.parse_args().output
    folder.mkdir(parents=True, exist_ok=True)
    detect_in_photos(folder)
    compare_decoders(folder)


if __name__ == "__main__":
    main()
