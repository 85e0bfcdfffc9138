"""Each operator's translation computes what LiteRT does, and the decoder fuses those of tails."""

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from flat import Net, run_litert, table

import amble
from amble._tflite import operators
from amble._tflite.members import read_members

RNG = np.random.default_rng(5)


class Given:
    """An input of the model. Any other operand is a constant."""

    def __init__(self, values, dtype="float32"):
        self.values = np.asarray(values, dtype)


def reals(*shape):
    return RNG.normal(size=shape).astype(np.float32) * 3


def ints(*values):
    return np.array(values, np.int32)


def options(name, **fields):
    return table(getattr(schema, name + "OptionsT"), **fields)


def case(kind, operands, options=None, dtypes=("float32",), custom=None):
    return pytest.param(kind, operands, options, dtypes, custom, id=kind)


X, Y = Given(reals(1, 7, 6, 4)), Given(reals(1, 1, 6, 4))
POSITIVE = Given(np.abs(X.values) + 0.1)
WHOLE = Given(RNG.integers(-40, 40, (1, 9)), "int32")
TRUTHS = Given(X.values > 0, "bool")
STEPS = {"strideH": 2, "strideW": 3}
UNARY = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG_SOFTMAX LOGISTIC NEG RELU RELU6 RELU_0_TO_1"
UNARY += " RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH"
BINARY = "ADD_N FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"


def convolutions():
    for padding in (schema.Padding.SAME, schema.Padding.VALID):
        for geometry in (STEPS, {"strideH": 1, "strideW": 1, "dilationHFactor": 2}):
            fields = {"padding": padding, "fusedActivationFunction": 3, **geometry}
            yield case("CONV_2D", [X, reals(5, 3, 2, 4), reals(5)], options("Conv2D", **fields))
            depthwise = options("DepthwiseConv2D", depthMultiplier=2, **fields)
            yield case("DEPTHWISE_CONV_2D", [X, reals(1, 2, 3, 8), reals(8)], depthwise)
        pool = options("Pool2D", padding=padding, filterHeight=3, filterWidth=4, **STEPS)
        yield case("MAX_POOL_2D", [X], pool)
        yield case("AVERAGE_POOL_2D", [X], pool)
        size = ints(1, 14, 18, 3) if padding == schema.Padding.SAME else ints(1, 15, 19, 3)
        transposed = options("TransposeConv", padding=padding, **STEPS)
        yield case("TRANSPOSE_CONV", [size, reals(3, 3, 4, 4), X], transposed)
    yield case("CONV_2D", [X, reals(6, 1, 1, 2), reals(6)], options("Conv2D", **STEPS))
    operands = [X, reals(3, 2, 2, 4), reals(3)]
    yield case("Convolution2DTransposeBias", operands, custom=ints(1, 2, 2).tobytes())


def resizes():
    for size in (ints(16, 13), ints(3, 4), ints(7, 6)):
        for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            yield case("RESIZE_BILINEAR", [X, size], options("ResizeBilinear", **fields))
            nearest = options("ResizeNearestNeighbor", **fields)
            yield case("RESIZE_NEAREST_NEIGHBOR", [X, size], nearest)


def sliced(begin, end, steps, **masks):
    return case(
        "STRIDED_SLICE",
        [X, ints(*begin), ints(*end), ints(*steps)],
        options("StridedSlice", **masks),
    )


