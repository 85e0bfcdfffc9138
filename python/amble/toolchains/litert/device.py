"""The device `litert`, which runs TFLite programs on a CPU, or on an NPU through its delegate."""

import ctypes
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from amble._core import TensorSpec
from amble._device import Array, Buffers, LoadedProgram, Program
from amble._errors import ArgumentError, Error


def _runtime() -> Any:
    try:
        from ai_edge_litert import interpreter
    except ImportError as missing:
        try:
            from tflite_runtime import interpreter  # type: ignore[no-redef, unused-ignore]
        except ImportError:
            raise Error(
                f"LiteRT is not installed ({missing}); run `pip install ai-edge-litert`"
            ) from None
    return interpreter


def _spec(name: str, details: dict[str, Any]) -> TensorSpec:
    dtype, shape = details["dtype"], details["shape"].tolist()
    codes = details["quantization_parameters"]
    if len(codes["scales"]) == 0 or np.issubdtype(dtype, np.floating):
        return TensorSpec(name, dtype, shape)
    return TensorSpec(
        name,
        dtype,
        shape,
        scale=codes["scales"].tolist(),
        zero_point=codes["zero_points"].tolist(),
        axis=codes["quantized_dimension"],
    )


def _describe(side: list[dict[str, Any]], planned: list[TensorSpec]) -> list[TensorSpec]:
    """The inputs or the outputs. A TFLite file does not say which axis holds the channels, so the
    model's own description is kept for a tensor that it stores in the same way.
    """

    def storage(spec: TensorSpec) -> object:
        return spec.name, spec.dtype, spec.buffer_shape, spec.nbytes, spec.scale, spec.zero_point

    names = [details["name"] for details in side]
    specs = []
    for name, details in zip(names, side, strict=True):
        is_unique = name and names.count(name) == 1
        spec = _spec(name if is_unique else f"tensor_{details['index']}", details)
        specs.append(next((own for own in planned if storage(own) == storage(spec)), spec))
    return specs


def _tensors(interpreter: Any) -> list[dict[str, Any]]:
    return [*interpreter.get_input_details(), *interpreter.get_output_details()]


def _places(interpreter: Any) -> list[tuple[int, int]]:
    """The address and size of each input and output. Empty if one has no memory yet."""
    try:
        views = [interpreter.tensor(details["index"])() for details in _tensors(interpreter)]
    except ValueError:
        return []
    return [(view.ctypes.data, view.nbytes) for view in views]


def _are_apart(places: list[tuple[int, int]]) -> bool:
    pairs = itertools.pairwise(sorted(places))
    return bool(places) and all(start + size <= later for (start, size), (later, _) in pairs)


def _lend(interpreter: Any) -> Buffers:
    """The interpreter's own memory.

    It refuses to run while an array from its `tensor()` exists, in case running moves the memory.
    So these arrays are made from addresses, which the caller has seen to stay as they are.
    """
    arrays = []
    for address, size in _places(interpreter):
        memory: Any = (ctypes.c_uint8 * size).from_address(address)
        memory.owner = interpreter
        arrays.append(np.frombuffer(memory, np.uint8))
    count = len(interpreter.get_input_details())
    return Buffers(interpreter.invoke, arrays[:count], arrays[count:])


class _Instance:
    """One instance of a program. It has an interpreter for each set of buffers that is in use."""

    def __init__(self, make_interpreter: Callable[[], Any]) -> None:
        self._make_interpreter = make_interpreter
        first = self._spare = make_interpreter()
        # One run shows whether the memory stays in place, which it does not for dynamic shapes.
        before = _places(first)
        for details in first.get_input_details():
            first.set_tensor(details["index"], np.zeros(details["shape"], details["dtype"]))
        first.invoke()
        self.can_lend = _are_apart(before) and _places(first) == before
        self.inputs = first.get_input_details()
        self.outputs = first.get_output_details()

    def allocate(self) -> Buffers:
        interpreter, self._spare = self._spare or self._make_interpreter(), None
        return _lend(interpreter)

    def run(self, inputs: list[Array]) -> list[Array]:
        """Runs on memory that is not an interpreter's, by copying."""
        interpreter = self._spare = self._spare or self._make_interpreter()
        for details, array in zip(self.inputs, inputs, strict=True):
            interpreter.set_tensor(details["index"], array.reshape(details["shape"]))
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in self.outputs]


class Device:
    """Opens "litert[,threads=N][,delegate=LIBRARY][,KEY=VALUE...]"."""

    def __init__(
        self, argument: str = "", /, *, delegate: str = "", threads: str = "1", **options: str
    ) -> None:
        if argument:
            raise ArgumentError(f"it takes no argument; write litert,delegate={argument}")
        if not (threads.isdecimal() and 1 <= int(threads) <= 1024):
            raise ArgumentError(f"threads is {threads!r}; give a whole number from 1 to 1024")
        if options and not delegate:
            raise ArgumentError(
                f"it has no option {min(options)!r}; it has delegate and threads, and hands any "
                "other to the delegate"
            )
        self._runtime = _runtime()
        self._threads = int(threads)
        self._library = delegate
        self._options = options

    def load(self, program: Program) -> LoadedProgram:
        if program.format != "tflite" or not program.data:
            raise ArgumentError(
                f"stage {program.name!r} holds no TFLite program; give a .tflite file, or compile "
                "the model with --toolchain litert"
            )
        try:
            instance = _Instance(functools.partial(self._make_interpreter, program.data))
        except (RuntimeError, ValueError) as error:
            if isinstance(error, Error):
                raise
            raise Error(f"stage {program.name!r} cannot be loaded: {_explain(error)}") from None
        return LoadedProgram(
            instance.run,
            _describe(instance.inputs, program.inputs),
            _describe(instance.outputs, program.outputs),
            instance.allocate if instance.can_lend else None,
        )

    def _make_interpreter(self, data: bytes) -> Any:
        delegates = [self._load_delegate()] if self._library else None
        interpreter = self._runtime.Interpreter(
            model_content=data, num_threads=self._threads, experimental_delegates=delegates
        )
        # LiteRT falls back to the CPU in silence. Its own CPU delegate is applied after this.
        if delegates and all(op["op_name"] != "DELEGATE" for op in interpreter._get_ops_details()):
            raise Error(
                f"the delegate {self._library!r} takes none of the program's layers; compile the "
                "model for its NPU, or leave out `delegate` to run on the CPU"
            )
        interpreter.allocate_tensors()
        return interpreter

    def _load_delegate(self) -> Any:
        # LiteRT's own wrapper prints a traceback when it is destroyed after one of these failures.
        try:
            ctypes.CDLL(self._library)["tflite_plugin_create_delegate"]
            return self._runtime.load_delegate(self._library, self._options)
        except (AttributeError, OSError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise Error(
                f"the delegate {self._library!r} cannot be loaded ({cause}); give the library that "
                "the NPU's vendor ships, and check that the NPU is connected"
            ) from None


def _explain(error: Exception) -> str:
    cause = " ".join(str(error).split())
    _, found, rest = cause.partition("unresolved custom op: ")
    if not found:
        return cause
    return (
        f"its operator {rest.split('.')[0]!r} runs only on the NPU that it was compiled for; name "
        "that NPU's library with --device litert,delegate=LIBRARY, or decode recorded buffers"
    )
