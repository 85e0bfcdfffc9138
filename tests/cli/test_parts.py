"""What `amble convert --to parts` gives a vendor's compiler."""

import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

from amble import TensorSpec, unpack

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(1, 4, 9, 9)).astype(np.float32)


def save_model(path, opset, text, **shapes):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}')
    for name, shape in shapes.items():
        values = RANDOM.normal(size=shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, path)
    return path


def outputs(path, value):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {session.get_inputs()[0].name: value})


def between_layers(folder, opset, body):
    text = f"""g (float[1,4,9,9] x) => (float[n,c,h,w] y) <int64[2] axes = {{2, 3}}> {{
      a = Conv(x, first) {body} y = Conv(b, last) }}"""
    return save_model(folder / "model.onnx", opset, text, first=(4, 4, 1, 1), last=(2, 4, 1, 1))


def profile(folder, opset):
    ops = ["Conv", "Gelu", "Mish", "HardSwish", "ReduceMax", "Split", "Concat", "Resize", "Pad"]
    ops += ["AveragePool", "Relu"]
    target = {"name": "old", "opset": opset, "quantization": {"type": "int8"}, "call_cost": 0}
    target |= {"byte_cost": 0, "inputs": [], "outputs": [], "operators": [{"ops": ops}]}
    (folder / "old.json").write_text(json.dumps(target))
    return folder / "old.json"


def to_parts(amble, model, *flags):
    folder = model.parent / "parts"
    task = model.with_name("task.json")
    task.write_text('{"task": "raw"}')
    amble("convert", model, "--to", "parts", "--task", task, *flags, "-o", folder)
    return folder


