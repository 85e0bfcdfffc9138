"""Small models that each put one operator between two convolutions."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import numpy_helper, parser, shape_inference

# As exporters write it.
_LAYER_NORM = "LayerNormalization<axis = -1, epsilon = 0.00001>"


@dataclass(frozen=True)
class Probe:
    """`body` is ONNX text that computes `b` from `a`, and may also read `a2` and `weights`."""

    name: str
    body: str
    shape: tuple[int, int, int] = (16, 32, 32)  # The channels, height and width of `a` and `a2`.
    weights: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def model(self) -> onnx.ModelProto:
        channels, height, width = self.shape
        weights = {"first": (channels, 8, 1, 1), **self.weights}
        body = f"a = Conv(x, first) {self.body}"
        if "a2" in self.body:
            weights["second"] = weights["first"]
            body = f"a2 = Conv(x, second) {body}"
        ends = f"(float[1, 8, {height}, {width}] x)"
        middle = _parsed(f"{ends} => (float[n, c, h, w] b) {{ {body} }}", weights).graph.output[0]
        weights["last"] = (16, middle.type.tensor_type.shape.dim[1].dim_value, 1, 1)
        return _parsed(f"{ends} => (float[n, c, h, w] y) {{ {body} y = Conv(b, last) }}", weights)


def _parsed(graph: str, weights: dict[str, tuple[int, ...]]) -> onnx.ModelProto:
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> probe {graph}')
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        # The probe's own operator sees only positive values, which Log, Sqrt and Pow need.
        values = np.asarray(
            random.uniform(-1 if name == "last" else 0.05, 1, shape) ** 3, np.float32
        )
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return shape_inference.infer_shapes(model, strict_mode=True)


def _integers(name: str, *values: int) -> str:
    return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>() "


def _number(name: str, value: float) -> str:
    return f"{name} = Constant<value = float {{{value}}}>() "


def _convolutions() -> Iterator[Probe]:
    def conv(kind: str, kernel: int, stride: int = 1, dilation: int = 1, pad: int = 0) -> Probe:
        group = {"Conv": 1, "grouped": 4, "depthwise": 16}[kind]
        settings = f"strides = {[stride] * 2}, dilations = {[dilation] * 2}, pads = {[pad] * 4}"
        return Probe(
            f"{kind} kernel {kernel} stride {stride} dilation {dilation} pads {pad}",
            f"b = Conv<group = {group}, {settings}>(a, k)",
            (16, 40, 40),
            {"k": (16, 16 // group, kernel, kernel)},
        )

    for kind in ("Conv", "depthwise"):
        yield from (conv(kind, kernel, pad=kernel // 2) for kernel in (3, 9, 13, 31))
        yield from (conv(kind, stride, stride) for stride in (8, 16))
        yield from (conv(kind, 3, stride, pad=1) for stride in (2, 16))
        yield from (conv(kind, 3, 1, dilation, dilation) for dilation in (18, 36))
    yield conv("grouped", 3, pad=1)
    for group in (1, 16):
        for kernel, stride, dilation in (
            (2, 2, 1),
            (4, 2, 1),
            (3, 3, 1),
            (8, 8, 1),
            (3, 2, 2),
            (16, 16, 1),
        ):
            yield Probe(
                f"ConvTranspose group {group} kernel {kernel} stride {stride} dilation {dilation}",
                f"b = ConvTranspose<group = {group}, strides = {[stride] * 2}, "
                f"dilations = {[dilation] * 2}>(a, k)",
                (16, 8, 8),
                {"k": (16, 16 // group, kernel, kernel)},
            )


def _pools() -> Iterator[Probe]:
    windows = [(2, 2, 0), (3, 2, 1), (9, 1, 4), (13, 1, 6), (17, 1, 8)]
    windows += [(8, 8, 0), (16, 16, 0), (3, 9, 0)]
    for op, extra in (("MaxPool", ""), ("AveragePool", ", count_include_pad = 1")):
        for kernel, stride, pad in windows:
            window = f"kernel_shape = {[kernel] * 2}, strides = {[stride] * 2}, pads = {[pad] * 4}"
            name = f"{op} kernel {kernel} stride {stride} pads {pad}"
            yield Probe(name, f"b = {op}<{window}{extra}>(a)")
        for setting in (
            "ceil_mode = 1",
            'auto_pad = "SAME_UPPER"',
            "dilations = [2, 2]",
            "pads = [1, 1, 1, 1]",
        ):
            window = f"kernel_shape = [3, 3], strides = [2, 2], {setting}"
            yield Probe(f"{op} {setting}", f"b = {op}<{window}>(a)")
        for side in (7, 80):
            yield Probe(f"Global{op} {side}", f"b = Global{op}(a)", (16, side, side))


def _resizes() -> Iterator[Probe]:
    def resize(mode: str, coordinates: str, factor: float, extra: str = "") -> Probe:
        side = int(16 * factor)
        return Probe(
            f"Resize {mode} {coordinates} by {factor}{extra}",
            _integers("sizes", 1, 16, side, side)
            + f'b = Resize<mode = "{mode}", coordinate_transformation_mode = "{coordinates}"'
            + f"{extra}>(a, , , sizes)",
            (16, 16, 16),
        )

    for factor in (0.25, 0.5, 1.5, 2, 3, 8, 16):
        yield resize("nearest", "asymmetric", factor, ', nearest_mode = "floor"')
        yield resize("linear", "half_pixel", factor)
    for coordinates in ("asymmetric", "pytorch_half_pixel", "align_corners"):
        yield resize("linear", coordinates, 2)
    for coordinates in ("half_pixel", "align_corners"):
        yield resize("nearest", coordinates, 2)
    yield resize("cubic", "half_pixel", 2)


def _elementwise() -> Iterator[Probe]:
    unary = """Relu LeakyRelu Sigmoid Tanh Softplus HardSigmoid HardSwish Elu Selu Mish Gelu Erf Abs
        Neg Exp Log Sqrt Reciprocal Sin Cos Floor Softsign"""
    yield from (Probe(op, f"b = {op}(a)") for op in unary.split())
    yield Probe("Clip", _number("low", 0) + _number("high", 6) + "b = Clip(a, low, high)")
    yield Probe("PRelu", "b = PRelu(a, k)", weights={"k": (16, 1, 1)})
    yield Probe("swish", "s = Sigmoid(a) b = Mul(a, s)")
    for op in ("Add", "Sub", "Mul", "Div", "Max", "Min"):
        yield Probe(f"{op} of two", f"b = {op}(a, a2)")
        yield Probe(f"{op} of a number", f"r = Tanh(a) b = {op}(r, k)", weights={"k": ()})
        yield Probe(f"{op} by channel", f"g = GlobalAveragePool(a2) b = {op}(a, g)")
        yield Probe(
            f"{op} by pixel", f"g = Conv(a2, k) b = {op}(a, g)", weights={"k": (1, 16, 1, 1)}
        )
    for power in (2, 3, 0.5, 1.5):
        yield Probe(f"Pow {power}", _number("k", power) + "b = Pow(a, k)")


def _reductions() -> Iterator[Probe]:
    for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"):
        for axes in ((1,), (3,), (2, 3)):
            yield Probe(f"{op} over {axes}", _integers("axes", *axes) + f"b = {op}(a, axes)")
    yield Probe(
        "ReduceSum of 80 channels", _integers("axes", 1) + "b = ReduceSum(a, axes)", (80, 80, 80)
    )
    yield from (Probe(f"Softmax axis {i}", f"b = Softmax<axis = {i}>(a)") for i in (1, 2, 3))
    yield Probe("Hardmax", "b = Hardmax<axis = 1>(a)")
    for op, size, extra in (
        ("InstanceNormalization", 16, ""),
        (_LAYER_NORM, 32, ""),
        ("BatchNormalization", 16, ", k, k"),
    ):
        yield Probe(
            op.partition("<")[0], f"r = Relu(a) b = {op}(r, k, k{extra})", weights={"k": (size,)}
        )
    yield Probe("MatMul of two", "b = MatMul(a, a2)")
    yield Probe("MatMul by weights", "b = MatMul(a, k)", weights={"k": (32, 32)})


def _movements() -> Iterator[Probe]:
    for order in ("0132", "0213", "0231", "0312", "0321"):
        for shape in ((24, 13, 13), (64, 80, 80)):
            permutation = [int(axis) for axis in order]
            yield Probe(
                f"Transpose {order} of {shape}", f"b = Transpose<perm = {permutation}>(a)", shape
            )
    for axis in (1, 2, 3):
        yield Probe(f"Concat axis {axis}", f"b = Concat<axis = {axis}>(a, a2)")
        split = f"p, q = Split<axis = {axis}, num_outputs = 2>(a) b = Mul(p, q)"
        yield Probe(f"Split axis {axis}", split)
        for step in (1, 2):
            bounds = (
                _integers("s", 1) + _integers("e", 13) + _integers("i", axis) + _integers("t", step)
            )
            yield Probe(
                f"Slice axis {axis} step {step}", bounds + "r = Relu(a) b = Slice(r, s, e, i, t)"
            )
        gather = _integers("i", 5, 0, 3, 9) + f"r = Relu(a) b = Gather<axis = {axis}>(r, i)"
        yield Probe(f"Gather axis {axis}", gather)
    for mode in ("constant", "reflect", "edge"):
        pads = _integers("p", 0, 0, 1, 1, 0, 0, 1, 1)
        yield Probe(f"Pad {mode}", pads + f'r = Pad<mode = "{mode}">(a, p) b = Tanh(r)')
    for mode in ("DCR", "CRD"):
        yield Probe(f"DepthToSpace {mode}", f'b = DepthToSpace<blocksize = 2, mode = "{mode}">(a)')
    yield Probe("SpaceToDepth", "b = SpaceToDepth<blocksize = 2>(a)")
    yield Probe("Tile", _integers("r", 1, 1, 2, 2) + "b = Tile(a, r)")
    expand = _integers("s", 1, 16, 32, 32) + "g = GlobalAveragePool(a) b = Expand(g, s)"
    yield Probe("Expand", expand)
    yield Probe("Reshape", _integers("s", 1, 32, 16, 32) + "b = Reshape(a, s)")


def _blocks() -> Iterator[Probe]:
    """Runs of operators that networks use together, and that compilers often take as one."""
    back = _integers("back", 1, 16, 32, 32)
    halves = _integers("s", 1, 2, 8, 32, 32) + back + "r = Relu(a) p = Reshape(r, s) "
    shuffle = "q = Transpose<perm = [0, 2, 1, 3, 4]>(p) b = Reshape(q, back)"
    yield Probe("block: channel shuffle", halves + shuffle)
    alternate = "q = Transpose<perm = [1, 0, 2]>(p) u = Reshape(q, t) b = Gather(u, i)"
    yield Probe(
        "block: every other channel",
        _integers("s", 8, 2, 1024)
        + _integers("t", 2, 1, 8, 32, 32)
        + f"i = Constant<value = int64 {{1}}>() r = Relu(a) p = Reshape(r, s) {alternate}",
    )
    numbers = _number("root", 2**0.5) + _number("one", 1) + _number("half", 0.5)
    gelu = "d = Div(a, root) e = Erf(d) p = Add(e, one) m = Mul(a, p) b = Mul(m, half)"
    yield Probe("block: Gelu in pieces", numbers + gelu)
    yield Probe("block: Mish in pieces", "s = Softplus(a) t = Tanh(s) b = Mul(a, t)")
    yield Probe(
        "block: linear layer",
        _integers("axes", 2, 3)
        + "g = GlobalMaxPool(a) f = Flatten(g) m = Gemm(f, k) u = Unsqueeze(m, axes) b = Mul(a, u)",
        weights={"k": (16, 16)},
    )
    tokens = _integers("s", 1, 16, 1024) + back + "p = Reshape(a, s) "
    swap = "Transpose<perm = [0, 2, 1]>"
    yield Probe(
        "block: LayerNormalization of tokens",
        tokens + f"t = {swap}(p) l = {_LAYER_NORM}(t, k, k) u = {swap}(l) b = Reshape(u, back)",
        weights={"k": (16,)},
    )
    yield Probe(
        "block: attention",
        _integers("s", 1, 2, 32, 100)
        + _integers("back", 1, 64, 10, 10)
        + "q = Reshape(a, s) v = Reshape(a2, s) t = Transpose<perm = [0, 1, 3, 2]>(q) "
        + "m = MatMul(t, v) p = Softmax(m) o = MatMul(v, p) b = Reshape(o, back)",
        (64, 10, 10),
    )


def all_probes() -> list[Probe]:
    groups = (_convolutions, _pools, _resizes, _elementwise, _reductions, _movements, _blocks)
    return [probe for group in groups for probe in group()]
