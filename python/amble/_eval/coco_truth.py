"""Reads the truth from COCO's JSON format."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from amble import _core
from amble._errors import logger
from amble._eval import masks
from amble._eval.pairing import pair_with_names, report_unpaired
from amble._eval.truth import (
    Example,
    Label,
    Truth,
    bad_truth,
    quoted,
    require_size,
    upright_size,
)


def _load(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(_core.read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise bad_truth(f"{quoted(path)} is not JSON ({error}); export it again") from None
    for key in ("images", "annotations"):
        if not isinstance(data, dict) or not isinstance(data.get(key), list):
            kind = "a list, as a model's results are" if isinstance(data, list) else "other JSON"
            raise bad_truth(
                f"{quoted(path)} has no list '{key}', and is {kind}; export the labels in COCO's "
                "format, with images, annotations and categories"
            )
    return dict(data)


@contextlib.contextmanager
def _reading(path: Path, key: str, place: int) -> Iterator[None]:
    """Names the entry in which something is missing or of the wrong type."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise bad_truth(f"{quoted(path)}: {key}[{place}] is wrong: {cause}; correct it") from None


def _id(value: object) -> str:
    """Tools write one id as 7, 7.0 or "7", even within a file."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _numbers(values: Sequence[float], what: str) -> list[float]:
    numbers = np.ravel(np.array(values, float))
    if not np.isfinite(numbers).all():
        raise ValueError(f"its {what} has a value that is not a number")
    return [float(number) for number in numbers]


def _read_mask(outline: Any, size: masks.Size) -> masks.Mask | None:
    if not outline:
        return None
    if isinstance(outline, dict):
        return masks.from_run_lengths(outline, size)
    return masks.from_polygons(outline if isinstance(outline[0], list) else [outline], size)


def _read_label(entry: dict[str, Any], category: int, size: masks.Size, with_mask: bool) -> Label:
    label = Label(category, crowd=bool(int(entry.get("iscrowd") or entry.get("ignore") or 0)))
    if with_mask or not entry.get("bbox"):
        label.mask = _read_mask(entry.get("segmentation"), size)
    if entry.get("bbox") or label.mask is None:
        label.box = _numbers(entry["bbox"], "bbox")
    else:
        label.box = masks.box_around(label.mask)
    if len(label.box) != 4 or min(label.box[2:]) < 0:
        raise ValueError(f"its bbox is {entry['bbox']}, but must be x, y, width and height")
    label.keypoints = _numbers(entry.get("keypoints") or [], "keypoints")
    if len(label.keypoints) % 3 != 0:
        raise ValueError("its keypoints must each have x, y and a visibility")
    label.area = float(entry.get("area") or 0) or None
    return label


def _read_categories(data: dict[str, Any], path: Path) -> dict[str, tuple[int, str]]:
    """The number and the name of each category, by its id."""
    names: dict[str, str] = {}
    for place, entry in enumerate(data.get("categories") or []):
        with _reading(path, "categories", place):
            name = str(entry.get("name") or "")
            if names.setdefault(_id(entry["id"]), name) != name:
                raise ValueError(f"an earlier category has the id {entry['id']} too")
    if not names:
        for place, entry in enumerate(data["annotations"]):
            with _reading(path, "annotations", place):
                names[_id(entry["category_id"])] = ""
    numbered = all(key.removeprefix("-").isdecimal() for key in names)
    return {
        key: (int(key) if numbered else place, name)
        for place, (key, name) in enumerate(names.items())
    }


def _read_images(
    data: dict[str, Any], path: Path, photos: Sequence[Path]
) -> dict[str, Example | None]:
    """By id. An image whose photo was not given has None."""
    examples: dict[str, Example | None] = {}
    names = []
    for place, entry in enumerate(data["images"]):
        with _reading(path, "images", place):
            names.append(str(entry.get("file_name") or entry.get("coco_url") or entry["file_name"]))
            if _id(entry["id"]) in examples:
                raise ValueError(f"an earlier image has the id {entry['id']} too")
            examples[_id(entry["id"])] = None
    places = pair_with_names(photos, names, path)
    taken = set(places.values())
    report_unpaired(photos, places, [n for i, n in enumerate(names) if i not in taken], path)
    for photo, place in places.items():
        entry = data["images"][place]
        example = examples[_id(entry["id"])] = Example(photo, upright_size(photo))
        with _reading(path, "images", place):
            if entry.get("width") and entry.get("height"):
                require_size(example, (int(entry["width"]), int(entry["height"])), path)
    return examples


def _check_box_format(truth: Truth) -> None:
    """Converters often write corners, centres or fractions where COCO has a corner and a size."""
    rows = [[*label.box, *e.size] for e in truth.examples for label in e.labels if label.box]
    if not rows:
        return
    first, second, size = np.hsplit(np.array(rows), 3)
    slack = 1 + size / 50
    outside = int((first + second > size + slack).any(axis=1).sum())
    suspect = None
    if max(first.max(), second.max()) <= 1.01:
        suspect = "fractions of the photo"
    elif outside < len(rows) / 20:
        return
    elif outside >= 3 and ((first <= second) & (second <= size + slack)).all():
        suspect = "two corners"
    elif outside >= 3 and (abs(first - size / 2) + second / 2 <= size / 2 + slack).all():
        suspect = "a centre and a size"
    if suspect:
        raise bad_truth(
            f"the boxes of {quoted(truth.path)} are {suspect}, to judge by where they lie; write "
            "them as COCO does, with the left, the top, the width and the height in pixels"
        )
    logger.warning(
        f"{outside} of the {len(rows)} boxes of {quoted(truth.path)} reach out of their photo, "
        "and detections never do; check that they are x, y, width and height"
    )


def read_coco(path: Path, photos: Sequence[Path], with_masks: bool) -> Truth:
    data = _load(path)
    categories = _read_categories(data, path)
    examples = _read_images(data, path, photos)
    for place, entry in enumerate(data["annotations"]):
        with _reading(path, "annotations", place):
            image, category = _id(entry["image_id"]), _id(entry["category_id"])
            if image not in examples:
                raise ValueError(f"no image has its image_id, {image}")
            if category not in categories:
                raise ValueError(f"no category has its category_id, {category}")
            if example := examples[image]:
                number = categories[category][0]
                example.labels.append(_read_label(entry, number, example.size, with_masks))
    names = dict(categories.values())
    truth = Truth(path, names, [e for e in examples.values() if e], from_zero=False)
    truth.from_zero = any(label.category == 0 for label in truth.labels())
    _check_box_format(truth)
    return truth
