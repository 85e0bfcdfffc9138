"""The choice of what runs in the place of a model's postamble graph."""

import functools
import importlib
import json
from typing import Any

from amble._context import TensorInfo
from amble._core import TensorSpec, register_kernel
from amble._errors import ArgumentError


def _import_path(kernel: Any) -> str | None:
    if kernel is None or isinstance(kernel, str):
        return kernel
    if not isinstance(kernel, type):
        raise ArgumentError(f"{kernel!r} is no kernel; give a class, or a name as a string")
    if kernel.__module__ == "__main__" or "<locals>" in kernel.__qualname__:
        raise ArgumentError(
            f"the kernel class {kernel.__qualname__} cannot be imported by name; "
            "define it at the top of a module other than __main__"
        )
    return f"{kernel.__module__}:{kernel.__qualname__}"


class Postamble:
    """Names a kernel to run in the place of a model's postamble graph.

    A `kernel` is called with unpadded float32 arrays, and a `fused_kernel` with the device's raw
    buffers. Either is a class, the name of a built-in kernel or "module:Class". The class is built
    as `Class(output_infos, model_width, model_height, **kwargs)` and returns the graph's outputs.

    `Postamble()` asks for ONNX Runtime, while giving none lets Amble derive a decoder. Since an
    empty one is a request too, this class has no `__bool__`.
    """

    def __init__(self, kernel: Any = None, fused_kernel: Any = None, **kwargs: Any) -> None:
        if kernel is not None and fused_kernel is not None:
            raise ArgumentError("a Postamble takes a kernel or a fused_kernel, not both")
        if kwargs and kernel is None and fused_kernel is None:
            raise ArgumentError(
                f"the parameters {', '.join(kwargs)} have no kernel to go to; "
                "name a kernel or a fused_kernel"
            )
        self.kernel = _import_path(kernel)
        self.fused_kernel = _import_path(fused_kernel)
        self.kwargs = kwargs

    def as_spec(self) -> dict[str, Any]:
        """This choice as plain data. An empty Postamble is an empty mapping."""
        slots = {"kernel": self.kernel, "fused_kernel": self.fused_kernel}
        return {slot: name for slot, name in slots.items() if name is not None} | self.kwargs

    @classmethod
    def from_spec(cls, spec: dict[str, Any]) -> "Postamble":
        """The inverse of as_spec."""
        return cls(**spec)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Postamble) and self.as_spec() == other.as_spec()

    def __repr__(self) -> str:
        fields = ", ".join(f"{key}={value!r}" for key, value in self.as_spec().items())
        return f"Postamble({fields})"


def python_kernel(postamble: Postamble) -> str | None:
    """The kernel's "module:Class", unless it is built in."""
    name = postamble.kernel or postamble.fused_kernel
    return name if name is not None and ":" in name else None


def _import_class(name: str) -> Any:
    module, _, path = name.partition(":")
    try:
        return functools.reduce(getattr, path.split("."), importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise ArgumentError(f"the kernel {name} cannot be imported: {error}") from error


def registered_spec(postamble: Postamble) -> str:
    """The JSON that the library takes for this choice, after importing any Python kernel."""
    name = python_kernel(postamble)
    if name is None:
        return json.dumps(postamble.as_spec())
    kernel = _import_class(name)
    slot = "kernel" if postamble.kernel else "fused_kernel"
    wanted = getattr(kernel, "postamble_slot", None) or slot
    if wanted != slot:
        raise ArgumentError(f"{name} is a {wanted}, but was given as {slot}; use {wanted}=")
    parameters = dict(postamble.kwargs)

    def build(outputs: list[TensorSpec], width: int, height: int) -> Any:
        return kernel([TensorInfo.of(spec) for spec in outputs], width, height, **parameters)

    # The parameters stay in Python, so they are part of the registered name.
    key = f"{name} {parameters}" if parameters else name
    register_kernel(key, slot == "fused_kernel", build)
    return json.dumps({slot: key})
