"""Rockchip's own compiler and simulator. `-s` prints the counts."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from test_litert_and_vela import SHARED, amble, is_same

import amble as library

ROOT = Path(__file__).resolve().parents[2]
PYTHON = Path(os.environ.get("AMBLE_TOOLCHAINS", ""), "rknn/bin/python")
PART_FILES = "core.onnx", "core_qdq.onnx", "cut.json", "preprocessing.json", "calibration.npz"
ANCHORS = "12.64,19.39,37.88,51.48,55.71,138.31,126.91,78.23,131.57,214.55,279.92,258.87"
MODELS = {
    "ultraface-rfb-320": "--fit stretch --mean 127 --std 128",
    "yolo-fastest-v2": f"--fit stretch --color bgr --std 255 --anchors {ANCHORS}",
    "yolo11n-320": "",
    "yolo11n-face-qdq": "",
    "yolo11n-pose": "",
    "yolo26n": "",
    "yolov5n": "",
    "yolov8n": "",
    "yolov8n-seg-320": "",
    "yolox-nano": "--fit top-left --color bgr --std 1",
}

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the models in ../shared")


def in_toolkit(program, folder):
    """Runs Python text in the toolkit's environment, and returns what it prints."""
    done = subprocess.run([PYTHON, "-I", "-c", program], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode(errors="replace")


def compile_keeping_parts(folder, *arguments):
    """Returns what the command reports. The simulated board needs its temporary parts."""
    for name in ("parts", "temporary"):
        (folder / name).mkdir()
    command = ["amble", "compile", *map(str, arguments), "--toolchain", "rknn"]
    variables = os.environ | {"TMPDIR": str(folder / "temporary")}
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (lists := [*folder.glob("temporary/*/dataset.txt")]):
            time.sleep(0.05)
        for name in PART_FILES if process.poll() is None else ():
            shutil.copy(lists[0].with_name(name), folder / "parts")
        report = process.communicate()[1]
    assert process.returncode == 0, report
    return report


def count_found(expected, given):
    frames = zip(expected, given, strict=True)
    found = [
        any(is_same(wanted, each) for each in got) for frame, got in frames for wanted in frame
    ]
    return sum(found), len(found)


def run(model, conf, *flags):
    photos = sorted((SHARED / "photos/val/images").glob("*.jpg"))[:32]
    lines = amble("run", model, *photos, "--conf", conf, "--json", *flags).stdout.splitlines()
    return [json.loads(line)["detections"] for line in lines]


@pytest.mark.parametrize("name", MODELS)
def test_the_device_finds_the_float_detections_on_the_simulator(name, tmp_path, monkeypatch):
    model, flags = SHARED / f"models/{name}.onnx", MODELS[name].split()
    split = json.loads(amble("inspect", model, "--target", "rk3588", "--json").stdout)
    package = tmp_path / "a.amble"
    calibration = "--calibrate", SHARED / "photos/calibration"
    report = compile_keeping_parts(tmp_path, model, *flags, *calibration, "-o", package)
    expected = run(model, 0.4, *flags)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("simulated_board")), ":")
    monkeypatch.setenv("SIMULATED_PARTS", str(tmp_path / "parts"))
    found, wanted = count_found(expected, run(package, 0.25))
    share = core_multiply_adds(tmp_path / "parts/core.onnx") / sum(
        stage["multiply_adds"] for stage in split["stages"]
    )
    print(f"\n{report}{name}: {found} of {wanted}, {share:.2%} of the multiply-adds")
    assert share >= 0.99
    assert not re.search(r"on the CPU: .*\((Conv|MatMul|Gemm|exMatMul)", report)
    assert found >= 0.95 * wanted > 0


def test_the_guide_gives_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/cli")
    import guides

    guides.gather_files(SHARED, tmp_path)
    guides.follow(guides.GUIDES / "rockchip.md", tmp_path, available=["rknn"])


def core_multiply_adds(core):
    graph = onnx.shape_inference.infer_shapes(onnx.load(core)).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        shapes[value.name] = [size.dim_value for size in value.type.tensor_type.shape.dim]
    total = 0
    for node in graph.node:
        if node.op_type == "Conv":
            total += np.prod(shapes[node.output[0]]) * np.prod(shapes[node.input[1]][1:])
        elif node.op_type == "ConvTranspose":
            total += np.prod(shapes[node.input[0]]) * np.prod(shapes[node.input[1]][1:])
        elif node.op_type == "MatMul":
            total += np.prod(shapes[node.output[0]]) * shapes[node.input[0]][-1]
    return total


