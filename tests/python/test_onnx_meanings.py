"""Forms of operators that ONNX's node tests lack, against the same file on ONNX Runtime."""

import itertools
import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_node_cases import run_on_onnx_runtime

import amble

RAW = {"task": "raw"}


def parse(text, opset=18, **weights):
    opsets = f'"": {opset}, "com.microsoft": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> g {text}")
    for name, shape in weights.items():
        values = noise(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def noise(*shape):
    return np.random.default_rng(0).normal(0, 1, shape).astype(np.float32)


def shape_text(x):
    return ",".join(map(str, x.shape))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def check_tail(path, nodes, x, opset=18, constants="", tolerance=1e-5):
    """Returns whether the tail is fused."""
    x = np.float32(x)
    model = parse(f"(float[{shape_text(x)}] x) => (float[] y) <{constants}> {{ {nodes} }}", opset)
    onnx.save(model, path)
    (expected,) = run_on_onnx_runtime(model, {"x": x})
    tensors = [amble.TensorSpec("x", "float32", x.shape)]
    for engine in ("onnxruntime", "auto"):
        decoder = amble.Decoder(path, RAW, engine, tensors=tensors)
        found = decoder([x]).tensors["y"]
        np.testing.assert_allclose(found, expected, 0, tolerance, err_msg=nodes, strict=True)
    return decoder.fused


def check_compiled(path, model, x, **options):
    """The model compiles and verifies against its file. Returns the error of the split."""
    onnx.save(model, path)
    np.save(sample := path.with_suffix(".npy"), x)
    package = amble.compile(path, path.with_suffix(".amble"), [{"x": x}], task=RAW, **options)
    command = ["amble", "verify", package, sample, "--against", path, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["checks"]["split"]["error"]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("opset", "op", "scales"),
    [
        (9, "Upsample", "1.7, 2.5"),
        (10, "Resize", "3, 1.5"),
        (10, "Resize", "0.6, 0.35"),
        (10, "Resize", "0.6, 2.5"),
    ],
)
def test_old_resizing_is_asymmetric(path, opset, op, scales, mode):
    nodes = f'y = {op}<mode = "{mode}">(x, s)'
    assert check_tail(path, nodes, noise(1, 2, 10, 10), opset, f"float[4] s = {{1, 1, {scales}}}")


def test_old_meanings_hold_inside_subgraphs(path):
    nodes = """top = ReduceMax<keepdims = 0>(x)  yes = Greater(top, zero)
      y = If(yes) <then_branch = a () => (float[] r) { u = Upsample<mode = "linear">(x, s)
                                                       h = Hardmax(u)  r = Add(u, h) },
                   else_branch = b () => (float[] t) { t = Upsample(x, s) }>"""
    check_tail(path, nodes, noise(1, 2, 3, 3), 9, "float zero = {0}, float[4] s = {1, 1, 2, 2}")


def test_old_clip_and_pad_in_float16(path):
    nodes = """h = Cast<to = 10>(x)  c = Clip<min = -0.5, max = 0.5>(h)
      p = Pad<pads = [1, 0], value = 2.0>(c)  y = Cast<to = 1>(p)"""
    check_tail(path, nodes, noise(8), 10, tolerance=1e-3)


@pytest.mark.parametrize("op", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1,"])
@pytest.mark.parametrize("opset", [12, 19])
def test_pools_with_ceil_mode(path, op, opset):
    windows = [(2, 2, 1), (1, 2, 0), (3, 2, 1), (2, 3, 0), (3, 3, 1)]
    for (k, s, p), height, width in itertools.product(windows, (4, 5, 6), (5, 6)):
        window = f"kernel_shape = [{k}, {k}], strides = [{s}, {s}], pads = [{p}, {p}, {p}, {p}]"
        check_tail(path, f"y = {op} {window}, ceil_mode = 1>(x)", noise(1, 1, height, width), opset)


@pytest.mark.parametrize("to", [2, 3, 4, 5, 6], ids=["u8", "i8", "u16", "i16", "i32"])
@pytest.mark.parametrize("op", ["Identity(a)", "Add(a, a)", "Sub(b, a)", "Mul(a, b)", "Abs(a)"])
def test_integers_wrap_around(path, to, op):
    x = [3, -1, 127, -128, 200, 255, 256, 300, -32768, 40000, 70001, 16777215, 2e9]
    nodes = f"""wide = Cast<to = 7>(x)  a = Cast<to = {to}>(wide)  b = Cast<to = {to}>(factor)
      c = {op}  d = Cast<to = 7>(c)  e = Mod(d, prime)  y = Cast<to = 1>(e)"""
    fused = check_tail(path, nodes, x, 18, "int64 factor = {1003}, int64 prime = {65521}", 0)
    assert fused or to > 3


def test_large_integers_are_compared_exactly(path):
    nodes = "i = Cast<to = 7>(x)  j = Add(i, n)  same = Equal(j, n)  y = Cast<to = 1>(same)"
    check_tail(path, nodes, [0, 1, -1], 18, "int64 n = {1099511627776}")


def test_arithmetic_on_indices_stays_fused(path):
    nodes = "i = ArgMax(x)  a = Mul(i, n)  b = Add(a, n)  c = Sub(b, i)  y = Cast<to = 1>(c)"
    assert check_tail(path, nodes, noise(5, 4), 18, "int64 n = {80}")


def test_nodes_may_be_out_of_order(path):
    assert check_tail(path, "y = Add(b, a)  b = Exp(a)  a = Neg(x)", noise(4))


@pytest.mark.parametrize(
    "nodes",
    [
        'y = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 0.5]>(x, w, b)',
        'y = com.microsoft.FusedConv<activation = "HardSigmoid", activation_params = [0.3, 0.4]>'
        "(x, w, b, x)",
        'f = Flatten<axis = 3>(x)  y = com.microsoft.FusedGemm<activation = "LeakyRelu",'
        " activation_alpha = 0.3, transB = 1>(f, f)",
        "y = com.microsoft.FusedMatMul<alpha = 0.5, transA = 1>(x, x)",
        "y = com.microsoft.FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(x, x)",
        "y = com.microsoft.QuickGelu(x)",
        "y = com.microsoft.Gelu(x)",
        "y = com.microsoft.BiasGelu(x, b)",
        "y = LayerNormalization<epsilon = 0.01>(x, b, b)",
    ],
)
def test_onnx_runtimes_own_operators(path, nodes):
    constants = "float[2,2,1,1] w = {1, -2, 0.5, 1}, float[2] b = {0.25, -1}"
    assert check_tail(path, nodes, noise(1, 2, 3, 2), 13, constants)


def test_a_model_that_was_rearranged_for_one_processor_is_refused(path):
    model = parse("(float[1,3,16,16] x) => (float[] y) { y = Conv(x, u) }", u=(16, 3, 3, 3))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    if not any(node.domain.endswith("nchwc") for node in onnx.load(path).graph.node):
        pytest.skip("ONNX Runtime has no blocked layout for this processor")
    with pytest.raises(amble.Error, match="model.onnx.*ORT_ENABLE_EXTENDED"):
        amble.load(path, task=RAW)


def test_a_model_from_onnx_runtimes_optimiser_goes_to_the_device(path, recwarn):
    model = parse(
        """(float[1,3,16,16] x) => (float[] y) {
          a = Conv(x, u)  b = Relu(a)  c = Conv(b, v)  s = Sigmoid(c)  d = Mul(c, s)  y = Conv(d, v)
        }""",
        u=(8, 3, 3, 3),
        v=(8, 8, 3, 3),
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    optimised = onnx.load(path)
    assert {"FusedConv", "QuickGelu"} <= {node.op_type for node in optimised.graph.node}
    check_compiled(path, optimised, noise(1, 3, 16, 16))
    assert not [warning for warning in recwarn if "on the host" in str(warning.message)]


@pytest.mark.parametrize(
    ("opset", "middle"),
    [
        (9, 'b = Upsample<mode = "linear">(a, scales)'),
        (11, "h = Hardmax(a)  b = Add(a, h)"),
        (
            13,
            "b = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(a)",
        ),
        (15, "b, m, n = BatchNormalization<training_mode = 1>(a, c, c, d, e)"),
        (18, "b = Pad(a, pads, , axes)"),
        (22, "b = AveragePool<kernel_shape = [2, 2], dilations = [1, 1]>(a)"),
        (22, "b = AveragePool<kernel_shape = [2, 2], dilations = [2, 3]>(a)"),
        (26, "b = Reshape(a, shape)"),
    ],
)
@pytest.mark.parametrize("target", ["generic", "metis"])
@pytest.mark.filterwarnings("ignore:.*on the host")
def test_compiled_models_verify_against_their_files(path, opset, middle, target):
    four = "{1, 2, 0.5, 1}"
    model = parse(
        f"""(float[1,3,17,17] x) => (float[] y)
        <float[4] scales = {{1, 1, 2, 2}}, float[4] c = {four}, float[4] d = {four},
         float[4] e = {four}, int64[4] pads = {{1, 2, 0, 1}}, int64[2] axes = {{-1, 2}},
         int64[4] shape = {{1, 4, 17, 17}}> {{ a = Conv(x, u)  {middle}  y = Conv(b, v) }}""",
        opset,
        u=(4, 3, 1, 1),
        v=(4, 4, 3, 3),
    )
    assert check_compiled(path, model, noise(1, 3, 17, 17), target=target) < 1e-5


def test_verify_takes_the_shapes_constants_and_tail_of_the_package(path):
    text = "(float[N,3,8,8] x, float[1] k) => (float[N,4,8,8] y) { a = Conv(x, w)  y = Mul(a, k) }"
    tail = path.with_name("tail.onnxtxt")
    tail.write_text("g (float[1,4,H,W] t) => (float[] y) { a = Sigmoid(t)  y = Neg(a) }")
    options = {"shapes": {"x": (1, 3, 6, 6)}, "constants": {"k": [3]}, "tail": tail}
    assert check_compiled(path, parse(text, w=(4, 3, 1, 1)), noise(1, 3, 6, 6), **options) < 1e-5


def test_verify_runs_a_float16_file_in_float16(path):
    model = parse("(float16[1,3,8,8] x) => (float16[] y) { y = Conv(x, half) }")
    weights = noise(4, 3, 3, 3).astype(np.float16)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "half"))
    # A reference that Amble had widened to float32 would agree exactly.
    assert check_compiled(path, model, noise(1, 3, 8, 8)) > 1e-5


def test_a_name_that_is_not_utf8_is_repaired(path):
    model = parse("(float[1,3,4,4] x) => (float[] cafe) { cafe = Conv(x, w) }", w=(4, 3, 1, 1))
    path.write_bytes(model.SerializeToString().replace(b"cafe", b"caf\xe9"))
    decoder = amble.Decoder(path, RAW, tensors=[amble.TensorSpec("x", "float32", (1, 3, 4, 4))])
    assert list(decoder([noise(1, 3, 4, 4)]).tensors) == ["caf\ufffd"]