PADS = ints([0, 0], [1, 0], [1, 1], [0, 0])
CASES = [
    *convolutions(),
    *resizes(),
    *(case(kind, [X]) for kind in UNARY.split()),
    *(case(kind, [POSITIVE]) for kind in ("LOG", "RSQRT", "SQRT")),
    *(case(kind, [X, Given(reals(1, 7, 6, 4))]) for kind in BINARY.split()),
    *(case(kind, [WHOLE, ints(-7)], dtypes=["int32"]) for kind in ("FLOOR_DIV", "FLOOR_MOD")),
    *(case(kind, [WHOLE, WHOLE.values[:, :1]], dtypes=["bool"]) for kind in COMPARISONS.split()),
    *(
        case(kind.upper(), [X, Y], options(kind, fusedActivationFunction=activation))
        for activation, kind in enumerate(["Div", "Add", "Sub", "Mul"])
    ),
    *(
        case(kind, [X, ints(-1, 1)], options("Reducer", keepDims=kind == "MEAN"))
        for kind in operators.REDUCTIONS
    ),
    *(
        case(kind, [TRUTHS, Y.values > 0], dtypes=["bool"])
        for kind in ("LOGICAL_AND", "LOGICAL_OR")
    ),
    case("LOGICAL_NOT", [TRUTHS], dtypes=["bool"]),
    case("ARG_MAX", [X, ints(3)], options("ArgMax", outputType=schema.TensorType.INT64), ["int64"]),
    case("ARG_MIN", [X, ints(1)], options("ArgMin", outputType=schema.TensorType.INT32), ["int32"]),
    case("BATCH_MATMUL", [X, reals(5, 4)], options("BatchMatMul", adjY=True)),
    case("BATCH_TO_SPACE_ND", [Given(reals(6, 3, 2, 4)), ints(2, 3), PADS[1:3]]),
    case("BROADCAST_TO", [Y, ints(1, 3, 6, 4)]),
    case("CAST", [X], dtypes=["int32"]),
    case("CONCATENATION", [X, Y], options("Concatenation", axis=-3)),
    case("DEPTH_TO_SPACE", [Given(reals(1, 2, 3, 12))], options("DepthToSpace", blockSize=2)),
    case("EXPAND_DIMS", [X, ints(2)]),
    case("FULLY_CONNECTED", [X, reals(5, 168), reals(5)], options("FullyConnected")),
    case("GATHER", [X, ints(4, 0, 4)], options("Gather", axis=2)),
    case("GATHER", [X, ints([4, 0, 4])], options("Gather", axis=1, batchDims=1)),
    case("GATHER_ND", [X, ints([[0, 2], [0, 5]])]),
    case("GELU", [X], options("Gelu")),
    case("GELU", [X], options("Gelu", approximate=True)),
    case("L2_NORMALIZATION", [X], options("L2Norm")),
    case("LEAKY_RELU", [X], options("LeakyRelu", alpha=0.2)),
    case("MIRROR_PAD", [X, PADS], options("MirrorPad", mode=0)),
    case("MIRROR_PAD", [X, PADS], options("MirrorPad", mode=1)),
    case("PACK", [X, POSITIVE], options("Pack", valuesCount=2, axis=-1)),
    case("PAD", [X, PADS]),
    case("PADV2", [X, PADS, reals(1)]),
    case("POW", [POSITIVE, np.float32([1.5])]),
    case("PRELU", [X, reals(1, 1, 4)]),
    case("RESHAPE", [X, ints(1, -1, 2)]),
    case("SELECT", [TRUTHS, X, POSITIVE]),
    case("SELECT_V2", [TRUTHS, X, Y]),
    case("SHAPE", [X], options("Shape", outType=schema.TensorType.INT32), ["int32"]),
    case("SLICE", [X, ints(0, 2, 1, 0), ints(1, -1, 3, 2)]),
    case("SOFTMAX", [X], options("Softmax", beta=0.7)),
    case("SPACE_TO_BATCH_ND", [X, ints(2, 4), PADS[1:3]]),
    case("SPACE_TO_DEPTH", [Given(reals(1, 4, 6, 3))], options("SpaceToDepth", blockSize=2)),
    case("SPLIT", [np.int32(2), X], options("Split", numSplits=2), ["float32"] * 2),
    case("SPLIT_V", [X, ints(1, -1), ints(-1)], options("SplitV", numSplits=2), ["float32"] * 2),
    case("SQUEEZE", [Y], options("Squeeze", squeezeDims=[1])),
    sliced([0, 1, -4, 3], [1, 0, -1, 9], [1, 2, 1, 1], endMask=2, beginMask=8),
    sliced([0, 5, -1, 0], [1, 0, 0, 0], [1, -2, 1, -1], endMask=10, beginMask=8, shrinkAxisMask=4),
    case("TILE", [Y, ints(1, 2, 1, 3)]),
    case("TOPK_V2", [X, np.int32(2)], dtypes=["float32", "int32"]),
    case("TRANSPOSE", [X, ints(0, 3, 1, 2)]),
    case("UNPACK", [X], options("Unpack", num=4, axis=3), ["float32"] * 4),
]


@pytest.mark.parametrize(("kind", "operands", "options", "dtypes", "custom"), CASES)
def test_an_operator_means_what_it_does_on_litert(
    kind, operands, options, dtypes, custom, tmp_path
):
    net = Net()
    given = [operand.values for operand in operands if isinstance(operand, Given)]
    inputs = [
        net.input(o.values.shape, o.values.dtype) if isinstance(o, Given) else net.constant(o)
        for o in operands
    ]
    # LiteRT works out the shapes of the results, except for an operator that only a delegate has.
    outputs = [net.tensor((1, 14, 12, 3) if custom else (), dtype) for dtype in dtypes]
    net.op(kind, inputs, outputs, options, custom)
    expected = run_litert(net.file(outputs), *given)
    for index, values in zip(outputs, expected, strict=True):
        net.graph.tensors[index].shape = list(values.shape)

    members = read_members(net.file(outputs), layers=True, as_written=True)
    session = onnxruntime.InferenceSession(members["graph.onnx"])
    feeds = {port.name: values for port, values in zip(session.get_inputs(), given, strict=True)}
    for found, wanted in zip(session.run(None, feeds), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4, strict=True)

    if "core.tflite" not in members and kind != "SHAPE":
        (tmp_path / "op.tflite").write_bytes(net.file(outputs))
        decoder = amble.Decoder(tmp_path / "op.tflite", task={"task": "raw"}, engine="fused")
        for found, wanted in zip(decoder(given).tensors.values(), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def test_every_translation_is_tried():
    tried = {entry.values[0] for entry in CASES} | {"QUANTIZE", "DEQUANTIZE"}  # In whole models.
    assert tried == {kind.removeprefix("custom:") for kind in operators.RULES}