@pytest.mark.parametrize("opset", [13, 17, 19])
def test_the_core_has_the_targets_opset_and_the_same_values(amble, tmp_path, opset):
    body = """g = Gelu(a) t = Gelu<approximate = "tanh">(g) m = Mish(t) h = HardSwish(m)
      p, q, r = Split<axis = 2, num_outputs = 3>(h) j = Concat<axis = 2>(r, q, p)
      s = Constant<value = float[4] {1, 1, 2, 2}>() u = Resize<antialias = 0>(j, , s)
      v = AveragePool<kernel_shape = [3, 3], strides = [2, 2], dilations = [1, 1], ceil_mode = 1>(u)
      k = ReduceMax<noop_with_empty_axes = 1>(v, axes) z = Constant<value = float[4] {1, 1, 9, 9}>()
      e = Resize(k, , z) b = Concat<axis = 3>(v, e)"""
    model = between_layers(tmp_path, 22, body)
    core = to_parts(amble, model, "--target", profile(tmp_path, opset)) / "core.onnx"
    written = onnx.load(core)
    onnx.checker.check_model(written, full_check=True)
    assert [entry.version for entry in written.opset_import] == [opset]
    np.testing.assert_allclose(outputs(core, X)[0], outputs(model, X)[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "body",
    [
        "b = AveragePool<kernel_shape = [2, 2], dilations = [2, 2]>(a)",
        'p = Constant<value_ints = [0, 0, 1, 1, 0, 0, 1, 1]>() b = Pad<mode = "wrap">(a, p)',
        "s = Constant<value = float[4] {1, 1, 0.5, 0.5}>()"
        'b = Resize<mode = "linear", antialias = 1>(a, , s)',
    ],
)
def test_a_node_that_the_opset_cannot_express_stays_on_the_host(amble, tmp_path, body):
    model = between_layers(tmp_path, 22, body)
    assert "reads opset 17" in amble("inspect", model, "--target", profile(tmp_path, 17)).stdout
    assert "reads opset" not in amble("inspect", model, "--target", profile(tmp_path, 22)).stdout


@pytest.fixture
def photo_model(tmp_path):
    """It scales its pixels and gathers blocks of them, which the preprocessing takes over."""
    text = """g (float[1,3,8,8] x) => (float[1,6,4,4] y) <float half = {0.5}, float one = {1}> {
      s = Mul(x, half) t = Sub(s, one) f = SpaceToDepth<blocksize = 2>(t)
      c = Conv(f, first) r = Relu(c) y = Conv(r, last) }"""
    (tmp_path / "photos").mkdir()
    for index in range(3):
        cv2.imwrite(tmp_path / f"photos/{index}.png", RANDOM.integers(0, 256, (8, 8, 3), np.uint8))
    return save_model(tmp_path / "m.onnx", 20, text, first=(256, 12, 1, 1), last=(6, 256, 1, 1))


def photo_flags(folder):
    scaling = "--mean", "10,20,30", "--std", "50,60,70", "--color", "bgr"
    return "--calibrate", folder / "photos", "--target", profile(folder, 17), *scaling


def test_the_preprocessing_and_the_calibration_inputs_suit_the_core(amble, tmp_path, photo_model):
    parts = to_parts(amble, photo_model, *photo_flags(tmp_path), "--qdq")
    settings = json.loads((parts / "preprocessing.json").read_text())
    stack = np.load(parts / "calibration.npz")["arr_0"]
    assert stack.shape == (3, 12, 4, 4) and settings["color"] == "bgr"
    for index, stored in enumerate(stack):
        pixels = cv2.imread(tmp_path / f"photos/{index}.png").astype(np.float32)
        step = settings["step"]
        planes = np.stack([pixels[dy::step, dx::step, c] for c, dy, dx in settings["channels"]], -1)
        made = ((planes - settings["mean"]) / settings["std"]).transpose(2, 0, 1)
        np.testing.assert_allclose(made, stored, atol=1e-5)
        x = ((pixels - [10, 20, 30]) / [50, 60, 70]).transpose(2, 0, 1)[None].astype(np.float32)
        expected = outputs(photo_model, x)[0]
        np.testing.assert_allclose(
            outputs(parts / "core.onnx", stored[None])[0], expected, atol=1e-2
        )
        rounded = outputs(parts / "core_qdq.onnx", stored[None])[0]
        assert 0 < np.abs(rounded - expected).mean() < 0.05 * expected.std()
    assert onnx.load(parts / "core_qdq.onnx").opset_import[0].version == 17


def test_extras_of_an_earlier_conversion_go_but_a_users_own_stay(amble, tmp_path, photo_model):
    parts = to_parts(amble, photo_model, *photo_flags(tmp_path), "--qdq")
    np.savez(parts / "calibration.npz", mine=[1])
    flags = "--to", "parts", "--task", tmp_path / "task.json", *photo_flags(tmp_path), "-o", parts
    assert "calibration.npz' would be replaced" in amble.error("convert", photo_model, *flags)
    to_parts(amble, photo_model, *photo_flags(tmp_path)[2:])
    assert not (parts / "core_qdq.onnx").exists()
    assert list(np.load(parts / "calibration.npz")) == ["mine"]


def test_a_qdq_source_keeps_its_scales(amble, tmp_path):
    text = """g (float[1,4,9,9] x) => (float[1,2,9,9] y)
      <float a = {0.031}, float b = {0.047}, float s = {0.011}, int8 z = {-3}, int8 none = {0},
       int8[2,4,1,1] codes = {90, -20, 7, 1, -100, 5, 33, 60}> {
      q = QuantizeLinear(x, a, z) d = DequantizeLinear(q, a, z) w = DequantizeLinear(codes, s, none)
      c = Conv(d, w) r = QuantizeLinear(c, b, z) y = DequantizeLinear(r, b, z) }"""
    model = save_model(tmp_path / "model.onnx", 21, text)
    parts = to_parts(amble, model, "--target", profile(tmp_path, 19))
    np.testing.assert_array_equal(outputs(parts / "core_qdq.onnx", X)[0], outputs(model, X)[0])
    assert [node.op_type for node in onnx.load(parts / "core.onnx").graph.node] == ["Conv"]
    names = [tensor["name"] for tensor in json.loads((parts / "cut.json").read_text())["outputs"]]
    assert [value.name for value in onnx.load(parts / "core_qdq.onnx").graph.output] == names


def test_planes_of_a_physical_shape_in_blocks_are_aligned():
    spec = TensorSpec("scores", "int8", (1, 2, 3, 3, 4), scale=1, plane_alignment=4)
    buffer = np.arange(2 * 12 * 4, dtype=np.int8)
    expected = buffer.reshape(1, 2, 12, 4)[:, :, :9].reshape(1, 2, 3, 3, 4)
    np.testing.assert_array_equal(unpack(spec, buffer), expected)
