"""`--toolchain` with LiteRT and Vela themselves, and with toolchains that go wrong."""

import json
import logging
import socket
import subprocess
import sys
import venv
import zipfile

import cv2
import numpy as np
import onnx
import pytest
import toy
from ai_edge_litert import schema_py_generated as schema

import amble
from amble.toolchains import environments
from amble.toolchains.interface import Refusal

FRAMES = [toy.frame(), *(toy.frame((row, 2 * row), (7 - row, 11)) for row in range(5))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with no toolchain installed and an empty place for temporary files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AMBLE_TOOLCHAINS", str(tmp_path / "environments"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    (tmp_path / "temporary").mkdir()
    onnx.save(toy.model(), "toy.onnx")
    yield tmp_path
    assert not list((tmp_path / "temporary").glob("amble-*"))


def build(toolchain, **options):
    options = {"format": "rgb", "task": toy.TASK, "toolchain": toolchain} | options
    return amble.compile("toy.onnx", "toy.amble", FRAMES, **options)


def command(*arguments, status=0):
    done = subprocess.run(["amble", *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def changed(folder, body):
    """A toolchain that builds as `litert` does, and then runs `body` on its `build`."""
    (folder / "mine.py").write_text(f"""
import dataclasses, os, socket
from amble.toolchains.litert import toolchain

class Toolchain(toolchain.Toolchain):
    def build(self, parts):
        build = super().build(parts)
        {body}
        return build
""")
    return "mine.py"


def test_litert_in_an_environment_of_its_own(folder):
    python = folder / "environments/litert/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\ntouch "{folder}/used"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (folder / "photos").mkdir()
    for index, frame in enumerate(FRAMES):
        cv2.imwrite(f"photos/{index}.png", frame[..., ::-1])
    (folder / "task.json").write_text(json.dumps(toy.TASK))
    flags = "--task", "task.json", "--calibrate", "photos", "--toolchain", "litert"
    done = command("compile", "toy.onnx", *flags, "-o", "toy.amble")
    assert (folder / "used").exists()
    assert "the program from litert on LiteRT" in done.stderr and "XNNPACK" not in done.stderr
    toy.assert_finds_the_cells(amble.load("toy.amble")(toy.frame(), "rgb"))
    command("verify", "toy.amble", "--device", "litert")


def test_vela_compiles_for_the_npu_and_its_buffers_decode(caplog):
    with caplog.at_level(logging.INFO, "amble"):
        build("vela:ethos-u65-256,optimise=Size")
    assert "vela left no layer on the CPU" in caplog.text and "U65_256" in caplog.text
    assert "as Vela was given it" in caplog.text
    with zipfile.ZipFile("toy.amble") as package:
        model = schema.ModelT.InitFromPackedBuf(package.read("core.tflite"))
    assert [code.customCode for code in model.operatorCodes] == [b"ethos-u"]
    with pytest.raises(amble.Error, match="'ethos-u' runs only on the NPU.*delegate="):
        amble.load("toy.amble")

    # The buffers that a board would give, from the file's own description of them.
    features = toy.frame().reshape(1, 8, 8, 12, 8, 3).mean(axis=(2, 4)) / 255
    heads = {
        2: features @ np.array([[6, 0, -6], [0, 5, -6]]).T - 3,
        4: features[..., :2].sum(axis=3, keepdims=True) * [-1, -1, 1, 1],
    }
    graph, buffers = model.subgraphs[0], []
    for tensor in (graph.tensors[index] for index in graph.outputs):
        codes = heads[tensor.shape[3]] / tensor.quantization.scale + tensor.quantization.zeroPoint
        buffers.append(np.rint(codes).clip(-128, 127).astype(np.int8))
    toy.assert_finds_the_cells(amble.Decoder("toy.amble")(buffers))


def test_vela_names_the_layers_that_it_leaves_on_the_cpu(caplog):
    model = toy.model()
    model.graph.node[2].input[0] = "picked"
    model.graph.node.insert(
        2, onnx.helper.make_node("Gather", ["active", "order"], ["picked"], "pick", axis=1)
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([1, 0, 2]), "order"))
    onnx.save(model, "toy.onnx")
    build("vela")
    assert "vela left 1 layer on the CPU: pick (GATHER)" in caplog.text


@pytest.mark.parametrize(
    ("toolchain", "message"),
    [
        ("../litert", "no such toolchain; use one of litert, .*vela"),
        ("missing.py", "no such file"),
        ("litert,speed=11", "does not take that argument or option"),
        ("vela:ethos-u99", "use one of ethos-u55-32"),
        ("vela,output_dir=.", "no option 'output_dir'"),
        ("vela,memory_mode=Plenty", "Vela stopped with .*Plenty"),
        ("vela:ethos-u55-64,memory-mode=Plenty", "Vela stopped with .*Plenty"),
        ("vela,--output-dir=.", "no option '--output-dir'"),
    ],
)
def test_wrong_descriptions_say_what_to_do(toolchain, message):
    with pytest.raises(amble.Error, match=message):
        build(toolchain)


def test_an_unfinished_environment_gives_the_install_command(folder):
    venv.create(folder / "environments/vela", symlinks=True)
    with pytest.raises(amble.Error, match="lacks the module .*; run `.* -m amble.toolchains vela`"):
        build("vela")


def test_a_missing_environment_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(Refusal, match="not installed; run `.* -m amble.toolchains vela`"):
        environments.own_interpreter("vela")


WRONG_RESULTS = """run = build.simulator.run
        simulator = dataclasses.replace(build.simulator, run=lambda x: [y // 4 for y in run(x)])
        build = dataclasses.replace(build, simulator=simulator)"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        pytest.param(WRONG_RESULTS, "the program from mine.py on LiteRT", id="wrong results"),
        ("os._exit(3)", "toolchain 'mine.py' crashed"),
        ("raise SystemExit('no licence')", "raised SystemExit: no licence"),
        ("build = dataclasses.replace(build, outputs=build.outputs[:1])", "but the core has"),
    ],
)
def test_a_failed_build_leaves_the_old_package(folder, body, message):
    (folder / "toy.amble").touch()
    with pytest.raises(amble.Error, match=message):
        build(changed(folder, body))
    assert (folder / "toy.amble").read_bytes() == b""


def test_a_build_that_cannot_be_checked_says_so(folder, caplog):
    build(changed(folder, "build = dataclasses.replace(build, simulator=None)"))
    assert "its results are not checked" in caplog.text


def test_a_toolchain_cannot_reach_the_network(folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(amble.Error, match="may not use the network"):
            build(changed(folder, f"socket.socket().connect({server.getsockname()})"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_nor_can_native_code_or_a_program_that_it_starts(folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.socket().connect({server.getsockname()})"
        body = f"""import ctypes, subprocess, sys
        assert ctypes.CDLL(None).socket(socket.AF_INET6, socket.SOCK_DGRAM, 0) == -1
        child = subprocess.run([sys.executable, "-c", {connect!r}], capture_output=True)
        assert b"PermissionError" in child.stderr"""
        build(changed(folder, body))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