def native_tensors(log):
    """The native shape and the size of each tensor in the compiler's verbose log."""
    row = r"\] \d+ +\w+ +(\S+) +INT8 +\w+ +\([\d,]+\) +\(([\d,]+)\) *\|.*0x(\w+) *$"
    rows = re.findall(row, log, re.MULTILINE)
    return {name: (json.loads(f"[{shape}]"), int(size, 16)) for name, shape, size in rows}


def save_model(path, text, **shapes):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> {text}')
    for name, shape in shapes.items():
        values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(("depth", "side"), [(3, 26), (1, 40), (12, 26)])
def test_the_profile_has_the_compilers_layouts(tmp_path, depth, side):
    text = f"""g (float[1,{depth},{side},{side}] x)
      => (float[] p, float[] q, float[] r, float[] s) {{
      a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, wide)
      p = Conv(a, many)  q = Conv(a, one)
      r = Conv<group = 144, pads = [1, 1, 1, 1]>(a, each)
      d = Conv<group = 144, pads = [1, 1, 1, 1]>(a, other)  s = Relu(d) }}"""
    shapes = {"wide": (144, depth, 3, 3), "many": (80, 144, 3, 3), "one": (1, 144, 3, 3)}
    shapes |= {"each": (144, 1, 3, 3), "other": (144, 1, 3, 3)}
    model = save_model(tmp_path / "m.onnx", text.replace("float[]", "float[?,?,?,?]"), **shapes)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(model)), model)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((1, depth, side, side), np.float32))
    (tmp_path / "dataset.txt").write_text("x.npy\n")
    program = """from rknn.api import RKNN
rknn = RKNN(verbose=True)
rknn.config(target_platform="rk3588")
rknn.load_onnx("m.onnx")
rknn.build(dataset="dataset.txt")"""
    native = native_tensors(in_toolkit(program, tmp_path))
    profile = json.loads((ROOT / "targets/rk3588.json").read_text())
    (tmp_path / "free.json").write_text(json.dumps(profile | {"byte_cost": 0, "call_cost": 0}))
    split = json.loads(amble("inspect", model, "--target", tmp_path / "free.json", "--json").stdout)
    sizes = {transfer["tensor"]: transfer["bytes"] for transfer in split["transfers"]}
    # The compiler starts each buffer at a multiple of 64 bytes.
    assert {name: -(-sizes[name] // 64) * 64 for name in "xpqrs"} == {
        n: native[n][1] for n in "xpqrs"
    }


def test_the_profile_agrees_with_every_probe():
    script = ROOT / "scripts/probe_target.py"
    done = subprocess.run(
        [sys.executable, script, "rknn", "--quiet"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("chip", ["rk3562", "rk3566", "rk3568", "rk3576", "rv1106", "rv1126b"])
def test_relatives_build_and_pass_the_check(chip, tmp_path):
    name = "ultraface-rfb-320"
    flags = *MODELS[name].split(), "--calibrate", SHARED / "photos/free", "-o", tmp_path / "a.amble"
    report = amble("compile", SHARED / f"models/{name}.onnx", *flags, "--toolchain", f"rknn:{chip}")
    assert f"simulator of the {chip}" in report.stderr


def test_layers_on_the_cpu_are_named_and_a_broken_program_is_refused(tmp_path, monkeypatch):
    text = """g (float[1,8,16,16] x) => (float[1,8,16,16] y) {
      a = Conv(x, w) b = Sin(a) y = Conv(b, w) }"""
    model = save_model(tmp_path / "m.onnx", text, w=(8, 8, 1, 1))
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((8, 8, 16, 16), np.float32))
    profile = json.loads((ROOT / "targets/rk3588.json").read_text())
    profile |= {"byte_cost": 0, "call_cost": 0, "operators": [{"ops": ["Conv", "Sin"]}]}
    (tmp_path / "sine.json").write_text(json.dumps(profile))
    (tmp_path / "task.json").write_text('{"task": "raw"}')
    flags = "--target", tmp_path / "sine.json", "--task", tmp_path / "task.json"
    package = tmp_path / "a.amble"
    done = amble(
        "compile",
        model,
        *flags,
        "--calibrate",
        tmp_path / "x.npy",
        "--toolchain",
        "rknn",
        "-o",
        package,
    )
    assert re.search(r"left 1 layer on the CPU: \S+ \(Sin\)", done.stderr)

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("simulated_board")), ":")
    amble("convert", model, "--to", "parts", *flags, "-o", tmp_path / "parts")
    (tmp_path / "cut.rknn").write_bytes(b"not a program")
    amble(
        "convert",
        tmp_path / "parts/decoder.amble",
        "--program",
        tmp_path / "cut.rknn",
        "--to",
        "amble",
        "-o",
        package,
    )
    done = subprocess.run(
        ["amble", "run", package, tmp_path / "x.npy"], capture_output=True, text=True
    )
    assert done.returncode == 1 and "Rockchip's runtime cannot load" in done.stderr


