"""amble compile, verify, inspect and convert on ONNX models."""

import html.parser
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
OPS = Path(shutil.which("amble") or ".").resolve().parents[1] / "lib" / "libamble_ops.so"

DETECTOR = """
<ir_version: 9, opset_import: ["": 18]>
g (float[1,3,16,24] x) => (float[1,10,96] y) <int64[3] rows = {1,-1,96}, float pixels = {20}> {
  stem = Conv<strides=[2,2]>(x, w_stem)
  features = Relu(stem)
  box = Conv(features, w_box)
  logits = Conv(features, w_class, b_class)
  sides = Reshape(box, rows)
  sizes = Exp(sides)
  boxes = Mul(sizes, pixels)
  flat = Reshape(logits, rows)
  scores = Sigmoid(flat)
  y = Concat<axis=1>(boxes, scores)
}"""
WEIGHTS = {"w_stem": (8, 3, 2, 2), "w_box": (4, 8, 1, 1), "w_class": (6, 8, 1, 1), "b_class": (6,)}
TASK = {"task": "detect", "boxes": "y[0, 0:4, *]", "scores": "y[0, 4:10, *]"}


def save_model(path, source, shapes, **fixed):
    model = onnx.parser.parse_model(source)
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = fixed.get(name, random.normal(0, 0.3, shape)).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, path)
    return path


def run_onnx(path, feeds, **config):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(OPS))
    for key, value in config.items():
        options.add_session_config_entry(f"amble.{key}", str(value))
    return onnxruntime.InferenceSession(str(path), options).run(None, feeds)


@pytest.fixture
def work(tmp_path):
    save_model(tmp_path / "model.onnx", DETECTOR, WEIGHTS)
    (tmp_path / "task.json").write_text(json.dumps(TASK))
    (tmp_path / "photos").mkdir()
    for i, photo in enumerate(np.random.default_rng(1).integers(0, 256, (3, 20, 30, 3), np.uint8)):
        cv2.imwrite(str(tmp_path / "photos" / f"{i}.png"), photo)
    return tmp_path


COMPILE = ["compile", "model.onnx", "--task", "task.json", "--calibrate", "photos", "-o"]
PHOTO = np.random.default_rng(2).random((1, 3, 16, 24), np.float32)


@pytest.mark.parametrize("target", ["generic", "versal", "rk3588", "hailo8"])
def test_a_package_verifies(amble, work, target):
    amble(*COMPILE, "a.amble", "--target", target, cwd=work)
    [report] = amble.json(
        "verify", work / "a.amble", "--against", work / "model.onnx", work / "photos"
    )
    assert list(report["checks"]) == ["preprocessing", "split", "quantization", "decoder"]
    assert {tensor["name"] for tensor in report["tensors"]} == {"features", "box", "logits"}


def test_verify_fails_against_other_weights(amble, work):
    amble(*COMPILE, "a.amble", cwd=work)
    other = save_model(work / "other.onnx", DETECTOR, WEIGHTS, b_class=np.full(6, -9))
    assert "quantization" in amble.error(
        "verify", work / "a.amble", "--against", other, work / "photos"
    )


def test_the_devices_gate_changes_no_result(amble, work):
    amble(*COMPILE, "gated.amble", cwd=work)
    amble(*COMPILE, "plain.amble", "--no-gate", cwd=work)
    assert "logits_maxima" in amble("inspect", work / "gated.amble").stdout
    assert "logits_maxima" not in amble("inspect", work / "plain.amble").stdout
    gated, plain = (
        amble.json("run", work / name, work / "photos", "--conf", 0.55)
        for name in ("gated.amble", "plain.amble")
    )
    assert gated == plain
    assert gated[0]["detections"]


def test_warns_when_nothing_is_detected(amble, work):
    assert "--std" not in amble(*COMPILE, "a.amble", cwd=work).stderr
    save_model(work / "model.onnx", DETECTOR, WEIGHTS, b_class=np.full(6, -9))
    assert "check --std, --mean and --color" in amble(*COMPILE, "a.amble", cwd=work).stderr


def test_bad_input_gets_one_line(amble, work):
    def error(model, *flags, status=1):
        return amble.error(
            "compile",
            work / model,
            "-o",
            work / "a.amble",
            "--task",
            work / "task.json",
            *flags,
            status=status,
        )

    (work / "empty").mkdir()
    (work / "open.onnxtxt").write_text("g (float[N,3,H,W] x) => (float[] y) { y = Relu(x) }")
    assert "missing.onnx" in error("missing.onnx")
    assert "not an ONNX model" in error("photos/0.png")
    assert "(H, W)" in error("open.onnxtxt")
    assert "empty" in error("model.onnx", "--calibrate", work / "empty")
    assert "--calibrate" in error("model.onnx")
    assert "use one of" in error("model.onnx", "--target", "tpu")
    assert "1x3x384x640" in error("model.onnx", "--shape", "x=1x3xx2", status=2)
    (work / "photos" / "1.png").write_text("no photo")
    assert "1.png" in error("model.onnx", "--calibrate", work / "photos")
    assert not (work / "a.amble").exists()


