"""COCO's mean average precision of boxes, masks and keypoints, which pycocotools computes."""

import contextlib
import io
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from amble._errors import logger
from amble._eval import masks
from amble._eval.found import CONFIDENT, Found
from amble._eval.scores import Fault, Run, Scores
from amble._eval.truth import Example, Label, quoted

Annotation: TypeAlias = dict[str, Any]
# Each gives the keys that one kind of comparison needs, beyond the box.
LabelKeys: TypeAlias = Callable[[Label, Example], Annotation]
ResultKeys: TypeAlias = Callable[[Found, int], Annotation]

COCO_KEYPOINTS = 17
# The tolerance of a keypoint follows the area of its object, which fills this much of its box on
# average in COCO.
FILLED_SHARE = 0.53
# The places of the figures among those that COCOeval summarizes.
BOX_FIGURES = ("map", "map50", "map75", "map_small", "map_medium", "map_large")


def _data_set(run: Run, annotations: list[Annotation]) -> COCO:
    data_set = COCO()
    data_set.dataset = {
        "images": [
            {"id": place, "width": example.size[0], "height": example.size[1]}
            for place, example in enumerate(run.truth.examples)
        ],
        "categories": [{"id": category} for category in run.categories],
        # To pycocotools, an id of 0 means that nothing was matched.
        "annotations": [entry | {"id": number} for number, entry in enumerate(annotations, 1)],
    }
    data_set.createIndex()
    return data_set


def _true_annotations(run: Run, keys: LabelKeys) -> list[Annotation]:
    annotations = []
    for place, example in enumerate(run.truth.examples):
        for label in example.labels:
            assert label.box is not None
            area = label.area or masks.area(label.mask) or label.box[2] * label.box[3]
            entry = {"image_id": place, "category_id": label.category, "bbox": label.box}
            annotations.append(
                entry | {"area": area, "iscrowd": label.crowd} | keys(label, example)
            )
    return annotations


def _found_annotations(run: Run, keys: ResultKeys) -> list[Annotation]:
    annotations = []
    wanted = set(run.categories)
    for place, found in enumerate(run.findings):
        for index, box in enumerate(found.upright_boxes().tolist()):
            category = run.matching.get(found.classes[index])
            if category in wanted:
                entry = {"image_id": place, "category_id": category, "bbox": box}
                entry |= {"area": box[2] * box[3], "score": float(found.scores[index])}
                annotations.append(entry | keys(found, index))
    return annotations


def _compare(
    run: Run, kind: str, label_keys: LabelKeys, result_keys: ResultKeys, keypoints: int = 0
) -> COCOeval:
    with contextlib.redirect_stdout(io.StringIO()):
        true = _data_set(run, _true_annotations(run, label_keys))
        comparison = COCOeval(true, _data_set(run, _found_annotations(run, result_keys)), kind)
        if keypoints not in (0, COCO_KEYPOINTS):
            comparison.params.kpt_oks_sigmas = np.full(keypoints, 1 / keypoints)
        comparison.evaluate()
        comparison.accumulate()
        comparison.summarize()
    return comparison


def _add_figures(scores: Scores, comparison: COCOeval, prefix: str) -> None:
    """pycocotools gives -1 for a figure that has no object to go by."""
    names = BOX_FIGURES[:3] if prefix else BOX_FIGURES
    for name, value in zip(names, comparison.stats, strict=False):
        if value >= 0:
            scores.overall[prefix + name] = float(value)
    # By IoU threshold, recall and category, for objects of all sizes.
    precision = comparison.eval["precision"][:, :, :, 0, -1]
    for place, category in enumerate(comparison.params.catIds):
        if precision[0, 0, place] >= 0:
            own = scores.by_category[int(category)]
            own[prefix + "map"] = float(precision[:, :, place].mean())
            own[prefix + "map50"] = float(precision[0, :, place].mean())


