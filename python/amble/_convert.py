"""A model in another form, and the check of a package against its source model."""

from pathlib import Path
from typing import Any, Unpack

from amble import _core
from amble._compile import Calibration, CompileOptions, to_core_options
from amble._errors import ArgumentError
from amble._opener import LoadOptions, PathLike, TaskLike, make_opener
from amble._postamble import Postamble, registered_spec
from amble._reading import PixelFormat, Samples, to_reading


def convert_model(
    model: PathLike,
    output: PathLike,
    to: str = "amble",
    *,
    task: TaskLike | None = None,
    program: PathLike | None = None,
    frames: PathLike | None = None,
    using_postamble: Postamble | None = None,
    allow_import: bool = False,
    **options: Unpack[LoadOptions],
) -> Path:
    """Writes a package or a vendor's build as a package, or as a vendor's manifest.

    The arguments follow the flags of `amble convert`. Its other two formats come from `write_parts`
    and `HybridModel`. Returns `output`.
    """
    opener = make_opener(model, task, "auto", using_postamble, allow_import, options)
    _core.convert_model(opener, output, to, program, frames)
    return Path(output)


def write_parts(
    model: PathLike,
    folder: PathLike,
    calibrate: Calibration = (),
    *,
    qdq: bool = False,
    **options: Unpack[CompileOptions],
) -> Path:
    """Splits a model for a vendor's compiler, as `amble convert --to parts` does."""
    _core.write_parts(model, folder, to_core_options(calibrate, options), qdq)
    return Path(folder)


def verify(
    package: PathLike,
    photos: Samples,
    against: PathLike,
    *,
    tolerance: float | None = None,
    using_postamble: Postamble | None = None,
    format: PixelFormat | None = None,
) -> dict[str, Any]:
    """Compares a package with the model `against` that it was compiled from, one step at a time.

    Returns the "checks" and "tensors" of `amble verify --json`, and whether all checks "passed". It
    does not raise for one that fails. `photos` and `format` are as for `compile`'s calibration.
    """
    if tolerance is not None and not tolerance >= 0:
        raise ArgumentError("`tolerance` must be 0 or more")
    samples, *_ = to_reading(photos, {} if format is None else {"format": format})
    kernel = None if using_postamble is None else registered_spec(using_postamble)
    result = _core.verify(package, against, samples, tolerance, kernel)
    keys = ("error", "measure", "tolerance", "passed")
    return {
        "passed": all(check.passed for check in result.checks),
        "checks": {c.step: {key: getattr(c, key) for key in keys} for c in result.checks},
        "tensors": [
            {"name": t.name, "signal_to_noise_db": t.signal_to_noise} for t in result.tensors
        ],
    }