def test_calibrates_on_numpy_files_in_any_arrangement(amble, tmp_path):
    source = """<ir_version: 9, opset_import: ["": 18]>
      g (float[N,6] a, float[N,6] b) => (float[N,8] y)
      { c = Sub(a, b) d = Gemm(c, w) y = Relu(d) }"""
    model = save_model(tmp_path / "model.onnx", source, {"w": (6, 8)})
    (tmp_path / "raw.json").write_text('{"task": "raw"}')
    a, b = np.random.default_rng(0).normal(size=(2, 4, 6)).astype(np.float32)
    b *= 3
    np.savez(tmp_path / "stack.npz", b=b, a=a)
    (tmp_path / "each").mkdir()
    for i in range(4):
        np.savez_compressed(tmp_path / "each" / f"{i}.npz", a[i].astype(np.float64), b[i : i + 1])
    np.savez(tmp_path / "columns.npz", a=np.asfortranarray(a), b=b)
    command = [
        "compile",
        model,
        "--task",
        tmp_path / "raw.json",
        "-o",
        tmp_path / "a.amble",
        "--calibrate",
    ]
    cores = set()
    for samples in ("stack.npz", "each", "columns.npz"):
        amble(*command, tmp_path / samples)
        cores.add(zipfile.ZipFile(tmp_path / "a.amble").read("core.onnx"))
    assert len(cores) == 1
    amble("verify", tmp_path / "a.amble", "--against", model, tmp_path / "each")
    np.save(tmp_path / "one.npy", a)
    assert "--constant b=" in amble.error(*command, tmp_path / "one.npy")
    np.savez(tmp_path / "nan.npz", a=a, b=np.where(b > 0, b, np.nan))
    assert "input 'b' holds NaN" in amble.error(*command, tmp_path / "nan.npz")
    (tmp_path / "short.npy").write_bytes((tmp_path / "one.npy").read_bytes()[:-3])
    assert "cut short" in amble.error(*command, tmp_path / "short.npy")


def test_inspect_explains_a_split_and_escapes_names(amble, work):
    name = "<script>alert('&amp;')</script>"
    model = onnx.load(work / "model.onnx")
    model.graph.node[5].name = name
    onnx.save(model, work / "model.onnx")
    [report] = amble.json(
        "inspect", work / "model.onnx", "--target", "metis", "--html", work / "page.html"
    )
    assert (report["device_node_share"], report["device_multiply_add_share"]) == (0.4, 1)
    assert {"name": name, "op": "Exp", "stage": "tail", "reason": "metis has no Exp"} in report[
        "host_nodes"
    ]
    assert [transfer["bytes"] for transfer in report["transfers"]] == [
        16 * 24 * 4,
        96 * 64,
        96 * 64,
    ]
    texts = []
    parser = html.parser.HTMLParser()
    parser.handle_data = texts.append
    parser.feed((work / "page.html").read_text())
    assert name in texts
    assert "input" in amble.error("inspect", work / "model.onnx", "--html", work / "model.onnx")


def test_parts_decode_buffers_that_another_compiler_laid_out(amble, work):
    amble(
        "convert",
        "model.onnx",
        "--to",
        "parts",
        "--target",
        "rk3588",
        "--task",
        "task.json",
        "-o",
        "parts",
        cwd=work,
    )
    assert "core.onnx" not in zipfile.ZipFile(work / "parts/decoder.amble").namelist()
    cut = json.loads((work / "parts/cut.json").read_text())["outputs"]
    values = dict(
        zip(
            [tensor["name"] for tensor in cut],
            run_onnx(work / "parts/core.onnx", {"x": PHOTO}),
            strict=True,
        )
    )
    # The vendor's choice: the other order, 16-bit codes and channels last.
    cut.reverse()
    tensors = [tensor | {"type": "int16", "scale": 1 / 4096, "order": "nhwc"} for tensor in cut]
    (work / "tensors.json").write_text(json.dumps(tensors))
    codes = [np.rint(values[tensor["name"]] * 4096).astype(np.int16) for tensor in cut]
    (work / "frame.bin").write_bytes(b"".join(c.transpose(0, 2, 3, 1).tobytes() for c in codes))
    [frame] = amble.json(
        "decode",
        work / "parts/decoder.amble",
        work / "frame.bin",
        "--tensors",
        work / "tensors.json",
        "--engine",
        "fused",
    )
    [y] = run_onnx(work / "model.onnx", {"x": PHOTO})
    label, row = np.unravel_index(y[0, 4:].argmax(), (6, 96))
    centre, size = y[0, :2, row], y[0, 2:4, row]
    best = frame["detections"][0]
    assert (best["class"], best["score"]) == (label, pytest.approx(y[0, 4:].max(), abs=1e-3))
    assert best["box"] == pytest.approx([*(centre - size / 2), *(centre + size / 2)], abs=0.05)


