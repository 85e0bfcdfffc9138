"""The device `litert`, on a TFLite file that is attached to the parts of toy.py's detector."""

import gc
import json
import os
import subprocess
from pathlib import Path

import cv2
import graphs
import numpy as np
import onnx
import pytest
import toy
from ai_edge_litert.interpreter import Interpreter

import amble
from amble.toolchains.litert import device as litert
from amble.toolchains.litert.convert import convert


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("litert")
    onnx.save(toy.model(), folder / "toy.onnx")
    (folder / "task.json").write_text(json.dumps(toy.TASK))
    command = "amble convert toy.onnx --task task.json --to parts -o ."
    subprocess.run(command.split(), cwd=folder, check=True)
    core = onnx.load(folder / "core.onnx")
    pixels = np.concatenate([toy.frame()[None], toy.frame()[None] * 0 + 255], axis=1)[:, 8:72]
    sample = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
    (folder / "core.tflite").write_bytes(convert(graphs.quantized(core, sample)).file)
    amble.attach_program(folder / "decoder.amble", folder / "core.tflite", folder / "toy.amble")
    return folder / "toy.amble"


def test_it_is_the_default_for_a_tflite_program(package):
    with amble.load(package) as model:
        toy.assert_finds_the_cells(model(toy.frame(), "rgb"))
    cv2.imwrite(package.parent / "a.png", toy.frame()[..., ::-1])
    done = subprocess.run(["amble", "run", package, package.parent / "a.png"], capture_output=True)
    assert b"red" in done.stdout and b"green" in done.stdout, done.stderr


@pytest.mark.parametrize("instances", [1, 2])
def test_frames_overlap_and_no_buffer_is_copied(package, monkeypatch, instances):
    places = [(row, column) for row in range(6) for column in range(2, 12, 3)]
    with amble.load(package, "litert,threads=2", instances=instances) as model:
        gc.collect()
        for copying in ("set_tensor", "get_tensor"):
            monkeypatch.delattr(Interpreter, copying)
        results = list(model.stream((toy.frame(red=place) for place in places), "rgb"))
    corners = [[8 * column - 1, 8 * row - 1] for row, column in places]
    found = np.array([each.boxes[0, :2] for each in results])
    np.testing.assert_allclose(found, np.maximum(corners, 0), atol=0.05)


def test_memory_that_moves_is_not_lent(package, monkeypatch):
    monkeypatch.setattr(litert, "_places", lambda interpreter: [])
    toy.assert_finds_the_cells(amble.load(package)(toy.frame(), "rgb"))


def test_a_python_device_of_ones_own_can_lend_memory(package):
    toy.assert_finds_the_cells(amble.load(package, litert.Device())(toy.frame(), "rgb"))


@pytest.fixture(scope="module")
def delegate(tmp_path_factory):
    library = tmp_path_factory.mktemp("delegate") / "libidle.so"
    source = Path(__file__).with_name("idle_delegate.c")
    subprocess.run([os.environ["CC"], "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("litert:npu.so", "write litert,delegate=npu.so"),
        ("litert,threads=0", "give a whole number"),
        ("litert,thread=2", "no option 'thread'"),
        ("litert,delegate=libmissing.so", "'libmissing.so' cannot be loaded"),
        ("litert,delegate=libm.so.6", "cannot be loaded .*tflite_plugin_create_delegate"),
        ("litert,delegate={},board=8", "no such board"),
        ("litert,delegate={},board=7", "takes none of the program's layers"),
    ],
)
def test_wrong_descriptions_say_what_to_do(package, delegate, description, message):
    with pytest.raises(amble.Error, match=message):
        amble.load(package, description.format(delegate))


def test_a_damaged_program_is_refused(package, tmp_path):
    whole = (package.parent / "core.tflite").read_bytes()
    (tmp_path / "cut.tflite").write_bytes(whole[: len(whole) // 2])
    amble.attach_program(package, tmp_path / "cut.tflite", tmp_path / "cut.amble")
    with pytest.raises(amble.Error, match="stage 'core' cannot be loaded"):
        amble.load(tmp_path / "cut.amble")
