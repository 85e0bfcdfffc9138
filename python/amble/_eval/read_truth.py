"""Tells which kind of truth a path holds, and reads it."""

from collections.abc import Sequence
from pathlib import Path

from amble._eval.class_names import NAME_FILES, YAML
from amble._eval.coco_truth import read_coco
from amble._eval.folder_truth import pair_class_maps, read_class_folders, read_class_maps
from amble._eval.found import Traits
from amble._eval.pairing import files_below, pair_with_files
from amble._eval.truth import Truth, bad_truth, quoted, some
from amble._eval.yolo_truth import read_yolo

DETECTORS_TRUTH = "a COCO JSON file, a folder of YOLO's label files or their data.yaml"
WANTED = {
    "detect": DETECTORS_TRUTH,
    "segment": f"a folder with a PNG of the same name for each photo, {DETECTORS_TRUTH}",
    "classify": "the folder that has a subfolder of photos for each class",
}


def _coco_file_among(files: Sequence[Path], photos: Sequence[Path], folder: Path) -> Path | None:
    """A data set may have one beside the photos of each of its parts."""
    found = [file for file in files if file.suffix.lower() == ".json"]
    places = {photo.parent.resolve() for photo in photos}
    found = [file for file in found if file.parent.resolve() in places] or found
    if len(found) > 1:
        raise bad_truth(
            f"{quoted(folder)} has several JSON files ({some(file.name for file in found)}); give "
            "the one that has the labels in COCO's format"
        )
    return found[0] if found else None


def _read_any(path: Path, photos: Sequence[Path], models: Sequence[Traits]) -> Truth | None:
    kind = models[0].kind
    if kind == "classify":
        return read_class_folders(path, photos) if path.is_dir() else None
    with_masks = kind == "segment" or any(m.has_masks or m.has_angles for m in models)
    has_keypoints = any(model.has_keypoints for model in models)
    if path.suffix.lower() in YAML:
        return read_yolo(path, photos, with_masks, has_keypoints)
    if not path.is_dir():
        return read_coco(path, photos, with_masks) if path.suffix.lower() == ".json" else None
    files = files_below(path)
    if kind == "segment" and (maps := pair_class_maps(photos, files)):
        return read_class_maps(path, photos, maps)
    texts = [f for f in files if f.suffix.lower() == ".txt" and f.name not in NAME_FILES]
    if not pair_with_files(photos, texts) and (file := _coco_file_among(files, photos, path)):
        return read_coco(file, photos, with_masks)
    return read_yolo(path, photos, with_masks, has_keypoints) if texts else None


def read_truth(path: Path, photos: Sequence[Path], models: Sequence[Traits]) -> Truth:
    """Reads the labels of those `photos` that have any, for models that share one kind of task."""
    kind = models[0].kind
    if not path.exists():
        raise bad_truth(f"there is no {quoted(path)}; as the truth, give {WANTED[kind]}")
    try:
        truth = _read_any(path, photos, models)
    except OSError as error:
        raise bad_truth(f"cannot read {quoted(error.filename or path)}: {error.strerror}") from None
    if truth is None:
        raise bad_truth(
            f"{quoted(path)} has no truth for these photos and the task {kind}; give {WANTED[kind]}"
        )
    if all(label.crowd for label in truth.labels()):
        raise bad_truth(f"{quoted(path)} labels no object in these photos, so there is no score")
    if kind == "segment" and any(label.mask is None for label in truth.labels()):
        raise bad_truth(
            f"{quoted(path)} has objects with only a box, and a segmenter needs outlines; give "
            f"{WANTED[kind]}"
        )
    # The name of a folder need not be UTF-8.
    truth.categories = {c: n.encode(errors="replace").decode() for c, n in truth.categories.items()}
    return truth
