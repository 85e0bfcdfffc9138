"""Packages on Qualcomm's HTP simulator, through the device onnxruntime:QNN."""

import json
import os
from pathlib import Path

import pytest
from test_litert_and_vela import SHARED, amble, is_same

LIBRARY = Path(
    os.environ.get("AMBLE_TOOLCHAINS", ""), "qnn/onnxruntime_qnn/libonnxruntime_providers_qnn.so"
)

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the models in ../shared")


@pytest.mark.parametrize(("name", "count"), [("ultraface-rfb-320", 16), ("yolo11n-320", 4)])
def test_the_simulator_finds_the_float_detections(name, count, tmp_path):
    model, package = SHARED / f"models/{name}.onnx", tmp_path / "a.amble"
    flags = ["--fit", "stretch", "--mean", 127, "--std", 128] if "ultraface" in name else []
    amble("compile", model, *flags, "--calibrate", SHARED / "photos/calibration", "-o", package)
    photos = sorted((SHARED / "photos/val/images").glob("*.jpg"))[:count]

    def run(*arguments):
        # The simulator prints a banner, which must not come between the results.
        lines = amble("run", *arguments, *photos, "--json").stdout.splitlines()
        return [json.loads(line)["detections"] for line in lines]

    expected = run(model, *flags, "--conf", 0.4)
    given = run(package, "--conf", 0.25, "--device", f"onnxruntime:QNN,library={LIBRARY}")
    frames = zip(expected, given, strict=True)
    found = [
        any(is_same(wanted, each) for each in got) for frame, got in frames for wanted in frame
    ]
    print(f"\n{name}: {sum(found)} of {len(found)}")
    assert found and sum(found) >= 0.9 * len(found)
