"""Binding a device by a package's witness. Expected values come from the source model itself."""

import json
import subprocess
import threading
import zipfile

import cv2
import numpy as np
import pytest
import witness_models as models
from witness_models import HEADS, LAYOUTS, TASK, Runtime, frame, session_of, sigmoid, softmax

import amble

SIGMOIDS = {"common": sigmoid, "rare": sigmoid}


def command(*arguments, status=0):
    done = subprocess.run(["amble", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def split(model, *flags):
    """The package of the model's parts. Made-up weights get no trial."""
    if not flags:
        model.with_suffix(".json").write_text(json.dumps(TASK))
        flags = ("--task", model.with_suffix(".json"), "--no-trial", "--std", 255)
    command("convert", model, "--to", "parts", "-o", model.with_suffix(""), *flags)
    return model.with_suffix("") / "decoder.amble"


def compile_with(model, output, seeds=range(4), **options):
    frames = [frame(seed) for seed in seeds]
    return amble.compile(model, output, frames, format="rgb", task=TASK, trial=False, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return models.save_detector(tmp_path_factory.mktemp("witness") / "cubes.onnx")


@pytest.fixture(scope="module")
def parts(model):
    return split(model)


@pytest.fixture(scope="module")
def compiled(model):
    return compile_with(model, model.with_suffix(".amble"))


@pytest.fixture(scope="module")
def core(model):
    return session_of(model, HEADS)


def assert_right(opened, model, tolerance=0.01):
    """Each of the source model's clear detections is found, and nothing is found that it lacks."""
    pixels = frame(1)
    feed = pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255
    (rows,) = session_of(model).run(None, {"images": feed})[0]
    expected = np.c_[rows[:4].T.clip(0, 64) / 8, rows[4:].max(axis=0)]
    with opened:
        results = opened(pixels, "rgb", conf=0.3, iou=1)
    found = np.c_[results.boxes / 8, results.scores]
    distances = np.abs(expected[:, None] - found).max(axis=2)
    clear = expected[:, 4] > 0.3 + tolerance
    assert clear.sum() >= 5
    assert distances[clear].min(axis=1).max() < tolerance
    assert distances.min(axis=0).max() < tolerance


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("output_type", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("activations", [{}, SIGMOIDS], ids=["logits", "probabilities"])
def test_one_call_binds_any_runtime(model, parts, core, layout, output_type, activations):
    runtime = Runtime(
        core, bgr=True, layout=layout, output_type=output_type, activations=activations
    )
    opened = runtime.open(parts)
    assert runtime.calls == 1
    assert_right(opened, model, 0.02)


@pytest.mark.parametrize("bgr", [False, True])
@pytest.mark.parametrize(
    ("normalise", "mean", "std"),
    [(lambda x: x, 0, 255), (lambda x: x / 255, 0, 1), (lambda x: (x + 1) / 2, 127.5, 127.5)],
    ids=["0 to 1", "0 to 255", "-1 to 1"],
)
def test_a_float_input_gets_its_scale_and_colours(model, parts, core, bgr, normalise, mean, std):
    runtime = Runtime(core, normalise, bgr, "float32")
    report = amble.check_device(parts, runtime.program())
    assert report.passed
    assert (report.color, report.mean, report.std) == (["rgb", "bgr"][bgr], [mean] * 3, [std] * 3)
    assert_right(runtime.open(parts), model)


@pytest.mark.parametrize("engine", ["fused", "onnxruntime"])
def test_a_compiled_package_binds_too(model, compiled, core, engine):
    runtime = Runtime(core, bgr=True, input_type="float32", activations=SIGMOIDS)
    opened = runtime.open(compiled, engine=engine)
    with pytest.raises(amble.ArgumentError, match="give a frame"):
        opened(tensors=[np.zeros((1, 3, 64, 64), np.float32)])
    assert_right(opened, model)


def test_what_the_user_states_is_not_corrected_again(model, parts, core):
    runtime = Runtime(core, bgr=True, input_type="float32")
    assert_right(runtime.open(parts, color="bgr", std=1), model)


def test_a_softmax_on_the_device_is_not_applied_again(tmp_path):
    model = models.save_detector(tmp_path / "m.onnx", "Softmax<axis=1>")
    runtime = Runtime(session_of(model, HEADS), activations={"common": softmax})
    package = split(model)
    report = amble.check_device(package, runtime.program())
    assert {t.name: t.activation for t in report.tensors if t.activation} == {"common": "softmax"}
    assert_right(runtime.open(package), model)


def test_values_overrule_names(model, parts, core):
    runtime = Runtime(core)
    runtime.outputs = [amble.TensorSpec(name, "float32", (1, 8, 8, 8)) for name in HEADS]
    assert_right(runtime.open(parts), model)


@pytest.mark.parametrize("input_type", ["uint8", "float32"])
@pytest.mark.parametrize(
    "normalise",
    [
        lambda x: x / 255 / 255,
        lambda x: (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        lambda x: x / 255 * 2 - 1,
        lambda x: x * np.nan,
    ],
    ids=["twice", "then ImageNet", "then -1 to 1", "not a number"],
)
def test_a_wrong_normalisation_is_refused_with_figures(parts, core, input_type, normalise):
    with pytest.raises(amble.Error, match=r"fails the witness.*\d\.\d\d for '\w+' in 'out\d'"):
        Runtime(core, normalise, input_type=input_type).open(parts)


def test_descriptions_that_equal_the_models_are_tested_too(parts, core):
    inputs = [amble.TensorSpec("images", "float32", (1, 3, 64, 64))]
    outputs = [amble.TensorSpec(name, "float32", (1, 8, 8, 8)) for name in HEADS]

    def run(buffers):
        return core.run(None, {"images": buffers[0] / 255 / 255})

    with pytest.raises(amble.Error, match="fails the witness"):
        amble.load(parts, run, inputs=inputs, outputs=outputs)
    amble.load(parts, run, inputs=inputs, outputs=outputs, witness=False).close()


def test_wrong_values_are_refused(parts, core):
    with pytest.raises(amble.Error, match="right pattern but the wrong values"):
        Runtime(core, activations={"margins": lambda values: 2 * values}).open(parts)
    with pytest.raises(amble.Error, match="applies a sigmoid to 'margins'"):
        Runtime(core, activations={"margins": sigmoid}).open(parts)
    with pytest.raises(amble.Error, match="fails the witness"):
        Runtime(core, activations={"common": np.zeros_like}).open(parts)


def test_buffers_that_the_photo_cannot_tell_apart_are_refused(model, parts):
    twins = Runtime(session_of(model, HEADS), output_type="int8", activations=SIGMOIDS)
    outputs = [*twins.outputs, amble.TensorSpec("twin", "float32", (1, 8, 8, 8))]

    def run(buffers):
        return [*twins(buffers), np.zeros((1, 8, 8, 8), np.float32)]

    with pytest.raises(amble.Error, match="ambiguous which of 'out0'.*'twin'"):
        amble.load(parts, run, inputs=twins.inputs, outputs=outputs)


def test_a_function_with_no_descriptions_is_not_called(parts):
    calls = []
    amble.load(parts, calls.append).close()
    assert not calls


def test_a_device_that_hangs_times_out(parts, core):
    release = threading.Event()
    runtime = Runtime(core)
    hanging = amble.LoadedProgram(lambda _: release.wait(), runtime.inputs, runtime.outputs)
    with pytest.raises(amble.Error, match="witness photo.*did not answer within 50 ms"):
        amble.load(parts, hanging, device_timeout=0.05)
    release.set()


def test_every_device_stage_is_bound(tmp_path):
    """The host runs the Atan. The zoom makes enough work on each side of it to repay a stage."""
    work = """
      {1}_large = Resize<mode="nearest">({0}, "", zoom)
      {1}_mixed = Conv<pads=[1,1,1,1]>({1}_large, middle_weights)
      {1} = AveragePool<kernel_shape=[16,16], strides=[16,16]>({1}_mixed)
    """
    middle = work.format("active", "x") + "y = Atan(x)" + work.format("y", "features")
    model = models.save_detector(tmp_path / "m.onnx", middle=middle)
    package = compile_with(model, tmp_path / "m.amble")
    stages = []

    class Board:
        def load(self, program):
            stages.append(program.name)
            session = session_of(program.data)
            if len(stages) == 1:
                return Runtime(session, bgr=True, layout="nwhc").program()
            (port,) = program.inputs
            outputs = [
                amble.TensorSpec(f"out{i}", "float32", spec.shape)
                for i, spec in enumerate(program.outputs[::-1])
            ]
            return amble.LoadedProgram(
                lambda buffers: session.run(None, {session.get_inputs()[0].name: buffers[0]})[::-1],
                [amble.TensorSpec("in", "float32", port.shape)],
                outputs,
            )

    assert_right(amble.load(package, Board()), model, 0.1)
    assert len(stages) == 2


def test_the_witness_is_reproducible_and_holds_no_calibration_photo(model, compiled, tmp_path):
    assert compile_with(model, tmp_path / "same.amble").read_bytes() == compiled.read_bytes()
    other = compile_with(model, tmp_path / "other.amble", seeds=[8, 9])
    with zipfile.ZipFile(compiled) as one, zipfile.ZipFile(other) as two:
        assert one.read("witness_photo.rgb") == two.read("witness_photo.rgb")


def test_the_command_reports_on_a_device(model, compiled, tmp_path, root):
    report = json.loads(command("verify", compiled, "--device", "emulator", "--json").stdout)
    assert report["witness"]["passed"] and report["witness"]["calls"] == 1
    assert {tensor["name"] for tensor in report["witness"]["tensors"]} >= set(HEADS)

    cv2.imwrite(tmp_path / "a.png", frame(2))
    command("run", compiled, tmp_path / "a.png", "--record", tmp_path / "frames.bin")
    done = command("verify", compiled, "--device", f"replay:{tmp_path}/frames.bin", status=1)
    assert "FAILED" in done.stdout and "fails the witness" in done.stderr

    both = command(
        "verify", compiled, tmp_path / "a.png", "--against", model, "--device", "emulator"
    )
    assert "quantization" in both.stdout and "input: rgb, mean 0, std 255" in both.stdout
    old = root / "tests/formats/data/version1.amble"
    assert "has no witness" in command("verify", old, "--device", "emulator", status=1).stderr
    assert "--against" in command("verify", compiled, status=2).stderr


def test_a_trained_detector_needs_no_hint(shared, tmp_path):
    model = tmp_path / "yolo.onnx"
    model.symlink_to(shared / "models/yolo11n-320.onnx")
    package = split(model, "--target", "generic")
    names = [t["name"] for t in json.loads((package.parent / "cut.json").read_text())["outputs"]]
    session = session_of(package.parent / "core.onnx")
    scores = [port.name for port in session.get_outputs() if port.shape[1] == 80]
    assert len(names) == 3 * len(scores) == 9  # Each grid has boxes, scores and a gate.
    photo = cv2.resize(cv2.imread(shared / "photos/free/chelsea.png"), (320, 320))
    runtime = Runtime(session, bgr=True, activations=dict.fromkeys(scores, sigmoid))
    with runtime.open(package) as opened:
        results = opened(photo, "bgr")
    feed = photo[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32) / 255
    (rows,) = session_of(model).run(None, {"images": feed})[0]
    best = rows[:, rows[4:].max(axis=0).argmax()]
    corners = np.r_[best[:2] - best[2:4] / 2, best[:2] + best[2:4] / 2].clip(0, 320)
    np.testing.assert_allclose(results.boxes[0], corners, atol=0.1)
    np.testing.assert_allclose(results.scores[0], best[4:].max(), atol=1e-3)
    with pytest.raises(amble.Error, match="fails the witness"):
        Runtime(session, lambda pixels: pixels / 255 / 255).open(package)
