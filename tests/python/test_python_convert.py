"""`verify`, `convert_model` and `write_parts` do what the commands do."""

import json
import subprocess

import cv2
import onnx
import pytest
import toy

import amble


def command(*arguments):
    return subprocess.run(["amble", *map(str, arguments)], capture_output=True, text=True).stdout


def test_verify_gives_the_commands_report(package, onnx_file, tmp_path):
    photo = tmp_path / "a.png"
    cv2.imwrite(str(photo), toy.frame()[..., ::-1])
    printed = json.loads(
        command("verify", package, photo, "--against", onnx_file, "--tolerance", 0.25, "--json")
    )
    report = amble.verify(package, [toy.frame()], onnx_file, tolerance=0.25, format="rgb")
    assert report == {"passed": True, "checks": printed["checks"], "tensors": printed["tensors"]}


def test_verify_reports_a_failure_without_raising(package, tmp_path):
    changed = toy.model()
    for tensor in changed.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) / 8, tensor.name)
            )
    onnx.save(changed, tmp_path / "other.onnx")
    assert not amble.verify(package, [toy.frame()], tmp_path / "other.onnx", format="rgb")["passed"]


@pytest.mark.parametrize(("to", "suffix"), [("amble", ".amble"), ("mpk", "_mpk.json")])
def test_convert_model_writes_the_commands_file(package, tmp_path, to, suffix):
    command("convert", package, "--to", to, "-o", tmp_path / f"command{suffix}")
    written = amble.convert_model(package, tmp_path / f"python{suffix}", to)
    assert written.read_bytes() == (tmp_path / f"command{suffix}").read_bytes()


def test_convert_model_takes_options_and_keeps_its_input(package, tmp_path):
    renamed = amble.convert_model(package, tmp_path / "renamed.amble", labels=["rot", "grün"])
    assert amble.Decoder(renamed).task.labels == ["rot", "grün"]
    with pytest.raises(amble.Error, match="input"):
        amble.convert_model(package, package)
    with pytest.raises(amble.ArgumentError, match="use one of amble, mpk"):
        amble.convert_model(package, tmp_path / "x", "zip")


def test_parts_and_a_hybrid_model(package, onnx_file, tmp_path):
    parts = amble.write_parts(onnx_file, tmp_path / "parts", task=toy.TASK)
    assert {"core.onnx", "cut.json", "decoder.amble"} <= {file.name for file in parts.iterdir()}
    assert len(amble.HybridModel.from_package(package).device_models) == 1
