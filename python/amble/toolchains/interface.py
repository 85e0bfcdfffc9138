"""What a toolchain is given, and what it returns.

A toolchain runs in an environment of its own, where Amble's extension module cannot be loaded. Of
the package `amble`, it may import only this module and those of other toolchains.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Refusal(Exception):
    """The toolchain cannot do what was asked. The message gives the cause and the remedy."""


@dataclass(frozen=True)
class Tensor:
    """One buffer of a program, in the shape in which it is stored, such as NHWC."""

    name: str  # The core's name for the tensor.
    type: str  # As NumPy names it.
    shape: tuple[int, ...]
    scale: float | None = None  # A photo input of uint8 with no scale takes plain pixels.
    zero_point: int = 0
    channels_last: bool = False  # True if `shape` is NHWC and the core's is NCHW.


@dataclass(frozen=True)
class Simulator:
    """Runs a program without its hardware, on one array for each input."""

    run: Callable[[list[Array]], Sequence[Array]]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    name: str  # For the report, such as "the vendor's simulator".


@dataclass(frozen=True)
class Build:
    """What a vendor's compiler made of the core."""

    program: bytes
    format: str  # The usual extension of the program's file. It selects the default device.
    simulator: Simulator | None = None  # Without one, the results cannot be checked.
    # The program's buffers, in its order. Leave them out if only the device's runtime knows them.
    inputs: Sequence[Tensor] = ()
    outputs: Sequence[Tensor] = ()
    # The layers left on the CPU, as "name (operator)". None if the runtime decides that.
    cpu_layers: Sequence[str] | None = None
    notes: Sequence[str] = ()  # More lines for the report.


class Toolchain(Protocol):
    """The class of this name in a vendor's `toolchain.py`.

    For "NAME:ARGUMENT,KEY=VALUE" it is made as `Toolchain("ARGUMENT", KEY="VALUE")`.
    """

    target: str  # The profile that the model is split for, unless the user names another.
    takes_qdq: bool  # True if it keeps Amble's scales, and false if it calibrates by itself.

    def build(self, parts: Path) -> Build:
        """Compiles the core in a folder of parts, which is also the working folder."""