SIMULATE = """
rknn.init_runtime()
frames = np.load("frames.npy")
outputs = [rknn.inference([frame[None]], data_format=["nhwc"]) for frame in frames]
np.savez("outputs.npz", *(np.concatenate(each) for each in zip(*outputs)))
"""


def as_native(values, shape, size):
    """A tensor's frames as a board holds them, and their description.

    The simulator gives dequantized codes, so their least distance is the scale.
    """
    levels = np.unique(values)
    steps = np.rint((levels[-1] - levels[0]) / np.diff(levels).min())
    scale = float((levels[-1] - levels[0]) / steps)
    zero_point = int(-128 - np.rint(levels[0] / scale))
    _, blocks, height, width, block = shape
    codes = np.rint(values / scale) + zero_point
    plane = size // (blocks * block)
    padding = (0, 0), (0, blocks * block - values.shape[1]), (0, plane - height * width)
    codes = np.pad(codes.reshape(*values.shape[:2], -1), padding, constant_values=127)
    buffers = codes.reshape(len(values), blocks, block, plane).transpose(0, 1, 3, 2).astype(np.int8)
    return buffers, {"shape": shape, "scale": scale, "zero_point": zero_point, "bytes": size}


@pytest.mark.parametrize("name", ["yolov8n", "yolox-nano"])
def test_the_manuals_example(name, tmp_path):
    """YOLOX has grids of 13 by 13, whose planes are padded, and a core of twelve channels."""
    page = (ROOT / "docs/reference/parts.md").read_text()
    program = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]
    entry = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    model, flags = SHARED / f"models/{name}.onnx", MODELS[name].split()
    photos = sorted((SHARED / "photos/val/images").glob("*.jpg"))[:12]
    samples = sorted((SHARED / "photos/calibration").glob("*.jpg"))[:12]
    calibration = [word for sample in samples for word in ("--calibrate", sample)]
    amble(
        "convert",
        model,
        *flags,
        "--to",
        "parts",
        "--target",
        "rk3588",
        *calibration,
        "-o",
        tmp_path / "parts",
    )
    package = tmp_path / "parts/decoder.amble"
    cut = json.loads((tmp_path / "parts/cut.json").read_text())
    source = cut["inputs"][0]
    preprocess = library.Preprocessor(
        package, library.TensorSpec(source["name"], "uint8", source["shape"], order="nhwc")
    )
    pictures = [cv2.imread(photo) for photo in photos]
    np.save(tmp_path / "frames.npy", [preprocess(picture, "bgr")[0].copy() for picture in pictures])
    native = native_tensors(in_toolkit(program + SIMULATE, tmp_path))
    assert (tmp_path / "core.rknn").read_bytes().startswith(b"RKNN")

    tensors, buffers = [], []
    for output, values in zip(
        cut["outputs"], np.load(tmp_path / "outputs.npz").values(), strict=True
    ):
        frames, reported = as_native(values, *native[output["name"]])
        if output["name"] == entry["name"]:
            assert (entry["shape"], entry["bytes"]) == (reported["shape"], reported["bytes"])
        tensors.append(entry | reported | {"name": output["name"]})
        buffers.append(frames)
    (tmp_path / "tensors.json").write_text(json.dumps(tensors))
    given = []
    for index, picture in enumerate(pictures):
        (tmp_path / "frame.bin").write_bytes(b"".join(each[index].tobytes() for each in buffers))
        size = "--frame-size", f"{picture.shape[1]}x{picture.shape[0]}"
        done = amble(
            "decode",
            package,
            tmp_path / "frame.bin",
            "--tensors",
            tmp_path / "tensors.json",
            *size,
            "--json",
        )
        given.append(json.loads(done.stdout)["detections"])
    # The vendor's own calibration is not on trial, so the reference is what its simulator gave.
    floats = [library.TensorSpec(each["name"], "float32", each["shape"]) for each in cut["outputs"]]
    dense = library.Decoder(package, engine="onnxruntime", tensors=floats)
    outputs = list(np.load(tmp_path / "outputs.npz").values())
    for index, picture in enumerate(pictures):
        expected = dense([each[index] for each in outputs], source=picture.shape[1::-1])
        scores = [each["score"] for each in given[index]]
        np.testing.assert_allclose(sorted(scores), sorted(expected.scores), atol=1e-3)
    lines = amble("run", model, *flags, *photos, "--conf", 0.4, "--json").stdout.splitlines()
    found, wanted = count_found([json.loads(line)["detections"] for line in lines], given)
    print(f"\n{name}: {found} of {wanted} float detections, among {sum(map(len, given))}")
    assert found > wanted / 2