def _faults(comparison: COCOeval) -> dict[int, Fault]:
    """Counts wrong confident detections, and objects without a confident one, at IoU 0.5."""
    missed: Counter[int] = Counter()
    wrong: Counter[int] = Counter()
    for entry in comparison.evalImgs:
        if entry is None or entry["aRng"] != comparison.params.areaRng[0]:
            continue
        counts = (np.array(entry["dtScores"]) >= CONFIDENT) & ~entry["dtIgnore"][0]
        hits = int((counts & (entry["dtMatches"][0] > 0)).sum())
        wrong[int(entry["image_id"])] += int(counts.sum()) - hits
        missed[int(entry["image_id"])] += int((entry["gtIgnore"] == 0).sum()) - hits
    return {
        place: Fault(count, f"{missed[place]} missed, {wrong[place]} wrong")
        for place, count in (missed + wrong).items()
    }


def _outline_keys(label: Label, example: Example) -> Annotation:
    """An object that has no outline is treated as a crowd, so that it does not count."""
    if label.mask is not None:
        return {"segmentation": label.mask}
    return {"segmentation": masks.from_box(label.box or [], example.size), "iscrowd": True}


def _turned_box_keys(found: Found, index: int) -> Annotation:
    corners = found.corners(index).ravel().tolist()
    return {"segmentation": masks.from_polygons([corners], found.size)}


def _counted_labels(run: Run) -> list[Label]:
    wanted = set(run.categories)
    return [label for label in run.truth.labels() if label.category in wanted and not label.crowd]


def _compare_boxes(run: Run) -> COCOeval:
    if run.traits.has_angles:
        if all(label.mask is not None for label in _counted_labels(run)):
            return _compare(run, "segm", _outline_keys, _turned_box_keys)
        logger.warning(
            f"{quoted(run.truth.path)} has upright boxes, so each oriented one is scored by the "
            "upright box around it"
        )
    return _compare(run, "bbox", lambda *_: {}, lambda *_: {})


def _compare_masks(run: Run) -> COCOeval | None:
    labels = _counted_labels(run)
    bare = sum(label.mask is None for label in labels)
    if bare > 0:
        logger.warning(
            f"{bare} of the {len(labels)} objects of {quoted(run.truth.path)} have no outline, so "
            "masks are not scored on them"
        )
    if bare == len(labels):
        return None
    return _compare(run, "segm", _outline_keys, lambda found, i: {"segmentation": found.masks[i]})


def _compare_keypoints(run: Run) -> COCOeval | None:
    labelled = {len(o.keypoints) // 3 for o in _counted_labels(run) if any(o.keypoints[2::3])}
    given = {found.keypoints.shape[1] for found in run.findings if found.classes}
    if len(labelled) != 1 or not given <= labelled:
        has = " or ".join(map(str, sorted(labelled))) or "no"
        model = f", and the model gives {min(given)}" if given else ""
        logger.warning(
            f"keypoints are not scored: the objects of {quoted(run.truth.path)} have {has} "
            f"keypoints{model}"
        )
        return None
    count = min(labelled)

    def label_keys(label: Label, _: Example) -> Annotation:
        points = label.keypoints if len(label.keypoints) == 3 * count else [0.0] * 3 * count
        box = label.box or []
        area = label.area or masks.area(label.mask) or FILLED_SHARE * box[2] * box[3]
        return {"keypoints": points, "num_keypoints": np.count_nonzero(points[2::3]), "area": area}

    def result_keys(found: Found, index: int) -> Annotation:
        points = np.column_stack([found.keypoints[index][:, :2], np.ones(count)])
        return {"keypoints": points.ravel()}

    return _compare(run, "keypoints", label_keys, result_keys, count)


def score_detector(run: Run) -> Scores:
    boxes = _compare_boxes(run)
    scores = Scores(faults=_faults(boxes))
    _add_figures(scores, boxes, "")
    if run.traits.has_masks and (outlines := _compare_masks(run)):
        _add_figures(scores, outlines, "mask_")
    if run.traits.has_keypoints and (keypoints := _compare_keypoints(run)):
        _add_figures(scores, keypoints, "keypoint_")
    return scores
