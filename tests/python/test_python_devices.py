"""Devices written in Python: their own descriptions, their names, and the `amble` command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import acme_device
import cv2
import numpy as np
import pytest
import toy

import amble


def test_a_function_describes_its_own_buffers(package):
    described = {"inputs": acme_device.INPUTS, "outputs": acme_device.OUTPUTS}
    with amble.load(package, acme_device.run, **described) as model:
        toy.assert_finds_the_cells(model(toy.frame(), "rgb"))
    with pytest.raises(amble.ArgumentError, match="give one as `device`"):
        amble.load(package, "emulator", **described)
    with pytest.raises(amble.ArgumentError, match="give a list of TensorSpec"):
        amble.load(package, acme_device.run, inputs=acme_device.INPUTS[0])


@pytest.mark.parametrize("applies_sigmoid", [False, True])
def test_a_compiled_program_runs_as_the_stage_of_parts(onnx_file, tmp_path, applies_sigmoid):
    """The runtime gives its scores in blocks of 16 channels."""
    scale = 1 / 255 if applies_sigmoid else 1 / 16
    zero_point = -128 if applies_sigmoid else 0
    scores = amble.TensorSpec("b", "int8", (1, 1, 8, 12, 16), scale=scale, zero_point=zero_point)

    def run(inputs):
        codes, _, margins = acme_device.run(inputs)
        values = 1 / (1 + np.exp(-codes / 1024)) if applies_sigmoid else codes / 1024
        blocks = np.full(scores.shape, 127, np.int8)
        blocks[0, 0, :, :, :2] = np.clip(np.round(values[0] / scale) + zero_point, -128, 127)
        return [margins, blocks]

    class Board:
        def load(self, program):
            assert (program.format, program.data) == ("vnd", b"machine code")
            return amble.LoadedProgram(run, acme_device.INPUTS, [acme_device.OUTPUTS[2], scores])

    (tmp_path / "task.json").write_text(json.dumps(toy.TASK))
    (tmp_path / "core.vnd").write_bytes(b"machine code")
    convert = ["amble", "convert", onnx_file, "--to", "parts", "--task", "task.json", "-o", "parts"]
    subprocess.run(convert, cwd=tmp_path, check=True, capture_output=True)
    attached = tmp_path / "attached.amble"
    amble.attach_program(tmp_path / "parts" / "decoder.amble", tmp_path / "core.vnd", attached)
    with amble.load(attached, Board()) as model:
        toy.assert_finds_the_cells(model(toy.frame(), "rgb"))
        with pytest.raises(amble.ArgumentError, match="takes plain pixels"):
            model(tensors=[np.zeros((1, 3, 64, 96), np.float32)])


def test_descriptions_that_do_not_decide_are_refused(package):
    twin = amble.TensorSpec("twin", "float32", (1, 8, 12, 4))
    with pytest.raises(amble.Error, match="(?s)result:1.*twin"):
        amble.load(package, acme_device.run, outputs=[*acme_device.OUTPUTS, twin], witness=False)
    with pytest.raises(amble.Error, match="device 'run' does not fit stage 'core'.*margins"):
        amble.load(package, acme_device.run, outputs=acme_device.OUTPUTS[:2])
    unscaled = amble.TensorSpec("codes", "int8", (1, 8, 12, 2))
    with pytest.raises(amble.Error, match="has no scale"):
        amble.load(package, acme_device.run, outputs=[unscaled, acme_device.OUTPUTS[2]])
    with pytest.raises(amble.Error, match="2 inputs"):
        amble.load(package, acme_device.run, inputs=[*acme_device.INPUTS, twin])


def test_an_object_loads_each_instance(package, buffers):
    class Device:
        programs = []

        def load(self, program):
            self.programs.append(program)
            return lambda _inputs: buffers

    with amble.load(package, Device(), instances=3) as model:
        toy.assert_finds_the_cells(model(toy.frame(), "rgb"))
        assert len(Device.programs) == 3
        assert Device.programs[0].outputs == model.outputs
    stage = Device.programs[0].name
    toy.assert_finds_the_cells(amble.load(package, {stage: lambda _: buffers})(toy.frame(), "rgb"))
    with pytest.raises(amble.Error, match=f"no function for stage '{stage}'"):
        amble.load(package, {"other": lambda _: buffers})
    with pytest.raises(amble.ArgumentError, match="is no device"):
        amble.load(package, 7)


def test_a_registered_device_is_opened_by_name(package):
    amble.register_device("registered", acme_device.Acme)
    assert {"registered", "emulator", "replay"} <= set(amble.device_names())
    toy.assert_finds_the_cells(amble.load(package, "registered")(toy.frame(), "rgb"))
    with pytest.raises(amble.Error, match="the board overheated"):
        amble.load(package, "registered:0,fault=raise")(toy.frame(), "rgb")
    with pytest.raises(amble.Error, match="there is no board 7"):
        amble.load(package, "registered:7")
    with pytest.raises(amble.ArgumentError, match="no device 'registred'; use one of .*registered"):
        amble.load(package, "registred")
    with pytest.raises(amble.ArgumentError, match="cannot name a device"):
        amble.register_device("a:b", acme_device.Acme)


def test_the_example_of_the_devices_page_runs(root, package):
    def run(inputs):
        codes, _, margins = acme_device.run(inputs)
        return [(codes // 64).astype(np.int8), (margins * 16).astype(np.int8)]

    outputs = [
        SimpleNamespace(name=str(depth), shape=(1, 8, 12, depth), scale=1 / 16, zero=0)
        for depth in (2, 4)
    ]
    board = SimpleNamespace(load=lambda _data: SimpleNamespace(run=run, outputs=outputs))
    (example,) = re.findall(
        r"```python\n(.*?)```", (root / "docs/reference/devices.md").read_text(), re.S
    )
    example = example.replace("640, 640", "64, 96").replace('"vnd"', '"onnx"')
    exec(example, {"vendor": SimpleNamespace(open=lambda _number, _core: board)})
    toy.assert_finds_the_cells(amble.load(package, "board:1,core=2")(toy.frame(), "rgb"))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A working folder with a photo, and a package that has the entry points acme and broken."""
    site = tmp_path / "site"
    metadata = site / "acme-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[amble.devices]\nacme = acme_device:Acme\nbroken = not_installed:Device\n"
    )
    monkeypatch.syspath_prepend(site)
    folders = f"{site}{os.pathsep}{Path(__file__).parent}"
    monkeypatch.setenv("PYTHONPATH", folders, prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("a.png", toy.frame()[..., ::-1])


def test_an_installed_package_offers_a_device(package, installed):
    toy.assert_finds_the_cells(amble.load(package, "acme")(toy.frame(), "rgb"))
    with pytest.raises(amble.Error, match="No module named 'not_installed'"):
        amble.load(package, "broken")


def run(package, device, *flags, program=("amble",)):
    command = [*program, "run", package, "a.png", "a.png", "--json", "--device", device, *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("program", [["amble"], [sys.executable, "-m", "amble"]])
def test_the_command_reaches_an_installed_device(package, installed, program):
    if program == ["amble"]:
        Path("numpy.py").write_text("raise SystemExit('imported from the working folder')")
    done = run(package, "acme:0", "--instances", "2", program=program)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Acme runtime 1.0") == 1
    frames = [json.loads(line)["detections"] for line in done.stdout.splitlines()]
    boxes = [[detection["box"] for detection in frame] for frame in frames]
    np.testing.assert_allclose(boxes, [[[71, 23, 81, 33], [7, 47, 17, 57]]] * 2, atol=0.05)


@pytest.mark.parametrize(
    "device", ["acme", "acme,scores=probabilities", "acme,scores=probabilities --no-witness"]
)
def test_a_devices_own_buffers_are_recorded_as_the_package_describes_them(
    package, installed, device
):
    done = run(package, *device.split(), "--record", "frames.bin")
    assert done.returncode == 0, done.stderr
    toy.assert_finds_the_cells(amble.load(package, "replay:frames.bin")(toy.frame(), "rgb"))


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("acne", "there is no device 'acne'; use one of acme, broken, emulator"),
        ("acme:7", "there is no board 7"),
        ("acme,fault=raise", "the board overheated"),
        ("acme,fault=crash", "the Python process that Amble started has ended"),
    ],
)
def test_the_command_reports_a_python_devices_fault(package, installed, device, message):
    done = run(package, device)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("interpreter", ["missing-python", "false"])
def test_the_command_needs_no_python(package, installed, monkeypatch, interpreter):
    monkeypatch.setenv("AMBLE_PYTHON", interpreter)
    assert run(package, "emulator").returncode == 0
    assert f"AMBLE_PYTHON is '{interpreter}', which cannot import" in run(package, "acme").stderr


def test_a_hung_python_device_ends_with_the_command(package, installed):
    command = ["amble", "run", package, "a.png", "--device", "acme,fault=hang"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("hanging" in line for line in process.stderr)
        process.kill()
        # The child has the pipe open for as long as it lives.
        assert process.communicate(timeout=45) == (None, "")
