"""Masks as COCO's run lengths, which keep those of thousands of photos small."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from pycocotools import mask as coco

from amble._device import Array

Size: TypeAlias = tuple[int, int]  # Width and height.
Mask: TypeAlias = dict[str, Any]  # The keys `size` and `counts`, as pycocotools has them.


def from_pixels(pixels: Array) -> Mask:
    return dict(coco.encode(np.asfortranarray(pixels, np.uint8)))


def from_run_lengths(mask: Mask, size: Size) -> Mask:
    """Takes counts as a list or as COCO's text. Raises a ValueError unless they fit `size`."""
    width, height = size
    if list(mask["size"]) != [height, width]:
        raise ValueError(f"its mask has the size {mask['size']}, not [{height}, {width}]")
    counts = mask["counts"]
    if isinstance(counts, str):
        return {"size": [height, width], "counts": counts.encode("ascii")}
    if sum(counts) != width * height or min(counts) < 0:
        raise ValueError("its mask's run lengths do not add up to the photo's pixels")
    return dict(coco.frPyObjects(mask, height, width))


def from_polygons(polygons: Sequence[Sequence[float]], size: Size) -> Mask | None:
    """Each polygon is x, y, x, y and so on. None if none has three corners."""
    # pycocotools takes memory for each pixel of an edge, and reads four numbers as a box.
    reach = 4 * max(size)
    outlines = [np.clip(np.ravel(np.array(p, float)), -reach, reach) for p in polygons]
    if not all(np.isfinite(outline).all() for outline in outlines):
        raise ValueError("a corner of its polygon is not a number")
    whole = [outline.tolist() for outline in outlines if len(outline) >= 6]
    return union(coco.frPyObjects(whole, size[1], size[0])) if whole else None


def from_box(box: Sequence[float], size: Size) -> Mask:
    x, y, width, height = box
    mask = from_polygons([[x, y, x + width, y, x + width, y + height, x, y + height]], size)
    assert mask is not None
    return mask


def pixels_of(mask: Mask) -> Array:
    return np.asarray(coco.decode(mask), bool)


def union(masks: Sequence[Mask]) -> Mask:
    return dict(coco.merge(list(masks)))


def area(mask: Mask | None) -> int:
    return 0 if mask is None else int(coco.area(mask))


def overlap(a: Mask | None, b: Mask | None) -> int:
    return 0 if a is None or b is None else area(coco.merge([a, b], intersect=True))


def box_around(mask: Mask) -> list[float]:
    return [float(value) for value in coco.toBbox(mask)]
