"""Runs the Python examples, and the Python blocks of docs/reference/python.md."""

import json
import re
import shutil
import subprocess
import sys

import cv2
import pytest
import toy


@pytest.fixture
def workplace(onnx_file, package, tmp_path, monkeypatch):
    """A folder with the files that the pages name."""
    shutil.copy(onnx_file, tmp_path / "model.onnx")
    shutil.copy(package, tmp_path / "model.amble")
    (tmp_path / "task.json").write_text(json.dumps(toy.TASK))
    (tmp_path / "photos").mkdir()
    cv2.imwrite(str(tmp_path / "photos" / "a.png"), toy.frame()[..., ::-1])
    monkeypatch.chdir(tmp_path)


def test_the_python_page_runs(root, workplace, buffers, capsys):
    blocks = re.findall(
        r"```python\n(.*?)```", (root / "docs/reference/python.md").read_text(), re.DOTALL
    )
    exec("\n".join(blocks), {"vendor_run": lambda _inputs: buffers})
    printed = capsys.readouterr().out
    assert printed.startswith("red 0.95") and printed.count("['red', 'green']") == 2
    assert printed.count('"label": "red"') == 1 and '"label": "green"' not in printed
    assert cv2.imread("drawn.png").shape == toy.frame().shape


def test_the_three_ways_agree(root, shared):
    case = shared / "cases" / "yolov8n"
    command = [sys.executable, root / "examples/python/three_ways.py", case, case / "frames.bin"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.count("4 detections") == 3
