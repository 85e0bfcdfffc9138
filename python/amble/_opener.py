"""Turns the arguments that every way of opening a model shares into the library's."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from amble import _core
from amble._core import Opener, Preprocessing, Task, TensorSpec, stored_postamble
from amble._errors import ArgumentError, Error
from amble._postamble import Postamble, python_kernel, registered_spec
from amble._reading import Fit as Fit
from amble._reading import PathLike as PathLike
from amble._reading import ReadingOptions, Samples, to_reading

TaskLike: TypeAlias = Task | Mapping[str, Any] | PathLike
Engine: TypeAlias = Literal["auto", "fused", "onnxruntime"]


class LoadOptions(ReadingOptions, total=False):
    """The further keywords of `load` and `Decoder`."""

    tail: PathLike  # A decode graph to join to the model's outputs.
    tensors: Sequence[TensorSpec]  # The buffers that your own runtime gives to a Decoder.
    input_size: tuple[int, int]  # (width, height), for a model that does not state it.
    source: PathLike  # The ONNX model that a vendor's build was compiled from.
    bind: dict[str, str]  # By device output: the tensor of `source` or `tail` that it holds.
    preprocessing: Preprocessing  # For a vendor's build, which does not say how it normalises.
    photos: Samples  # For the trial of an ONNX model, in place of the first frames.


def require_known(options: Mapping[str, object], keywords: type) -> None:
    """`keywords` is the TypedDict that lists the options."""
    if unknown := options.keys() - keywords.__annotations__.keys():
        raise ArgumentError(f"there is no option {min(unknown)!r}; see amble.{keywords.__name__}")


def to_task(task: TaskLike | None) -> Task | None:
    """Takes a Task, the keys of a task file, or the path of one."""
    if task is None or isinstance(task, Task):
        return task
    if isinstance(task, Mapping):
        return Task(**task)
    return Task.read(task)


def _whole_if_possible(text: str) -> float:
    """A package does not tell 80 from 80.0, and a kernel's counts must be integers."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _stored_python_postamble(model: PathLike, allow_import: bool) -> Postamble | None:
    spec = stored_postamble(model)
    if spec is None:
        return None
    postamble = Postamble.from_spec(json.loads(spec, parse_float=_whole_if_possible))
    name = python_kernel(postamble)
    if name is None:
        return None
    if not allow_import:
        raise Error(
            f"{os.fspath(model)} names the Python kernel {name}, and importing that runs its "
            "code; pass allow_import=True if you trust the package, or give using_postamble",
            "unsupported",
        )
    return postamble


def make_opener(
    model: PathLike,
    task: TaskLike | None,
    engine: Engine,
    postamble: Postamble | None,
    allow_import: bool,
    options: LoadOptions,
) -> Opener:
    require_known(options, LoadOptions)
    if postamble is None:
        postamble = _stored_python_postamble(model, allow_import)
    spec = None if postamble is None else registered_spec(postamble)
    reading = {*ReadingOptions.__annotations__, "photos"}
    others: dict[str, Any] = {key: value for key, value in options.items() if key not in reading}
    opener = Opener(model, to_task(task), engine, spec, **others)
    # The build for boards can read no ONNX model, and so has none of these options.
    if reading & options.keys():
        _core.set_reading(opener, *to_reading(options.get("photos", ()), options))
    return opener
