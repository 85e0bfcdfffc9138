"""A model under test, and what it finds in one photo."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from amble._core import Results
from amble._device import Array
from amble._eval import masks
from amble._eval.masks import Mask, Size

# A detection of this score is one that a user would see, as it is the default of `amble run`.
CONFIDENT = 0.25


@dataclass(frozen=True)
class Traits:
    """What scoring needs to know of a model."""

    name: str
    task: dict[str, Any]  # The keys of its task file.
    class_count: int  # 0 if it is not known.
    classes: frozenset[int]  # If not empty, the only ones that the user asked for.

    @classmethod
    def of(cls, name: str, task_json: str, class_count: int, classes: Sequence[int]) -> Self:
        return cls(name, json.loads(task_json), class_count, frozenset(classes))

    @property
    def kind(self) -> str:
        return str(self.task["task"])

    @property
    def labels(self) -> list[str]:
        return list(self.task.get("labels", []))

    @property
    def has_masks(self) -> bool:
        return "mask_coefficients" in self.task

    @property
    def has_keypoints(self) -> bool:
        return "keypoints" in self.task

    @property
    def has_angles(self) -> bool:
        return "angle" in self.task

    @property
    def has_planes(self) -> bool:
        """Whether it is a segmenter whose classes do not compete."""
        apart = self.class_count == 1 or self.task.get("independent_planes", False)
        return self.kind == "segment" and "classes" not in self.task and bool(apart)

    def label(self, number: int) -> str:
        named = 0 <= number < len(self.labels) and self.labels[number]
        return self.labels[number] if named else f"class {number}"


def _nothing() -> Array:
    return np.empty(0)


@dataclass(frozen=True)
class Found:
    """Results by falling score, or a segmenter's regions. What the task lacks is empty."""

    size: Size
    classes: list[int]
    scores: Array = field(default_factory=_nothing)
    boxes: Array = field(default_factory=_nothing)  # Rows of x0, y0, x1, y1.
    angles: Array = field(default_factory=_nothing)
    keypoints: Array = field(default_factory=_nothing)
    masks: list[Mask] = field(default_factory=list)

    @classmethod
    def from_results(cls, results: Results, traits: Traits) -> Self:
        if traits.kind != "segment":
            count = len(results) if traits.has_masks else 0
            outlines = [masks.from_pixels(results.mask(i)) for i in range(count)]
            columns = (results.scores, results.boxes, results.angles, results.keypoints)
            scores, boxes, angles, keypoints = map(np.array, columns)
            classes = results.classes.tolist()
            return cls(results.size, classes, scores, boxes, angles, keypoints, outlines)
        if traits.has_planes:
            regions = {number: results.mask(number) for number in range(traits.class_count)}
        else:
            no_class = np.iinfo(np.uint16).max
            numbers = np.setdiff1d(np.asarray(results.class_map), [no_class]).tolist()
            regions = {number: results.class_map == number for number in numbers}
        present = {n: masks.from_pixels(pixels) for n, pixels in regions.items() if pixels.any()}
        return cls(results.size, list(present), masks=list(present.values()))

    @classmethod
    def from_json(cls, line: str, size: Size) -> Self:
        """Reads a line of `amble run --json`."""
        frame = json.loads(line)
        entries = frame.get("detections") or frame.get("classes") or frame.get("regions") or []

        def column(key: str) -> Array:
            return np.array([entry[key] for entry in entries if key in entry], np.float32)

        outlines = [masks.from_run_lengths(e["mask"], size) for e in entries if "mask" in e]
        scores, boxes, angles, keypoints = map(column, ("score", "box", "angle", "keypoints"))
        classes = [entry["class"] for entry in entries]
        return cls(size, classes, scores, boxes, angles, keypoints, outlines)

    def corners(self, index: int) -> Array:
        """The four corners of a box, turned by its angle if it has one."""
        low, high = self.boxes[index].astype(float).reshape(2, 2)
        angle = float(self.angles[index]) if len(self.angles) else 0.0
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        sides = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (high - low) / 2
        return np.asarray((low + high) / 2 + sides @ turn)

    def upright_boxes(self) -> Array:
        """Rows of x, y, width and height, which enclose any turned boxes."""
        boxes = self.boxes.astype(float).reshape(-1, 4)
        for index in range(len(self.angles)):
            corners = self.corners(index)
            boxes[index] = [*corners.min(axis=0), *corners.max(axis=0)]
        return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


@dataclass(frozen=True)
class Subject:
    traits: Traits
    run: Callable[[Sequence[Path]], list[Found]]  # Gives an entry for each photo.
