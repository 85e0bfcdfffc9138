"""The device `rknn`, which runs Rockchip's programs on a board through rknn-toolkit-lite2.

It has been tested with Rockchip's simulator in the place of that runtime. No board has run it.
"""

import re
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from amble._core import TensorSpec
from amble._device import Array, LoadedProgram, Program
from amble._errors import ArgumentError, Error

# For each value of the option `cores`, the runtime's name for it.
_CORES = {
    "auto": "NPU_CORE_AUTO",
    "0": "NPU_CORE_0",
    "1": "NPU_CORE_1",
    "2": "NPU_CORE_2",
    "0+1": "NPU_CORE_0_1",
    "all": "NPU_CORE_ALL",
}


def _runtime_class() -> Any:
    try:
        from rknnlite.api import RKNNLite
    except ImportError as missing:
        raise Error(
            f"Rockchip's runtime is not installed ({missing}); it runs only on a Rockchip board, "
            "where `pip install rknn-toolkit-lite2` installs it"
        ) from None
    return RKNNLite


def _input_specs(program: Program, first_input: str) -> list[TensorSpec]:
    """The runtime converts dense arrays to the NPU's form, and takes maps with channels last.

    Amble's toolchain writes the inputs' types into the program. Otherwise the first is as stated.
    """
    types = [first_input, *["float32"] * (len(program.inputs) - 1)]
    if mark := re.search(rb"amble-inputs=([\w,]+);", program.data):
        types = mark[1].decode().split(",")
    if len(types) != len(program.inputs):
        raise ArgumentError(f"the program of stage {program.name!r} was built for another core")
    return [
        TensorSpec(spec.name, dtype, spec.shape, order="nhwc" if len(spec.shape) == 4 else "")
        for spec, dtype in zip(program.inputs, types, strict=True)
    ]


def _output_specs(arrays: list[Array], planned: list[TensorSpec]) -> list[TensorSpec]:
    """The runtime names nothing. A program that Amble built keeps the order of the model's."""
    shapes = [array.shape for array in arrays]
    same = shapes == [spec.shape for spec in planned]
    names = [spec.name for spec in planned] if same else [f"output_{i}" for i in range(len(arrays))]
    return [TensorSpec(name, a.dtype, a.shape) for name, a in zip(names, arrays, strict=True)]


class _Instance:
    """One context of the runtime. It reports failures by its results, and prints their causes."""

    def __init__(self, runtime: Any, program: Program, cores: int) -> None:
        self._runtime = runtime
        self._stage = program.name
        weakref.finalize(self, runtime.release)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "core.rknn")
            path.write_bytes(program.data)
            if runtime.load_rknn(str(path)) != 0 or runtime.init_runtime(core_mask=cores) != 0:
                raise Error(
                    f"Rockchip's runtime cannot load stage {program.name!r}; check that it was "
                    "compiled for this chip, as with --toolchain rknn:rk3566, and that "
                    "librknnrt.so is no older than the compiler"
                )

    def run(self, inputs: list[Array]) -> list[Array]:
        outputs = self._runtime.inference(inputs, data_format=["nhwc"] * len(inputs))
        if outputs is None:
            raise Error(
                f"Rockchip's runtime failed to run stage {self._stage!r}; check that the program "
                "was compiled from this package's core"
            )
        return list(outputs)


class Device:
    """Opens "rknn[,cores=auto|0|1|2|0+1|all][,input=uint8|float32]"."""

    def __init__(
        self, argument: str = "", /, *, cores: str = "auto", input: str = "uint8", **options: str
    ) -> None:
        if argument or options:
            raise ArgumentError("it takes only the options `cores` and `input`, as in rknn,cores=0")
        if cores not in _CORES:
            raise ArgumentError(f"cores is {cores!r}; give one of {', '.join(_CORES)}")
        if input not in ("uint8", "float32"):
            raise ArgumentError(f"input is {input!r}; give uint8 for pixels, or float32")
        self._first_input = input
        self._runtime_class = _runtime_class()
        self._cores = getattr(self._runtime_class, _CORES[cores])

    def load(self, program: Program) -> LoadedProgram:
        if program.format != "rknn" or not program.data:
            raise ArgumentError(
                f"stage {program.name!r} holds no program for Rockchip's NPUs; compile the model "
                "with --toolchain rknn"
            )
        instance = _Instance(self._runtime_class(), program, self._cores)
        inputs = _input_specs(program, self._first_input)
        # Only a call shows what the program gives.
        blank = instance.run([np.zeros(spec.buffer_shape, spec.dtype) for spec in inputs])
        return LoadedProgram(instance.run, inputs, _output_specs(blank, program.outputs))
