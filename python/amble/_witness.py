"""Testing a device on a package's witness."""

import functools

from amble import _core
from amble._core import WitnessReport
from amble._device import DeviceLike, _load, _require_device, open_device
from amble._reading import PathLike


def check_device(
    package: PathLike, device: DeviceLike, *, device_timeout: float = 60
) -> WitnessReport:
    """Runs the package's witness photo on a device, as `amble verify --device` does.

    `device` is as for `load`. To describe a function's buffers, wrap it in a LoadedProgram. A
    device that `load` would refuse raises nothing here: the report's `passed` is false.
    """
    if isinstance(device, str):
        return _core.check_device(package, open_device(device), device_timeout)
    _require_device(device)
    handle = _core.make_device(type(device).__name__, functools.partial(_load, device))
    return _core.check_device(package, handle, device_timeout)
