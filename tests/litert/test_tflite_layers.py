"""Each layer that is written as TFLite runs on LiteRT as its float form does on ONNX Runtime."""

import json
from pathlib import Path

import graphs
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from amble.toolchains.interface import Refusal
from amble.toolchains.litert.convert import convert

RANDOM = np.random.default_rng(1)
IMAGE = (1, 4, 9, 10)


def normal(*shape):
    return RANDOM.normal(size=shape)


def case(body, shape=IMAGE, **constants):
    return pytest.param(graphs.make(shape, body, **constants), shape, id=" ".join(body.split()))


def conv(attributes, *weights, op="Conv", outputs=None):
    bias = normal(outputs or weights[0])
    return case(f"y = {op} <{attributes}> (x, w, b)", w=normal(*weights), b=bias)


def resize(attributes, factors):
    return case(f"y = Resize <{attributes}> (x, , s)", s=[1.0, 1.0, *factors])


COORDINATES = "coordinate_transformation_mode"
CASES = [
    conv("pads=[1,1,1,1]", 6, 4, 3, 3),
    conv("pads=[1,1,1,1], strides=[2,2]", 6, 4, 3, 3),
    conv("pads=[0,2,1,0], strides=[1,3]", 6, 4, 2, 3),
    conv("pads=[2,2,2,2], dilations=[2,1]", 6, 4, 3, 5),
    conv("strides=[2,2]", 6, 4, 1, 1),
    conv("group=4, pads=[1,1,1,1], strides=[2,2]", 4, 1, 3, 3),
    conv("group=4, dilations=[2,2]", 8, 1, 3, 3),
    conv("group=2, pads=[1,1,1,1]", 6, 2, 3, 3),
    conv("strides=[2,2]", 4, 3, 2, 2, op="ConvTranspose", outputs=3),
    conv("strides=[2,2], pads=[1,1,1,1]", 4, 3, 4, 4, op="ConvTranspose", outputs=3),
    conv("strides=[2,3], output_padding=[1,2]", 4, 3, 3, 3, op="ConvTranspose", outputs=3),
    case("y = Conv(x, w)", (3, 4, 5, 5), w=normal(2, 4, 3, 3)),
    case("f = Flatten(x) y = Gemm <transB=1> (f, w, b)", w=normal(5, 360), b=normal(5)),
    case(
        "y = Gemm <alpha=-2.0, beta=3.0, transA=1> (x, w, b)", (6, 3), w=normal(6, 5), b=normal(5)
    ),
    case("y = MatMul(x, w)", w=normal(10, 7)),
    case(
        """r = Reshape(x, s) q, k = Split <axis=2, num_outputs=2> (r)
           t = Transpose <perm=[0,1,3,2]> (q) y = MatMul(t, k)""",
        (1, 8, 3, 5),
        s=[1, 2, 4, 15],
    ),
    *(
        case(f"y = {op} <kernel_shape=[{kernel}], {attributes}> (x)")
        for op, more in [
            ("MaxPool", ""),
            ("AveragePool", ""),
            ("AveragePool", "count_include_pad=1,"),
        ]
        for kernel, attributes in [
            ("5,5", f"{more} pads=[2,2,2,2]"),
            ("3,3", f"{more} pads=[1,1,1,1], strides=[2,2]"),
            ("2,3", f"{more} strides=[2,2]"),
            ("2,2", f"{more} strides=[2,2], ceil_mode={int(not more)}"),
        ]
    ),
    case("y = GlobalAveragePool(x)"),
    case("y = GlobalMaxPool(x)"),
    case("y = ReduceMax <keepdims=0> (x, a)", a=[1]),
    case("y = ReduceMean(x, a)", a=[-1]),
    resize(f'{COORDINATES}="asymmetric", nearest_mode="floor"', [2, 2]),
    resize(f'{COORDINATES}="asymmetric"', [2, 1]),
    resize('mode="nearest"', [3, 4]),
    resize('mode="linear"', [2, 0.5]),
    resize(f'mode="linear", {COORDINATES}="align_corners"', [2, 3]),
    resize(f'mode="linear", {COORDINATES}="asymmetric"', [4, 2]),
    *(
        case(f"y = {op}(x)")
        for op in ["Relu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Elu", "Gelu", "Identity"]
    ),
    case("y = LeakyRelu <alpha=0.2> (x)"),
    case("y = HardSigmoid <alpha=0.7, beta=0.2> (x)"),
    case("y = PRelu(x, a)", a=normal(4, 1, 1)),
    case("y = Clip(x, low, high)", low=0.5, high=1.5),
    case("y = Clip(x, , high)", high=-0.5),
    case("s = Sigmoid(x) y = Mul(x, s)"),
    case("m = GlobalMaxPool(x) y = Mul(m, x)"),
    case("t = Transpose <perm=[0,2,3,1]> (x) y = Sub(t, x)", (1, 6, 6, 6)),
    case("t = Tanh(x) y = Max(x, t)"),
    case("y = Min(x, c)", c=normal(10)),
    case("y = Div(x, c)", c=-3.0),
    case("y = Add(x, c)", c=normal(9, 10)),
    case("y = Sub(c, x)", c=normal(4, 1, 1)),
    case("y = Sub(x, c)", c=normal(1, 4, 1, 1)),
    case("y = Mul(c, x)", c=normal(4, 1, 1)),
    *(
        case("y = BatchNormalization(x, g, b, m, v)", shape, g=g, b=b, m=m, v=abs(v) + 0.5)
        for shape in [IMAGE, (5, 4), (2, 4, 3)]
        for g, b, m, v in [normal(4, 4)]
    ),
    case("y = Softmax <axis=1> (x)"),
    case("y = Softmax(x)"),
    case("t = Tanh(x) y = Concat <axis=-2> (t, c, x)", c=normal(1, 4, 2, 10)),
    case("y = Slice(x, a, b, c, d)", a=[1, -7], b=[99, -1], c=[3, 2], d=[2, 1]),
    *(case("y = Gather <axis=1> (x, i)", i=i) for i in [2, [1, 3], [0, 2, 1, -1]]),
    case("y = Pad(x, p)", p=[0, 1, 2, 0, 0, 0, 1, 3]),
    case("y = Pad(x, p, v)", p=[0, 0, 2, 0, 0, 0, 1, 3], v=9.0),
    case('y = Pad <mode="reflect"> (x, p, , a)', p=[1, 2, 3, 0], a=[3, 2]),
    case("y = DepthToSpace <blocksize=2> (x)", (1, 12, 3, 5)),
    case('y = DepthToSpace <blocksize=2, mode="CRD"> (x)', (1, 12, 3, 5)),
    case("y = SpaceToDepth <blocksize=2> (x)", (1, 3, 4, 6)),
    case("u = Unsqueeze(x, a) y = Squeeze(u, b)", a=[2], b=[0]),
    case(
        "r = Reshape(x, a) t = Transpose <perm=[0,2,1,3,4]> (r) y = Reshape(t, b)",
        (1, 6, 3, 5),
        a=[1, 2, 3, 3, 5],
        b=[1, 6, 3, 5],
    ),
]


