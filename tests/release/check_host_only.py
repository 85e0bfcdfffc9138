"""With the full package, `prepare` makes the files that `check` opens with the host-only one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import toy

import amble


def prepare():
    onnx.save(toy.model(), "toy.onnx")
    amble.compile("toy.onnx", "toy.amble", [toy.frame()], format="rgb", task=toy.TASK)
    inputs = [amble.Preprocessor("toy.amble")(toy.frame(), "rgb")]
    np.savez("buffers.npz", *inputs, *amble.Context().load_model("toy.amble").run(inputs))
    Path("vendor").mkdir()
    Path("vendor/manifest.json").write_text(json.dumps({"manifest_version": "1.1"}))


def check():
    linked = subprocess.check_output(["ldd", amble._core.__file__], text=True)
    assert "libonnx" not in linked and "libprotobuf" not in linked
    pixels, *buffers = np.load("buffers.npz").values()
    np.testing.assert_array_equal(amble.Preprocessor("toy.amble")(toy.frame(), "rgb"), pixels)
    toy.assert_finds_the_cells(amble.Decoder("toy.amble")(buffers))
    toy.assert_finds_the_cells(amble.load("toy.amble", lambda _: buffers)(toy.frame(), "rgb"))
    with pytest.raises(amble.Error, match="amble convert"):
        amble.Decoder("vendor")
    with pytest.raises(amble.Error, match="host-only build"):
        amble.compile("toy.onnx", "other.amble")
    with pytest.raises(amble.Error, match="a function as `device`"):
        amble.load("toy.amble")
    print("The host-only package works.")


{"prepare": prepare, "check": check}[sys.argv[1]]()
