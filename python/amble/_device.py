"""Devices: built in, or written in Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from amble._core import Device, make_device, open_device
from amble._errors import ArgumentError

Array: TypeAlias = NDArray[Any]
DeviceFunction: TypeAlias = Callable[[list[Array]], Sequence[Array]]
DeviceLike: TypeAlias = str | DeviceFunction | Mapping[str, DeviceFunction]


def to_device(device: DeviceLike | None) -> Device | None:
    """Takes what `--device` does, a function, or a function for each device stage by name."""
    if device is None:
        return None
    if isinstance(device, str):
        return open_device(device)
    if isinstance(device, Mapping):
        return make_device("python", lambda stage, inputs: device[stage](inputs))
    if not callable(device):
        raise ArgumentError(f"{device!r} is no device; give a name or a function")
    name = getattr(device, "__name__", type(device).__name__)
    return make_device(name, lambda _stage, inputs: device(inputs))
