"""From an ONNX model to a package."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias, Unpack

from amble._core import CompileOptions as CoreOptions
from amble._core import compile as compile_core
from amble._opener import PathLike, TaskLike, require_known, to_task
from amble._reading import ReadingOptions, Samples, to_reading

Calibration: TypeAlias = Samples


class CompileOptions(ReadingOptions, total=False):
    """The keywords of `compile`, which follow the flags of `amble compile`."""

    target: PathLike  # A built-in target's name, or the path of a profile.
    task: TaskLike
    tail: PathLike
    cut: Sequence[str]
    tolerance: float  # The loss against the float model to accept, from 0 to 1.
    gate: bool  # False adds no output of each row's best score, as --no-gate.


def to_core_options(calibrate: Calibration, options: CompileOptions) -> CoreOptions:
    require_known(options, CompileOptions)
    core_options = CoreOptions(
        *to_reading(calibrate, options),
        task=to_task(options.get("task")),
        target=options.get("target", "generic"),
        tail=options.get("tail"),
        cut=options.get("cut", ()),
    )
    core_options.gate = options.get("gate", True)
    if "tolerance" in options:
        core_options.tolerance = options["tolerance"]
    return core_options


def compile(
    model: PathLike,
    output: PathLike,
    calibrate: Calibration = (),
    *,
    toolchain: PathLike = "",
    **options: Unpack[CompileOptions],
) -> Path:
    """Splits, calibrates and quantizes an ONNX model, as `amble compile` does. Returns `output`.

    `calibrate` is a photo, a folder of photos, or a sequence of samples. A sample is a photo's
    path, a PIL image, an array in `format`, or real values by input name.
    `toolchain` names a vendor's tools to build the core with, such as "vela:ethos-u65-256".
    """
    core_options = to_core_options(calibrate, options)
    core_options.toolchain = os.fspath(toolchain)
    compile_core(model, output, core_options)
    return Path(output)