def test_stock_onnx_runtime_runs_a_hybrid_model(amble, work):
    amble(
        "convert",
        "model.onnx",
        "--to",
        "onnx",
        "--calibrate",
        "photos",
        "-o",
        "out/a.onnx",
        cwd=work,
    )
    amble(*COMPILE, "a.amble", cwd=work)
    amble("convert", "a.amble", "--to", "onnx", "-o", "out/b.onnx", cwd=work)
    onnx.checker.check_model(work / "out/a.onnx", full_check=True)
    [exact] = run_onnx(work / "model.onnx", {"x": PHOTO})
    [rounded] = run_onnx(work / "out/a.onnx", {"x": PHOTO})
    assert 0 < np.abs(rounded - exact)[0, 4:].mean() < 0.005
    np.testing.assert_array_equal(run_onnx(work / "out/b.onnx", {"x": PHOTO})[0], rounded)

    moved = (work / "out").rename(work / "moved")
    with pytest.raises(Exception, match="amble.program_folder"):
        run_onnx(moved / "a.onnx", {"x": PHOTO})
    np.testing.assert_array_equal(
        run_onnx(moved / "a.onnx", {"x": PHOTO}, program_folder=moved)[0], rounded
    )
    assert "onnxruntime" not in subprocess.check_output(["ldd", OPS], text=True)


def test_the_custom_operator_gives_int32(tmp_path):
    header = '<ir_version: 9, opset_import: ["": 18, "amble": 1]> g (int8[1,2] x) => (int32[1,1] y)'
    save_model(
        tmp_path / "p.bin",
        header + "<int8[2,1] w = {127,127}, int8 z = {0}> { y = MatMulInteger(x, w, z, z) }",
        {},
    )
    call = f'{{ y = amble.DeviceInt32<program_path="{tmp_path}/p.bin">(x) }}'
    model = save_model(tmp_path / "model.onnx", header + call, {})
    assert run_onnx(model, {"x": np.array([[127, 100]], np.int8)})[0] == 127 * 227


def test_a_plan_wholly_on_the_host_keeps_its_task(amble, shared, tmp_path):
    profile = {
        "name": "none",
        "quantization": {"type": "int8"},
        "inputs": [],
        "outputs": [],
        "operators": [],
    }
    (tmp_path / "none.json").write_text(json.dumps(profile))
    done = amble(
        "compile",
        shared / "models/yolov5n.onnx",
        "--target",
        "none.json",
        "-o",
        "a.amble",
        cwd=tmp_path,
    )
    assert "100% of the multiply-adds run on the host" in done.stderr
    [frame] = amble.json("run", tmp_path / "a.amble", shared / "photos/free/astronaut.png")
    assert frame["detections"][0]["label"] == "person"


RAW_BGR = ["--color", "bgr", "--std", "1", "--fit", "top-left"]


@pytest.mark.parametrize(
    ("model", "example", "flags", "inside"),
    [
        ("yolox-nano", "yolox", RAW_BGR, (200, 300)),
        ("yunet-320", "yunet", RAW_BGR, (225, 120)),
        ("blazeface", "blazeface", ["--mean", "127.5", "--std", "127.5"], (225, 120)),
    ],
)
def test_the_example_tails_find_the_astronaut(
    amble, shared, tmp_path, model, example, flags, inside
):
    photo = shared / "photos/free/astronaut.png"
    tail = [
        "--tail",
        EXAMPLES / f"{example}_tail.onnxtxt",
        "--task",
        EXAMPLES / f"{example}_task.json",
    ]
    amble(
        "compile",
        shared / f"models/{model}.onnx",
        "-o",
        tmp_path / "a.amble",
        "--calibrate",
        photo,
        *tail,
        *flags,
    )
    best = amble.json("run", tmp_path / "a.amble", photo)[0]["detections"][0]
    x0, y0, x1, y1 = best["box"]
    assert best["class"] == 0 and best["score"] > 0.6
    for x, y in [inside, *best.get("keypoints", [])]:
        assert x0 - 5 < x < x1 + 5 and y0 - 5 < y < y1 + 5
