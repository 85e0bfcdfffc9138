import signal
from pathlib import Path

import onnx
import pytest
import toy

import amble

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    if not (ROOT.parent / "shared").is_dir():
        pytest.skip("needs the models and cases in ../shared")
    return ROOT.parent / "shared"


@pytest.fixture(scope="session")
def onnx_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("toy") / "toy.onnx"
    onnx.save(toy.model(), path)
    return path


@pytest.fixture(scope="session")
def package(onnx_file):
    output = onnx_file.with_suffix(".amble")
    return amble.compile(onnx_file, output, [toy.frame()], format="rgb", task=toy.TASK)


@pytest.fixture(scope="session")
def buffers(package):
    """The emulated device's raw outputs for the default frame."""
    with amble.Context() as context:
        return context.load_model(package).run([amble.Preprocessor(package)(toy.frame(), "rgb")])
