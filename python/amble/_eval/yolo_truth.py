"""Reads the truth from YOLO's label files: one for each photo, with a line for each object.

A line is a class, then fractions of the photo's sides: a box's centre and size, a box and its
keypoints, or the corners of a polygon.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from amble import _core
from amble._device import Array
from amble._errors import Error, logger
from amble._eval import masks
from amble._eval.class_names import NAME_FILES, find_name_file, names_in, settings_in
from amble._eval.pairing import files_below, pair_with_files, report_unpaired
from amble._eval.truth import Example, Label, Truth, bad_truth, quoted, some, upright_size

# Objects may reach out of the photo, but a number beyond this is no fraction.
LARGEST_FRACTION = 2


@dataclass(frozen=True)
class Line:
    file: Path
    number: int
    category: int
    values: Array

    def error(self, problem: str) -> Error:
        return bad_truth(f"line {self.number} of {quoted(self.file)} {problem}")


def _read_lines(file: Path) -> list[Line]:
    try:
        text = _core.read_bytes(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise bad_truth(f"{quoted(file)} is not UTF-8 text; save it as UTF-8") from None
    lines: dict[tuple[float, ...], Line] = {}  # A repeated line is one object, as in training.
    for number, row in enumerate(text.splitlines(), 1):
        if not row.strip():
            continue
        try:
            values = np.array(row.split(), float)
        except ValueError:
            values = np.array([np.nan])
        if not np.isfinite(values).all() or values[0] < 0 or values[0] % 1 != 0:
            raise bad_truth(
                f"line {number} of {quoted(file)} is {row[:60]!r}; write a class number and then "
                "fractions, with spaces between them, as in '0 0.5 0.5 0.25 0.125'"
            )
        lines.setdefault(tuple(values), Line(file, number, int(values[0]), values[1:]))
    return list(lines.values())


def _keypoint_size(lines: Sequence[Line], name_file: Path | None, model_has_keypoints: bool) -> int:
    """How many numbers a keypoint has, or 0 if the longer lines are polygons."""
    stated = settings_in(name_file).get("kpt_shape")
    if stated is not None:
        if not isinstance(stated, list) or stated[1:] not in ([2], [3]):
            raise bad_truth(f"kpt_shape in {quoted(name_file or '')} must look like [17, 3]")
        return int(stated[1])
    extras = [line.values[4:] for line in lines if len(line.values) > 4]
    if len({len(extra) for extra in extras}) != 1:
        return 0
    if len(extras[0]) % 3 == 0 and np.isin(np.array(extras)[:, 2::3], (0, 1, 2)).all():
        return 3
    return 2 if model_has_keypoints else 0


def _read_keypoints(line: Line, size: masks.Size, keypoint_size: int) -> list[float]:
    if len(line.values[4:]) % keypoint_size != 0:
        raise line.error(f"must have a class, a box, and {keypoint_size} numbers for each keypoint")
    points = line.values[4:].reshape(-1, keypoint_size)
    # Without a visibility, a keypoint that was not labelled lies at 0, 0 or is negative.
    shown = points[:, 2] if keypoint_size == 3 else 2.0 * (points > 0).any(axis=1)
    return [float(value) for value in np.column_stack([points[:, :2] * size, shown]).ravel()]


def _to_label(line: Line, size: masks.Size, keypoint_size: int, with_mask: bool) -> Label:
    count = len(line.values)
    is_box = count == 4 or (count > 4 and keypoint_size > 0)
    if not is_box and (count < 6 or count % 2 != 0):
        raise line.error(
            f"has {count} numbers after its class, but a box has 4 and a polygon 2 for each of 3 "
            "or more corners; remove any score or id"
        )
    points = (line.values[:4] if is_box else line.values).reshape(-1, 2)
    if abs(points).max() > LARGEST_FRACTION:
        raise line.error("seems to be in pixels; divide them by the photo's width and height")
    points = points * size
    if not is_box:
        box = [*points.min(axis=0), *np.ptp(points, axis=0)]
        mask = masks.from_polygons([points.ravel().tolist()], size) if with_mask else None
        return Label(line.category, box, mask)
    centre, extent = points
    if extent.min() < 0:
        raise line.error("has a negative width or height; correct it")
    keypoints = _read_keypoints(line, size, keypoint_size) if count > 4 else []
    return Label(line.category, [*(centre - extent / 2), *extent], keypoints=keypoints)


def _check_box_format(lines: Sequence[Line], path: Path) -> None:
    """Boxes that begin with a corner, and not with their centre, reach out of the photo."""
    boxes = np.array([line.values for line in lines if len(line.values) == 4]).reshape(-1, 4)
    outside = int((abs(boxes[:, :2] - 0.5) + boxes[:, 2:] / 2 > 0.52).any(axis=1).sum())
    if outside > len(boxes) / 20:
        logger.warning(
            f"{outside} of the {len(boxes)} boxes of {quoted(path)} reach out of their photo, and "
            "detections never do; check that each is a centre, a width and a height"
        )


def _label_folders(photos: Sequence[Path]) -> set[Path]:
    """Where training looks: in `labels` in the place of `images`, or else beside the photos."""
    folders = set()
    for folder in {Path(os.path.abspath(photo.parent)) for photo in photos}:
        before, images, after = f"{folder}/".rpartition("/images/")
        mirror = Path(f"{before}/labels/{after}")
        folders.add(mirror if images and mirror.is_dir() else folder)
    return folders


def _pair(path: Path, photos: Sequence[Path]) -> dict[Path, Path]:
    if path.is_dir():
        files = files_below(path)
    else:
        files = [file for folder in _label_folders(photos) for file in files_below(folder)]
    texts = [f for f in files if f.suffix.lower() == ".txt" and f.name not in NAME_FILES]
    if not texts:
        raise bad_truth(
            f"found no label files for the photos by way of {quoted(path)}; give the folder that "
            "holds them as the truth"
        )
    pairs = pair_with_files(photos, texts)
    taken = set(pairs.values())
    folders = {file.parent for file in taken or texts}
    spare = [file.name for file in texts if file.parent in folders and file not in taken]
    report_unpaired(photos, set(photos) if pairs else (), spare, path)
    if bare := [photo.name for photo in photos if photo not in pairs]:
        logger.warning(
            f"{len(bare)} of {len(photos)} photos have no label file, and so count as showing no "
            f"object: {some(bare)}; remove any that were only not labelled"
        )
    return pairs


def read_yolo(
    path: Path, photos: Sequence[Path], with_masks: bool, model_has_keypoints: bool
) -> Truth:
    """`path` is a folder with the label files in or below it, or a data set's YAML file."""
    files = _pair(path, photos)
    name_file: Path | None = path
    if path.is_dir():
        name_file = find_name_file(Path(os.path.commonpath([f.parent for f in files.values()])))
        name_file = name_file or find_name_file(path)
    names = names_in(name_file)
    lines = {photo: _read_lines(file) for photo, file in files.items()}
    every_line = [line for own in lines.values() for line in own]
    for line in every_line:
        if names and line.category not in names:
            raise line.error(
                f"has the class {line.category}, but {quoted(name_file or '')} names classes 0 to "
                f"{len(names) - 1}; check that they belong together"
            )
    keypoint_size = _keypoint_size(every_line, name_file, model_has_keypoints)
    examples = []
    for photo in photos:
        size = upright_size(photo)
        labels = [_to_label(line, size, keypoint_size, with_masks) for line in lines.get(photo, [])]
        examples.append(Example(photo, size, labels))
    _check_box_format(every_line, path)
    names = names or dict.fromkeys(sorted({line.category for line in every_line}), "")
    return Truth(path, names, examples, from_zero=True)
