"""Devices: by name, or written in Python."""

import functools
import os
import pkgutil
import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from amble import _core
from amble._core import TensorSpec
from amble._errors import ArgumentError
from amble._lifetime import close_at_exit
from amble.toolchains import DEVICES

Array: TypeAlias = NDArray[Any]
DeviceFunction: TypeAlias = Callable[[list[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Program:
    """One device stage of a model, with its tensors as the model knows them."""

    name: str
    format: str  # "onnx" for a quantized graph, float in and float out. Otherwise a vendor's.
    data: bytes = field(repr=False)  # The program's file. Empty if the model does not hold it.
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]


@dataclass(frozen=True)
class Buffers:
    """A runtime's own memory for one call, which must stay in place while the arrays live."""

    run: Callable[[], object]  # Reads `inputs` and writes `outputs`.
    inputs: Sequence[Array]
    outputs: Sequence[Array]


@dataclass(frozen=True)
class LoadedProgram:
    """A function from raw input buffers to raw output buffers, and how it stores them.

    `inputs` and `outputs` are in the function's own order, with its own names, types and shapes.
    Where one is None, those buffers are as the model describes them. Where either is given, the
    function is first run on the package's witness photo.

    `allocate` spares the copies that `run` costs. It is called for the witness and for each place
    in the queue, and frames are then preprocessed into its buffers and decoded from them.
    """

    run: DeviceFunction
    inputs: Sequence[TensorSpec] | None = None
    outputs: Sequence[TensorSpec] | None = None
    allocate: Callable[[], Buffers] | None = None

    def __post_init__(self) -> None:
        if not callable(self.run):
            raise ArgumentError(f"{self.run!r} cannot run a program; give a function")
        for tensors in (self.inputs or (), self.outputs or ()):
            listed = isinstance(tensors, Sequence)
            if not listed or not all(isinstance(tensor, TensorSpec) for tensor in tensors):
                raise ArgumentError(f"{tensors!r} describes no buffers; give a list of TensorSpec")


Runnable: TypeAlias = DeviceFunction | LoadedProgram


class Device(Protocol):
    """A device that loads programs itself."""

    def load(self, program: Program, /) -> Runnable:
        """Makes one instance of a stage. Different instances may run at the same time."""


PythonDevice: TypeAlias = Runnable | Mapping[str, Runnable] | Device
DeviceLike: TypeAlias = str | PythonDevice


def _require_device(device: object) -> None:
    if callable(device) or isinstance(device, LoadedProgram | Mapping) or hasattr(device, "load"):
        return
    raise ArgumentError(
        f"{device!r} is no device; give a name, a function, or an object with a method `load`"
    )


def _runnable(device: PythonDevice, program: Program) -> Runnable:
    if isinstance(device, Mapping):
        if program.name not in device:
            raise ArgumentError(f"there is no function for stage {program.name!r}; add that key")
        return device[program.name]
    if callable(device) or isinstance(device, LoadedProgram):
        return device
    return device.load(program)


def _load(device: PythonDevice, *fields: Any) -> LoadedProgram:
    """What the extension calls for each instance, with the fields of a Program."""
    loaded = _runnable(device, Program(*fields))
    return loaded if isinstance(loaded, LoadedProgram) else LoadedProgram(loaded)


def register_device(name: str, open: Callable[..., PythonDevice]) -> None:
    """Lets `name` stand for a device in this process. It replaces an earlier one of that name.

    For "NAME:ARGUMENT,KEY=VALUE", Amble calls `open("ARGUMENT", KEY="VALUE")`, with no argument if
    the text has none. That returns a function, or an object with a method `load`. To offer a device
    to every program and to the `amble` command, name `open` in the entry-point group
    `amble.devices`.
    """
    if not callable(open):
        raise ArgumentError(f"{open!r} cannot open a device; give a class or a function")

    def open_for_core(argument: str, options: dict[str, str]) -> Callable[..., object]:
        device = open(argument, **options) if argument else open(**options)
        _require_device(device)
        return functools.partial(_load, device)

    _core.register_device(name, open_for_core)


def _open_entry_point(load: Callable[[], Any], /, *argument: str, **options: str) -> Any:
    return load()(*argument, **options)


def _register_built_in() -> None:
    for name, place in DEVICES.items():
        load = functools.partial(pkgutil.resolve_name, place)
        register_device(name, functools.partial(_open_entry_point, load))


_register_built_in()


def device_names() -> list[str]:
    """The names that `device=` takes: built in, registered, plug-ins, and installed packages'."""
    # Importing this takes longer than the rest of the package does.
    from importlib.metadata import entry_points

    known = _core.device_names()
    for entry in entry_points(group="amble.devices"):
        # A package's module is imported only when its device is opened.
        if entry.name not in known and re.fullmatch(r"[\w.-]+", entry.name, re.ASCII):
            register_device(entry.name, functools.partial(_open_entry_point, entry.load))
            known.append(entry.name)
    return sorted(known)


def open_device(description: str) -> _core.Device:
    """Takes what `--device` does."""
    if re.split("[:,]", description)[0] not in _core.device_names():
        device_names()  # This registers the devices of installed packages.
    return _core.open_device(description)


def serve(description: str) -> None:
    """Holds a device for the program that started this process, such as the `amble` command."""
    del os.environ["AMBLE_PYTHON"]  # Or an unknown name would start one process after another.
    device_names()
    _core.serve_parent(description)


def open_model(
    opener: _core.Opener, device: DeviceLike | _core.Device | None, *settings: Any
) -> _core.Model:
    """Opens the extension's model on any kind of device."""
    if isinstance(device, str):
        model = _core.Model(opener, open_device(device), *settings)
    elif device is None or isinstance(device, _core.Device):
        model = _core.Model(opener, device, *settings)
    else:
        model = _open_on_python_device(opener, device, *settings)
    close_at_exit(model)
    return model


def _open_on_python_device(
    opener: _core.Opener, device: PythonDevice, *settings: Any
) -> _core.Model:
    """The device may refer back to the model, as when it is a method of the model's owner.

    The garbage collector cannot see what C++ holds. So C++ gets weak references, and the strong
    ones go into an attribute of the model.
    """
    _require_device(device)
    functions: list[Callable[..., object]] = []

    def weakly(function: Callable[..., object], *arguments: object) -> Any:
        functions.append(functools.partial(function, *arguments))  # It has weak references.
        return weakref.proxy(functions[-1])

    def allocate(allocator: Callable[[], Buffers]) -> Buffers:
        buffers = allocator()
        return replace(buffers, run=weakly(buffers.run))

    def load(*fields: Any) -> LoadedProgram:
        loaded = _load(device, *fields)
        allocator = loaded.allocate and weakly(allocate, loaded.allocate)
        return replace(loaded, run=weakly(loaded.run), allocate=allocator)

    named = device.run if isinstance(device, LoadedProgram) else device
    name = getattr(named, "__name__", type(named).__name__)
    model = _core.Model(opener, _core.make_device(name, weakref.proxy(load)), *settings)
    vars(model).update(device=device, load=load, functions=functions)
    return model