def run_converted(model, x, resolver=OpResolverType.AUTO):
    converted = convert(model)
    (source,), (result,) = converted.inputs, converted.outputs
    interpreter = Interpreter(model_content=converted.file, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    codes = np.clip(np.rint(x / source.scale) + source.zero_point, -128, 127).astype(np.int8)
    codes = codes.transpose(0, 2, 3, 1) if source.channels_last else codes
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], codes)
    interpreter.invoke()
    (details,) = interpreter.get_output_details()
    assert details["name"] == "y" and details["dtype"] == np.int8
    assert details["quantization"] == pytest.approx((result.scale, result.zero_point))
    y = (interpreter.get_tensor(details["index"]).astype(int) - result.zero_point) * result.scale
    return y.transpose(0, 3, 1, 2) if result.channels_last else y


def assert_agrees(model, shape, resolver=OpResolverType.AUTO):
    # The input is exact in its codes, so the errors are those of the layers.
    x = (np.random.default_rng(2).integers(-128, 128, shape) / 40).astype(np.float32)
    x.flat[:2] = -128 / 40, 127 / 40
    expected = graphs.evaluate(model, x)["y"]
    y = run_converted(graphs.quantized(model, x), x, resolver)
    assert y.shape == expected.shape
    assert np.abs(y - expected).max() <= 0.015 * np.ptp(np.append(expected, 0))


@pytest.mark.parametrize("resolver", [OpResolverType.AUTO, OpResolverType.BUILTIN_REF])
@pytest.mark.parametrize(("model", "shape"), CASES)
def test_a_layer_keeps_its_meaning(model, shape, resolver):
    assert_agrees(model, shape, resolver)


def test_every_operator_of_the_profile_is_tried():
    profile = json.loads((Path(__file__).parents[2] / "targets" / "litert.json").read_text())
    listed = {op for entry in profile["operators"] for op in entry["ops"]}
    assert listed <= {node.op_type for each in CASES for node in each.values[0].graph.node}


@pytest.mark.parametrize("seed", range(60))
def test_reshapes_and_transposes_keep_every_element_in_place(seed):
    random = np.random.default_rng(seed)

    def any_shape():
        shape = np.ones(random.integers(2, 6), np.int64)
        for factor in (2, 2, 2, 3, 3, 5):
            shape[random.integers(len(shape))] *= factor
        return shape

    first, second = any_shape(), any_shape()
    axes = random.permutation(len(first)).tolist()
    body = f"a = Reshape(x, first) b = Transpose <perm={axes}> (a) y = Reshape(b, second)"
    assert_agrees(graphs.make(IMAGE, body, first=first, second=second), IMAGE)


def test_a_relu_that_only_a_scale_implies_is_kept():
    x = normal(*IMAGE).astype(np.float32)
    model = graphs.quantized(graphs.make(IMAGE, "y = Relu(x)"), x)
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Identity"
    np.testing.assert_allclose(run_converted(model, x), np.maximum(x, 0), atol=0.03)


def test_a_block_of_convolutions_needs_no_other_operators():
    body = "a = Conv <pads=[1,1,1,1]> (x, w) b = Conv(a, w) y = GlobalAveragePool(b)"
    model = graphs.make(IMAGE, body, w=normal(4, 4, 3, 3))
    file = convert(graphs.quantized(model, normal(*IMAGE).astype(np.float32))).file
    codes = {each.builtinCode for each in schema.ModelT.InitFromPackedBuf(file).operatorCodes}
    assert codes == {schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.MEAN}


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        case("y = Mish(x)"),
        case("y = Elu <alpha=2.0> (x)"),
        case("y = Slice(x, a, b, c, d)", a=[-1], b=[0], c=[3], d=[-1]),
        case('y = Pad <mode="edge"> (x, p)', p=[0, 0, 1, 1, 0, 0, 1, 1]),
        resize('mode="cubic"', [2, 2]),
        resize('mode="linear"', [1.5, 2]),
        resize('nearest_mode="floor"', [2, 2]),
        conv("group=4", 4, 1, 2, 2, op="ConvTranspose"),
    ],
)
def test_what_tflite_lacks_is_refused_by_name(model, shape):
    with pytest.raises(Refusal, match=r"layer 'y_exact' \(\w+\) has no full-integer TFLite form"):
        convert(graphs.quantized(model, normal(*shape).astype(np.float32)))
