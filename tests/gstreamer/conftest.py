import functools
import os
import re
import subprocess
from pathlib import Path

import onnx
import pytest
import scenes
from pipelines import Gst, Pipeline

import amble


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session", autouse=True)
def gstreamer():
    Gst.init([])
    assert Gst.ElementFactory.find("amble"), "run these through ./dev, which sets GST_PLUGIN_PATH"


@pytest.fixture(autouse=True)
def no_complaints(capfd):
    """GLib reports a misuse of its API, or a wrong order of events, on standard error."""
    yield
    assert not re.findall(r".*(?:CRITICAL|WARNING) \*\*.*", capfd.readouterr().err)


@pytest.fixture(scope="session")
def stock_overlay(gstreamer):
    if not Gst.ElementFactory.find("objectdetectionoverlay"):
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("needs objectdetectionoverlay, which ./dev test takes from Debian")


@pytest.fixture(scope="session")
def package_of(tmp_path_factory):
    """Compiles one of scenes.MODELS, once."""

    @functools.cache
    def compiled(name):
        make, task = scenes.MODELS[name]
        source = tmp_path_factory.mktemp("model") / "scene.onnx"
        onnx.save(make(), source)
        colors = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
        frames = [scenes.frame(0, color) | scenes.frame(4, color) for color in colors]
        frames[0][:] = 255
        options = {"task": task, "format": "rgb", "trial": False}
        options |= {"color": "rgb", "mean": [0] * 3, "std": [255] * 3, "fit": "letterbox"}
        return amble.compile(source, source.with_suffix(".amble"), frames, **options)

    return compiled


@pytest.fixture
def launch(package_of):
    """Starts a pipeline whose text has AMBLE for the element, and stops it after the test."""
    started = []

    def start(text, model="boxes", properties="", playing=True):
        element = f'amble name=amble model="{package_of(model)}" {properties}'
        started.append(Pipeline(text.replace("AMBLE", element)))
        if playing:
            started[-1].play()
        return started[-1]

    yield start
    for pipeline in started:
        pipeline.set_state(Gst.State.NULL)


@pytest.fixture(scope="session")
def blank_device(root, tmp_path_factory):
    library = tmp_path_factory.mktemp("device") / "libamble_device_blank.so"
    source = Path(__file__).with_name("blank_device.c")
    command = [os.environ["CC"], "-shared", "-fPIC", f"-I{root}/include", source, "-o", library]
    subprocess.run(command, check=True)
    return library
