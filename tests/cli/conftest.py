"""Fixtures for tests that run the `amble` command, which ./dev puts on the path."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from tiles import compile_tiles

SHARED = Path(__file__).resolve().parents[3] / "shared"


class Amble:
    def __call__(self, *arguments, status=0, cwd=None):
        """Runs the command, checks its exit status and returns the finished process."""
        done = subprocess.run(
            ["amble", *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=600
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments):
        """The objects that the command prints with --json, one for each line."""
        return [json.loads(line) for line in self(*arguments, "--json").stdout.splitlines()]

    def error(self, *arguments, status=1):
        """The one line with which the command fails, after any notes and warnings."""
        *before, last = self(*arguments, status=status).stderr.splitlines()
        assert all(line.startswith(("amble: note:", "amble: warning:")) for line in before), before
        assert last.startswith("amble: error: ")
        return last


@pytest.fixture(scope="session")
def amble():
    return Amble()


@pytest.fixture(scope="session")
def model(amble, tmp_path_factory):
    """The package of tiles.py, beside its tiles.onnx, task.json and calibration photos."""
    return compile_tiles(amble, tmp_path_factory.mktemp("tiles"), batch=1)


@pytest.fixture(scope="session")
def bare_command(tmp_path_factory):
    """A folder that has the command and none of its modules, as a wheel does."""
    folder = tmp_path_factory.mktemp("bare") / "bin"
    folder.mkdir()
    shutil.copy(shutil.which("amble"), folder)
    return folder


@pytest.fixture(params=["native", "python"])
def media(request, monkeypatch):
    """Runs a test with OpenCV and FFmpeg, and again with Pillow and PyAV."""
    if request.param == "python":
        monkeypatch.setenv("PATH", str(request.getfixturevalue("bare_command")), os.pathsep)


@pytest.fixture(scope="session")
def shared():
    """The folder of models, photos and cases beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the models and cases in ../shared")
    return SHARED
