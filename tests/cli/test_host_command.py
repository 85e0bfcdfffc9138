"""The command for boards gives the whole command's results on packages, and explains the rest."""

import json
import subprocess

import pytest
from tiles import box, found, picture, save


def on_board(*arguments, status=0):
    """Returns what the command prints: its results, or its error."""
    command = ["amble_host_command", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(scope="module")
def recorded(amble, model, tmp_path_factory):
    """A photo with a green tile, and the device's outputs on it."""
    photo = save(tmp_path_factory.mktemp("board") / "photo.png", picture(4))
    amble("run", model, photo, "--record", photo.with_suffix(".bin"))
    return photo, photo.with_suffix(".bin")


def test_it_runs_decodes_and_times_a_package(model, recorded):
    photo, frames = recorded
    device = ["--device", f"replay:{frames}", "--json"]
    assert found(json.loads(on_board("run", model, photo, *device))) == [(box(4), 1)]
    decoded = on_board("decode", model, frames, "--frame-size", "192x128", "--json")
    assert found(json.loads(decoded)) == [(box(4), 1)]
    assert json.loads(on_board("bench", model, "--frames", 3, *device))["frames"] == 3


def test_it_inspects_a_package_as_the_whole_command_does(amble, model):
    assert json.loads(on_board("inspect", model, "--json")) == amble.json("inspect", model)[0]
    assert on_board("inspect", model) == amble("inspect", model).stdout


def test_it_says_what_needs_the_full_distribution(model, recorded):
    photo, frames = recorded
    source = model.with_suffix(".onnx")
    for arguments, what in [
        (["compile", source, "--calibrate", photo], "`amble compile`"),
        (["convert", "--help"], "`amble convert`"),
        (["eval"], "`amble eval`"),
        (["verify", model, photo, "--against", source], "comparing a package"),
        (["run", source, photo], "which is not a package"),
        (["inspect", source], "which is not a package"),
        (["run", model, photo, "--color", "bgr"], "a package's preprocessing"),
        (["decode", model, frames, "--task", model.with_name("task.json")], "a package's task"),
    ]:
        message = on_board(*arguments, status=1)
        assert what in message and "needs the full distribution" in message
    assert "has no emulator" in on_board("run", model, photo, status=1)
