"""From an ONNX model to a package."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict, Unpack

import numpy as np

from amble._core import CompileOptions as CoreOptions
from amble._core import Preprocessing, guarding_inputs, read_bytes
from amble._core import compile as compile_core
from amble._device import Array
from amble._errors import ArgumentError, Error
from amble._model import PixelFormat
from amble._source import Fit, PathLike, TaskLike, require_known, to_task

Sample: TypeAlias = PathLike | Array | Mapping[str, Array]
Calibration: TypeAlias = PathLike | Sequence[Sample]

# The same as the command's.
_PHOTO_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".jp2"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".gif"),
}


class CompileOptions(TypedDict, total=False):
    """The keywords of `compile`, which follow the flags of `amble compile`."""

    format: PixelFormat  # Of the calibration samples that are arrays.
    target: PathLike  # A built-in target's name, or the path of a profile.
    task: TaskLike
    tail: PathLike
    shapes: Mapping[str, Sequence[int]]
    constants: Mapping[str, Sequence[float]]
    cut: Sequence[str]
    fit: Fit
    color: Literal["rgb", "bgr"]
    mean: float | Sequence[float]
    std: float | Sequence[float]


def _photos_in(folder: Path) -> list[Path]:
    photos = [
        path
        for path in sorted(folder.glob("[!.]*"))
        if path.suffix.lower() in _PHOTO_SUFFIXES and path.is_file()
    ]
    if not photos:
        raise Error(f"{folder} is not a folder with photos; calibrate on a few dozen", "io")
    return photos


def _list_samples(calibrate: Calibration) -> Sequence[Sample]:
    if not isinstance(calibrate, str | os.PathLike):
        return calibrate
    return [calibrate] if os.path.isfile(calibrate) else _photos_in(Path(calibrate))


def _read_bgr(path: PathLike) -> Array:
    import cv2  # Slow to load, and needed only here.

    # cv2.imread would take half a JPEG for a whole one, and cannot open every name.
    encoded = np.frombuffer(read_bytes(path), np.uint8)
    try:
        photo: Array | None = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    except cv2.error:
        photo = None
    if photo is None:
        raise Error(f"{os.fspath(path)!r} is not a photo, or is damaged; remove it", "io")
    return photo


def _triple(name: str, values: float | Sequence[float]) -> list[float]:
    if np.size(values) not in (1, 3):
        raise ArgumentError(f"{name} is {values!r}; give one number, or three")
    return [float(value) for value in np.broadcast_to(values, 3)]


def to_core_options(calibrate: Calibration, options: CompileOptions) -> CoreOptions:
    require_known(options, CompileOptions)
    samples = _list_samples(calibrate)

    def get(index: int) -> tuple[Array | None, str | None, dict[str, Array]]:
        sample = samples[index]
        if isinstance(sample, Mapping):
            return None, None, dict(sample)
        if isinstance(sample, str | os.PathLike):
            return _read_bgr(sample), "bgr", {}
        return sample, options.get("format"), {}

    photo = Preprocessing(
        fit=options.get("fit", "letterbox"),
        color=options.get("color", "rgb"),
        mean=_triple("mean", options.get("mean", 0)),
        std=_triple("std", options.get("std", 255)),
    )
    return CoreOptions(
        count=len(samples),
        get=get,
        photo=photo,
        default_std="std" not in options,
        task=to_task(options.get("task")),
        target=options.get("target", "generic"),
        tail=options.get("tail"),
        shapes=dict(options.get("shapes", {})),
        constants=dict(options.get("constants", {})),
        cut=options.get("cut", ()),
    )


def compile(
    model: PathLike,
    output: PathLike,
    calibrate: Calibration = (),
    **options: Unpack[CompileOptions],
) -> Path:
    """Splits, calibrates and quantizes an ONNX model, as `amble compile` does. Returns `output`.

    `calibrate` is a photo, a folder of photos, or a sequence of samples. A sample is a photo's
    path, a frame in `format`, or real values by input name. Reading photos needs OpenCV (`cv2`).
    """
    guarding_inputs(lambda: compile_core(model, output, to_core_options(calibrate, options)))
    return Path(output)
