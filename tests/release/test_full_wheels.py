"""The wheels with the compiler, each in a Python that has only what the wheel asks for."""

import shutil

import pytest
from full_package import assert_runs_and_compiles_a_detector
from installs import ROOT, Install, assert_finds_the_bear, wheel


@pytest.fixture(scope="module", params=["cp311", "cp312"])
def laptop(request, tmp_path_factory):
    return Install(tmp_path_factory.mktemp("laptop"), request.param, wheel("amble", request.param))


def test_it_runs_and_compiles_a_detector(laptop, shared, photo):
    assert_runs_and_compiles_a_detector(laptop, shared, photo)


def test_it_runs_a_tflite_file_with_its_metadata(laptop, shared, photo):
    laptop.pip("install", "--no-compile", "ai-edge-litert", "onnx")
    model = shared / "models/tflite/ssd-mobilenet-v1.tflite"
    assert_finds_the_bear(laptop.json("run", model, photo.path)[0], photo)


def test_it_lives_beside_other_wheels(laptop):
    laptop.pip("install", "--no-compile", "onnx", "onnxruntime", "opencv-python-headless")
    for script in ["tests/python/toy.py", "tests/release/check_package.py"]:
        shutil.copy(ROOT / script, laptop.folder)
    laptop.run(laptop.python, "check_package.py")
