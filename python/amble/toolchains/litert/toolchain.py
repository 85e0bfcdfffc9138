"""The toolchain `litert`: Amble's quantized core as a full-integer TFLite file."""

from pathlib import Path

import onnx
from ai_edge_litert.interpreter import Interpreter

from amble.toolchains.interface import Array, Build, Simulator
from amble.toolchains.litert.convert import Converted, convert


def convert_core(parts: Path) -> Converted:
    return convert(onnx.load(parts / "core_qdq.onnx"))


def on_the_cpu(converted: Converted, name: str) -> Simulator:
    interpreter = Interpreter(model_content=converted.file)
    interpreter.allocate_tensors()

    def run(inputs: list[Array]) -> list[Array]:
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    return Simulator(run, converted.inputs, converted.outputs, name)


class Toolchain:
    target = "litert"
    takes_qdq = True

    def build(self, parts: Path) -> Build:
        converted = convert_core(parts)
        simulator = on_the_cpu(converted, "LiteRT")
        return Build(converted.file, "tflite", simulator, converted.inputs, converted.outputs)
