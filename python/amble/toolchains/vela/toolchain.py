"""The toolchain `vela`: the file of the toolchain `litert`, compiled for an Ethos-U NPU."""

import contextlib
import csv
import io
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from ethosu.vela import vela
from ethosu.vela.architecture_features import Accelerator
from ethosu.vela.errors import VelaError

from amble.toolchains.interface import Build, Refusal, Tensor
from amble.toolchains.litert.toolchain import convert_core, on_the_cpu

_OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}
# Those of Vela's flags that leave the kind and the place of its files alone.
_OPTIONS = ("arena-cache-size", "config", "cop-format", "memory-mode", "optimise", "system-config")


def _run_vela(arguments: list[str]) -> None:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            status: object = vela.main(arguments)
        except SystemExit as stop:
            status = stop.code
        except VelaError as error:
            status = 1
            print(error.data)
    print(printed.getvalue())
    if status:
        last_line = printed.getvalue().strip().rpartition("\n")[2]
        raise Refusal(f"Vela stopped with {last_line!r}; check its options")


def _cpu_layers(model: Any) -> list[str]:
    """Vela turns all that the NPU runs into custom operators, and leaves the rest as it was."""
    graph = model.subgraphs[0]
    layers = []
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        if code.customCode != b"ethos-u":
            name = graph.tensors[operator.outputs[0]].name.decode().split("#")[0]
            kind = _OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
            layers.append(f"{name} ({kind})")
    if len(layers) == len(graph.operators):
        raise Refusal("Vela put no layer on the NPU; use --toolchain litert for a CPU")
    return layers


def _in_order_of(graph: Any, indices: Any, tensors: list[Tensor]) -> list[Tensor]:
    by_name = {tensor.name: tensor for tensor in tensors}
    return [by_name[graph.tensors[index].name.decode()] for index in indices]


def _memory_note(summary: Path) -> str:
    with summary.open(newline="") as file:
        row = next(csv.DictReader(file))
    areas = {"sram": "SRAM", "dram": "DRAM", "on_chip_flash": "flash", "off_chip_flash": "flash"}
    used = [(float(row[f"{key}_memory_used"]), name) for key, name in areas.items()]
    sizes = " and ".join(f"{size:.0f} KiB of {name}" for size, name in used if size > 0)
    return f"Vela plans {sizes} for {row['accelerator_configuration']}"


class Toolchain:
    target = "litert"
    takes_qdq = True

    def __init__(self, npu: str = "ethos-u55-256", /, **options: str) -> None:
        if npu not in Accelerator.member_list():
            raise Refusal(f"there is no {npu!r}; use one of {', '.join(Accelerator.member_list())}")
        self._flags = [f"--accelerator-config={npu}"]
        for key, value in options.items():
            flag = key.replace("_", "-").lstrip("-")
            if flag not in _OPTIONS:
                raise Refusal(f"it has no option {key!r}; it has {', '.join(_OPTIONS)}")
            # The user's working folder is no longer the current one when Vela runs.
            is_file = flag == "config" and Path(value).exists()
            self._flags.append(f"--{flag}={Path(value).resolve() if is_file else value}")

    def build(self, parts: Path) -> Build:
        converted = convert_core(parts)
        (parts / "core.tflite").write_bytes(converted.file)
        _run_vela([str(parts / "core.tflite"), f"--output-dir={parts}", *self._flags])
        program = (parts / "core_vela.tflite").read_bytes()
        model = schema.ModelT.InitFromPackedBuf(program)
        graph = model.subgraphs[0]
        return Build(
            program,
            "tflite",
            on_the_cpu(converted, "LiteRT (as Vela was given it, for Vela has no simulator)"),
            _in_order_of(graph, graph.inputs, converted.inputs),
            _in_order_of(graph, graph.outputs, converted.outputs),
            _cpu_layers(model),
            [_memory_note(next(parts.glob("core_summary_*.csv")))],
        )
