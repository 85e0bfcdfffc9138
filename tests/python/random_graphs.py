"""Random chains of the operators that the postamble compiler traces, with random attributes."""

import math
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper

SMOOTH = [
    "Sigmoid",
    "Tanh",
    "Neg",
    "Abs",
    "Relu",
    "Softplus",
    "Erf",
    "Sin",
    "HardSwish",
    "Softsign",
    "Elu",
    "LeakyRelu",
]
REDUCTIONS = ["Max", "Min", "Mean", "Sum", "L1", "L2", "LogSumExp", "SumSquare"]
MOST_ELEMENTS = 3000


class RandomGraph:
    """Each `add_` method takes a value and its shape, and returns a value made from it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes = []
        self.constants = []
        self.inputs = {f"x{i}": self.dimensions(1, 1) + self.dimensions(3, 7) for i in range(2)}
        self.shapes = dict(self.inputs)
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        self.output = "x0"
        length = self.random.randint(2, 8)
        while len(self.nodes) < length:
            self.try_step(self.random.choice(steps))

    def try_step(self, step):
        """Takes the step back if ONNX rejects it, or if its result is empty or large."""
        count = len(self.nodes)
        try:
            name = step(self.output, self.shapes[self.output])
            inferred = onnx.shape_inference.infer_shapes(self.model("x0"), strict_mode=True)
            (value,) = [value for value in inferred.graph.value_info if value.name == name]
            shape = [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        except (onnx.shape_inference.InferenceError, ValueError, IndexError):
            shape = []
        if 1 <= len(shape) <= 5 and 0 < math.prod(shape) <= MOST_ELEMENTS:
            self.output = name
            self.shapes[name] = shape
        else:
            del self.nodes[count:]

    def model(self, output):
        def described(name):
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.shapes[name])

        inputs = [described(name) for name in self.inputs]
        used = {name for node in self.nodes for name in node.input}
        constants = [constant for constant in self.constants if constant.name in used]
        graph = helper.make_graph(self.nodes, "tail", inputs, [described(output)], constants)
        return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])

    def node(self, op, *inputs, outputs=1, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, **attributes))
        return self.random.choice(results)

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def dimensions(self, count, most):
        return [self.random.randint(1, most) for _ in range(count)]

    def floats(self, shape):
        numbers = [self.random.uniform(-1, 1) for _ in range(math.prod(shape))]
        return np.array(numbers, np.float32).reshape(shape)

    def integers(self, shape, extent):
        numbers = [self.random.randrange(-extent, extent) for _ in range(math.prod(shape))]
        return np.array(numbers).reshape(shape)

    def axis(self, shape):
        return self.random.randrange(-len(shape), len(shape))

    def axes(self, shape):
        return self.random.sample(range(len(shape)), self.random.randint(1, min(len(shape), 2)))

    def add_activation(self, x, shape):
        return self.node(self.random.choice(SMOOTH), x)

    def add_constant(self, x, shape):
        own = [self.random.choice([1, extent]) for extent in shape][self.axis(shape) :]
        operands = self.random.sample([x, self.floats(own)], 2)
        return self.node(self.random.choice(["Add", "Sub", "Mul", "Max", "Min"]), *operands)

    def add_earlier_value(self, x, shape):
        other = self.random.choice(list(self.shapes))
        return self.node(self.random.choice(["Add", "Sub", "Mul", "Max"]), x, other)

    def add_transpose(self, x, shape):
        return self.node("Transpose", x, perm=self.random.sample(range(len(shape)), len(shape)))

    def add_reshape(self, x, shape):
        size = math.prod(shape)
        factor = self.random.choice([n for n in range(1, size + 1) if size % n == 0])
        other = self.random.choice([n for n in range(1, factor + 1) if factor % n == 0])
        forms = [[factor, -1], [-1, other, factor // other], [1, other, -1, factor // other]]
        return self.node("Reshape", x, self.random.choice(forms))

    def add_slice(self, x, shape):
        axes = self.axes(shape)
        starts = [self.random.randint(-shape[axis], shape[axis]) for axis in axes]
        ends = [self.random.choice([-99, 99, self.random.randint(-4, 4)]) for _ in axes]
        steps = [self.random.choice([1, 1, 2, 3, -1, -2]) for _ in axes]
        return self.node("Slice", x, starts, ends, axes, steps)

    def add_split(self, x, shape):
        axis = self.axis(shape)
        first = self.random.randint(1, shape[axis] - 1)
        return self.node("Split", x, [first, shape[axis] - first], outputs=2, axis=axis)

    def add_concat(self, x, shape):
        axis = self.axis(shape)
        own = list(shape)
        own[axis] = self.random.randint(1, 3)
        parts = self.random.sample([x, self.node("Neg", x), self.floats(own)], 3)
        return self.node("Concat", *parts[: self.random.randint(1, 2)], x, axis=axis)

    def add_second_input(self, x, shape):
        flat = [self.node("Reshape", value, [1, -1]) for value in (x, "x1")]
        return self.node("Concat", *flat, axis=1)

    def add_gather(self, x, shape):
        axis = self.axis(shape)
        own = self.dimensions(self.random.randint(0, 2), 4)
        return self.node("Gather", x, self.integers(own, shape[axis]).astype(int), axis=axis)

    def add_gather_elements(self, x, shape):
        axis = self.axis(shape)
        own = [self.random.randint(1, extent) for extent in shape]
        return self.node("GatherElements", x, self.integers(own, shape[axis]), axis=axis)

    def add_scatter(self, x, shape):
        rows = self.random.sample(range(shape[0]), self.random.randint(1, shape[0]))
        updates = self.node("Neg", self.node("Gather", x, rows[::-1]))
        return self.node("ScatterND", x, [[row] for row in rows], updates)

    def add_tile(self, x, shape):
        return self.node("Tile", x, self.dimensions(len(shape), 2))

    def add_pad(self, x, shape):
        mode = self.random.choice(["constant", "edge", "reflect"])
        pads = [self.random.randint(0, min(extent - 1, 2)) for extent in shape * 2]
        return self.node("Pad", x, pads, np.float32(0.5), mode=mode)

    def add_reduction(self, x, shape):
        op = "Reduce" + self.random.choice(REDUCTIONS)
        return self.node(op, x, self.axes(shape), keepdims=self.random.randint(0, 1))

    def add_softmax(self, x, shape):
        return self.node(self.random.choice(["Softmax", "LogSoftmax"]), x, axis=self.axis(shape))

    def add_cumulative_sum(self, x, shape):
        flags = {name: self.random.randint(0, 1) for name in ("exclusive", "reverse")}
        return self.node("CumSum", x, self.axis(shape), **flags)

    def add_product(self, x, shape):
        if self.random.random() < 0.5:
            return self.node("MatMul", x, self.floats([shape[-1], *self.dimensions(1, 4)]))
        return self.node("MatMul", self.floats([*self.dimensions(1, 4), shape[-2]]), x)

    def add_window(self, x, shape):
        _, channels, _, _ = shape
        kernel = self.dimensions(2, min(3, *shape[2:]))
        pads = [self.random.randint(0, side - 1) for side in kernel * 2]
        window = {"kernel_shape": kernel, "pads": pads, "strides": self.dimensions(2, 2)}
        if self.random.random() < 0.5:
            return self.node("MaxPool", x, **window)
        group = self.random.choice([1, channels])
        weights = self.floats([2 * group, channels // group, *kernel])
        return self.node("Conv", x, weights, self.floats([2 * group]), group=group, **window)

    def add_resize(self, x, shape):
        batch, channels, _, _ = shape
        placing = self.random.choice(["half_pixel", "asymmetric", "align_corners"])
        sizes = [batch, channels, *self.dimensions(2, 12)]
        attributes = {"mode": "linear", "coordinate_transformation_mode": placing}
        return self.node("Resize", x, "", "", sizes, **attributes)
