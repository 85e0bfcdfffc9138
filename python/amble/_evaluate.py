"""A model's accuracy on labelled photos."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from amble import _core
from amble._decoder import DecodeOptions
from amble._errors import ArgumentError, Error
from amble._eval import require_packages
from amble._model import Model, load
from amble._reading import PathLike

if TYPE_CHECKING:
    from amble._eval.found import Found, Subject, Traits

Progress: TypeAlias = Callable[[int, int], object]


def _find(
    model: Model,
    traits: "Traits",
    options: DecodeOptions,
    progress: Progress | None,
    photos: Sequence[Path],
) -> list["Found"]:
    from amble._eval.found import Found

    findings = []
    for results in model.stream(photos, **options):
        findings.append(Found.from_results(results, traits))
        if progress is not None:
            progress(len(findings), len(photos))
    return findings


def _to_subject(model: Model, photo: Path, given: Any, progress: Progress | None) -> "Subject":
    from amble._eval.found import Subject, Traits

    name = os.fsencode(model.path).decode(errors="replace")
    if model.preprocessing is None:
        raise Error(f"'{name}' does not read photos, so it cannot be scored on them", "unsupported")
    first = model(photo)  # An ONNX model may settle its task on its first frame.
    # A detector's mAP needs nearly all its guesses, but a segmenter's threshold decides its result.
    options: DecodeOptions = {"conf": 0.5 if model.task.kind == "segment" else 0.001, "iou": 0.7}
    options.update(given)
    classes = _core.class_numbers(first, classes=options.get("classes"))
    traits = Traits.of(name, model.task.to_json(), model.class_count, classes)
    return Subject(traits, functools.partial(_find, model, traits, options, progress))


def _open(model: PathLike, photos: Sequence[Path], options: dict[str, Any]) -> Model:
    if Path(model).suffix == ".amble":  # It has faced its trial.
        return load(model, **options)
    return load(model, **{"photos": photos, **options})


def evaluate(
    model: Model | PathLike,
    photos: PathLike | Sequence[PathLike],
    truth: PathLike,
    *,
    against: Model | PathLike | None = None,
    draw: PathLike | None = None,
    worst: int = 10,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores a model on labelled photos, and returns what `amble eval --json` prints.

    `photos` is a folder, or photos and folders. `against` is a second model, whose report is under
    the key "against". `draw` is a folder for pictures of the `worst` photos. `progress` is called
    with the number of photos done and their total.

    The keywords of DecodeOptions apply to both models; `conf` is 0.001 and `iou` 0.7 by default.
    Any others are `load`'s, for a `model` that is a path. Warnings go to the logger "amble".
    """
    require_packages()
    from amble._eval.evaluation import evaluate_subjects

    decode = {key: options.pop(key) for key in DecodeOptions.__annotations__ if key in options}
    if options and isinstance(model, Model):
        raise ArgumentError(f"{min(options)!r} is no option for a model that is loaded already")
    if unfit := decode.keys() & {"masks", "source", "sample"}:
        raise ArgumentError(f"{min(unfit)!r} is no option of `evaluate`")
    if "fit" in decode and not isinstance(model, Model):
        options["fit"] = decode.pop("fit")
    if worst < 0:
        raise ArgumentError("`worst` must be 0 or more")
    given = [photos] if isinstance(photos, str | os.PathLike) else photos
    files = [Path(file) for path in given for file in _core.list_photos(path)]
    if not files:
        raise ArgumentError("`photos` is empty; give a folder, or the paths of photos")

    with contextlib.ExitStack() as opened:
        subjects = []
        for each, own in ((model, options), (against, {})):
            if isinstance(each, str | os.PathLike):
                each = opened.enter_context(_open(each, files, own))
            if each is not None:
                subjects.append(_to_subject(each, files[0], decode, progress))
        folder = None if draw is None else Path(draw)
        return evaluate_subjects(subjects, files, Path(truth), folder, worst)
