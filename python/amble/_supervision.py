"""Results as the classes of the supervision library, whose trackers and zones take them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from amble import _core
from amble._drawing import VISIBLE
from amble._errors import ArgumentError, Error

if TYPE_CHECKING:
    from amble._results import Results

try:
    import supervision as sv
except ModuleNotFoundError as error:
    if error.name != "supervision":
        raise
    raise Error(
        "to_supervision needs the supervision library; run `pip install supervision`", "unsupported"
    ) from None


def _detections(results: "Results") -> "sv.Detections":
    boxes = results.boxes.copy()
    data: dict[str, Any] = {"class_name": np.array(results.labels, str)}
    if results.angles.size > 0:
        # There, `xyxy` is the upright box around an oriented one.
        corners = data["xyxyxyxy"] = results.corners
        boxes = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    keypoints = results.keypoints
    if keypoints.shape[1] > 0:
        data["keypoints_xy"] = keypoints[..., :2].copy()
    if keypoints.shape[2] == 3:
        data["keypoints_confidence"] = keypoints[..., 2].copy()
        data["keypoints_visible"] = keypoints[..., 2] >= VISIBLE
    masks = [results.mask(i) for i in range(len(results))] if results.has_masks else None
    return sv.Detections(
        xyxy=boxes,
        mask=None if masks is None else np.stack(masks),
        confidence=results.scores.copy(),
        class_id=results.classes.astype(int),
        data=data,
    )


def _regions(results: "Results") -> "sv.Detections":
    numbers = [number for number, _ in _core.region_areas(results)]
    masks = np.zeros((len(numbers), *results.size[::-1]), bool)
    for mask, number in zip(masks, numbers, strict=True):
        mask[:] = results.mask(number) if results.has_masks else results.class_map == number
    return sv.Detections(
        xyxy=sv.mask_to_xyxy(masks).astype(np.float32),
        mask=masks,
        class_id=np.array(numbers, int),
        data={"class_name": np.array([results.class_name(number) for number in numbers], str)},
    )


def convert(results: "Results") -> Any:
    if results.task == "detect":
        return _detections(results)
    if results.task == "segment":
        return _regions(results)
    if results.task == "classify":
        return sv.Classifications(results.classes.astype(int), results.scores.copy())
    raise ArgumentError("supervision has no class for the task raw; use `tensors`, or give a task")
