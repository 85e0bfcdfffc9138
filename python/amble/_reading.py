"""The keywords that `compile` and `load` share: labels, anchors, and how photos are read."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Union

import numpy as np

from amble import _core
from amble._device import Array
from amble._errors import ArgumentError

if TYPE_CHECKING:
    from PIL.Image import Image

PathLike: TypeAlias = str | os.PathLike[str]
Fit: TypeAlias = Literal["letterbox", "top-left", "stretch", "crop"]
PixelFormat: TypeAlias = Literal[
    "rgb", "bgr", "grey", "gray", "rgba", "bgra", "nv12", "nv21", "i420", "yuyv"
]
LabelsLike: TypeAlias = PathLike | Sequence[str] | Mapping[int, str]
# One array, the planes of a YUV frame, a photo's path, or a PIL image.
Frame: TypeAlias = Union[Array, tuple[Array, ...], PathLike, "Image"]
Sample: TypeAlias = Frame | Mapping[str, Array]
Samples: TypeAlias = PathLike | Sequence[Sample]


class ReadingOptions(TypedDict, total=False):
    """Each follows the command's flag of that name."""

    labels: LabelsLike  # A file of class names, or the names themselves.
    anchors: Sequence[float] | Sequence[Sequence[float]]  # Widths and heights, finest grid first.
    shapes: Mapping[str, Sequence[int]]
    constants: Mapping[str, Sequence[float]]
    fit: Fit
    color: Literal["rgb", "bgr"]
    mean: float | Sequence[float]
    std: float | Sequence[float]
    trial: bool  # False skips the trial, as for an untrained model.
    format: PixelFormat  # Of the sample photos that are arrays.
    matrix: Literal["bt601", "bt709"]  # Of those arrays that are YUV, as in FrameOptions.
    full_range: bool


def _triple(name: str, values: float | Sequence[float] | None) -> list[float] | None:
    if values is None:
        return None
    if np.size(values) not in (1, 3) or not np.isfinite(values).all():
        raise ArgumentError(f"{name} is {values!r}; give one number, or three")
    return [float(value) for value in np.broadcast_to(values, 3)]


def _to_labels(labels: LabelsLike | None) -> "_core.Labels | None":
    if labels is None:
        return None
    if isinstance(labels, str | os.PathLike):
        return _core.read_labels(labels)
    names = dict(labels) if isinstance(labels, Mapping) else list(labels)
    return _core.labels_from_json(json.dumps(names))


def to_reading(
    photos: Samples, options: ReadingOptions
) -> "tuple[_core.OnnxOptions, _core.PhotoOptions, _core.Labels | None, list[float]]":
    """The first arguments of the library's CompileOptions and of set_reading."""
    samples = _core.list_photos(photos) if isinstance(photos, str | os.PathLike) else photos
    yuv = {"matrix": options.get("matrix"), "full_range": options.get("full_range")}

    def get(index: int) -> tuple[Frame | None, str | None, dict[str, Array], dict[str, Any]]:
        sample = samples[index]
        if isinstance(sample, Mapping):
            return None, None, dict(sample), {}
        return sample, options.get("format"), {}, dict(yuv)

    onnx = _core.OnnxOptions(
        shapes=dict(options.get("shapes", {})),
        constants=dict(options.get("constants", {})),
        count=len(samples),
        get=get,
        trial=options.get("trial", True),
    )
    photo = _core.PhotoOptions(
        fit=options.get("fit"),
        color=options.get("color"),
        mean=_triple("mean", options.get("mean")),
        std=_triple("std", options.get("std")),
    )
    anchors = [float(size) for size in np.ravel(options.get("anchors", ()))]
    return onnx, photo, _to_labels(options.get("labels")), anchors
