"""From a core that Amble has quantized to a full-integer TFLite file, layer by layer.

Weights and scales stay as they are, except where TFLite fixes a scale or makes a result share that
of its input. `targets/litert.json` lists what this converts, so other layers stay on the host.
"""

from collections.abc import Callable
from dataclasses import dataclass

import onnx

from amble.toolchains.interface import Refusal, Tensor
from amble.toolchains.litert import arithmetic, movement, products, windows
from amble.toolchains.litert.core import Core, Layer
from amble.toolchains.litert.writer import NHWC, Value, Writer, usual_order

_RULES: dict[str, Callable[[Writer, Layer], Value | list[Value]]] = {
    "Add": arithmetic.binary,
    "AveragePool": windows.pool,
    "BatchNormalization": arithmetic.batch_normalization,
    "Clip": arithmetic.clamp,
    "Concat": movement.concat,
    "Conv": products.conv,
    "ConvTranspose": products.conv_transpose,
    "DepthToSpace": movement.depth_to_space,
    "DequantizeLinear": movement.keep,
    "Div": arithmetic.divide,
    "Elu": arithmetic.activation,
    "Flatten": movement.reshape,
    "Gather": movement.gather,
    "Gelu": arithmetic.activation,
    "Gemm": products.gemm,
    "GlobalAveragePool": windows.reduce,
    "GlobalMaxPool": windows.reduce,
    "HardSigmoid": arithmetic.hard_sigmoid,
    "HardSwish": arithmetic.activation,
    "Identity": movement.keep,
    "LeakyRelu": arithmetic.activation,
    "MatMul": products.matmul,
    "Max": arithmetic.extremum,
    "MaxPool": windows.pool,
    "Min": arithmetic.extremum,
    "Mul": arithmetic.binary,
    "PRelu": arithmetic.prelu,
    "Pad": movement.pad,
    "QuantizeLinear": arithmetic.round_off,
    "ReduceMax": windows.reduce,
    "ReduceMean": windows.reduce,
    "Relu": arithmetic.clamp,
    "Reshape": movement.reshape,
    "Resize": windows.resize,
    "Sigmoid": arithmetic.activation,
    "Slice": movement.slice_,
    "Softmax": arithmetic.softmax,
    "SpaceToDepth": movement.space_to_depth,
    "Split": movement.split,
    "Squeeze": movement.reshape,
    "Sub": arithmetic.binary,
    "Tanh": arithmetic.activation,
    "Transpose": movement.transpose,
    "Unsqueeze": movement.reshape,
}


@dataclass(frozen=True)
class Converted:
    file: bytes
    inputs: list[Tensor]
    outputs: list[Tensor]


def _tensors(values: dict[str, Value]) -> list[Tensor]:
    return [
        Tensor(name, "int8", tuple(value.stored(value.shape)), *value.scale, value.order == NHWC)
        for name, value in values.items()
    ]


def convert(model: onnx.ModelProto) -> Converted:
    """The inputs and outputs keep their names and order. Those with four axes become NHWC."""
    core, writer = Core(model), Writer()
    inputs = {}
    for name in core.inputs:
        if name not in core.scales:
            raise Refusal(f"the core's input {name!r} is not quantized; give --calibrate")
        shape = core.shapes[name]
        inputs[name] = writer.value(shape, usual_order(len(shape)), core.scales[name])
    core.values.update(inputs)

    for node in core.nodes:
        layer = core.layer(node)
        if layer.op not in _RULES:
            layer.refuse("the target litert has no such operator")
        writer.layer = layer.name
        results = _RULES[layer.op](writer, layer)
        listed = results if isinstance(results, list) else [results]
        core.values.update(zip(node.output, listed, strict=True))

    outputs: dict[str, Value] = {}
    for name in core.outputs:
        value = core.values[name]
        if not isinstance(value, Value):
            raise Refusal(f"the core's output {name!r} is a constant; take it out of the model")
        writer.layer = name
        value = writer.in_order(value, usual_order(len(value.shape)))
        is_taken = value.tensor in {other.tensor for other in (inputs | outputs).values()}
        outputs[name] = writer.copy(value, value.shape, value.order) if is_taken else value
    return Converted(writer.finish(inputs, outputs), _tensors(inputs), _tensors(outputs))
