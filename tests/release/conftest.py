"""What the installed packages are tried on. The checkout's own build makes the files."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cli")]


@pytest.fixture(scope="session")
def shared():
    folder = TESTS.parents[1] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the models and photos in ../shared")
    return folder


@pytest.fixture(scope="session")
def photo(shared):
    """A photo of a bear, and the box that COCO's labels give it."""
    labels = json.loads((shared / "photos/val/boxes.json").read_text())["annotations"]
    ((x, y, width, height),) = [label["bbox"] for label in labels if label["image_id"] == 285]
    box = np.array([x, y, x + width, y + height])
    return SimpleNamespace(path=shared / "photos/val/images/000000000285.jpg", box=box)


@pytest.fixture(scope="session")
def detector(shared, photo, tmp_path_factory):
    """The package of SSD MobileNet, beside a recording of its device's outputs on the photo."""
    package = tmp_path_factory.mktemp("detector") / "ssd.amble"
    model = shared / "models/tflite/ssd-mobilenet-v1.tflite"
    subprocess.run(["amble", "compile", model, "-o", package], check=True)
    record = ["--record", package.with_suffix(".bin")]
    subprocess.run(["amble", "run", package, photo.path, *record], check=True)
    return package
