"""Reads the truth of a classifier from a folder for each class, and a segmenter's from pictures."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from amble import _core
from amble._device import Array
from amble._eval import masks
from amble._eval.class_names import find_name_file, names_in
from amble._eval.pairing import pair_with_files, pair_with_names, report_unpaired
from amble._eval.truth import (
    Example,
    Label,
    Truth,
    bad_truth,
    open_picture,
    quoted,
    require_size,
    some,
    upright_size,
)

SPLITS = {"train", "val", "valid", "validation", "test"}
UNLABELLED = 255


def read_class_folders(path: Path, photos: Sequence[Path]) -> Truth:
    """A photo's class is the subfolder of `path` that holds it, or a photo of its name."""
    names = sorted(f.name for f in path.iterdir() if f.is_dir() and not f.name.startswith("."))
    if not names or (len(SPLITS & set(names)) >= min(2, len(names))):
        holds = f"only parts of a data set ({some(names)})" if names else "no subfolder"
        raise bad_truth(
            f"{quoted(path)} has {holds}; give the folder that has a subfolder for each class"
        )
    top = Path(os.path.abspath(path))
    places = {photo: Path(os.path.abspath(photo)) for photo in photos}
    if all(place.is_relative_to(top) for place in places.values()):
        inner = {photo: place.relative_to(top) for photo, place in places.items()}
    else:
        listed = [file.relative_to(path) for file in _core.list_photos(path)]
        pairs = pair_with_names(photos, [str(file) for file in listed], path)
        inner = {photo: listed[place] for photo, place in pairs.items()}
    folders = {photo: file.parts[0] for photo, file in inner.items() if file.parts[0] in names}
    report_unpaired(photos, folders, [], path)
    numbers = [int(name) for name in names if name.isdecimal()]
    numbered = len(set(numbers)) == len(names)
    ids = dict(zip(names, numbers if numbered else range(len(names)), strict=True))
    examples = [Example(p, upright_size(p), [Label(ids[name])]) for p, name in folders.items()]
    return Truth(path, {number: name for name, number in ids.items()}, examples, numbered)


def pair_class_maps(photos: Sequence[Path], files: Sequence[Path]) -> dict[Path, Path]:
    pictures = [file for file in files if file.suffix.lower() == ".png"]
    pairs = pair_with_files(photos, pictures, "_mask")
    return {photo: file for photo, file in pairs.items() if not photo.samefile(file)}


def _read_class_map(path: Path) -> Array:
    """The indices of a picture with a palette, or the levels of a grey one."""
    with open_picture(path) as picture:
        values = np.asarray(picture)
    if values.ndim == 2:
        return values.astype(np.int64)
    colours = values[..., : 3 if values.shape[2] > 2 else 1]
    if (colours != colours[..., :1]).any():
        raise bad_truth(
            f"{quoted(path)} is in colour, which does not say the classes' numbers; save each "
            "pixel's class as a grey level, or as its index in a palette"
        )
    return colours[..., 0].astype(np.int64)


def read_class_maps(path: Path, photos: Sequence[Path], maps: dict[Path, Path]) -> Truth:
    """`maps` is what `pair_class_maps` gave. They may lie among the photos."""
    own = {file.resolve() for file in maps.values()}
    report_unpaired([photo for photo in photos if photo.resolve() not in own], maps, [], path)
    examples = []
    for photo, file in maps.items():
        values = _read_class_map(file)
        example = Example(photo, upright_size(photo))
        require_size(example, (values.shape[1], values.shape[0]), file)
        for value in np.flatnonzero(np.bincount(values.ravel())).tolist():
            example.labels.append(Label(value, mask=masks.from_pixels(values == value)))
        examples.append(example)
    truth = Truth(path, {}, examples, from_zero=True)
    black_and_white = {label.category for label in truth.labels()} <= {0, UNLABELLED}
    for example in examples:
        for label in [label for label in example.labels if label.category == UNLABELLED]:
            if black_and_white:
                label.category = 1
            else:
                example.labels.remove(label)
                example.unlabelled = label.mask
    name_file = find_name_file(path)
    names = names_in(name_file)
    used = sorted({label.category for label in truth.labels()})
    if names and used[-1] not in names:
        raise bad_truth(
            f"the pictures in {quoted(path)} have the class {used[-1]}, but "
            f"{quoted(name_file or '')} names classes 0 to {len(names) - 1}; name the background "
            "too, and save the pictures without smoothing"
        )
    truth.categories = names or dict.fromkeys(used, "")
    return truth
