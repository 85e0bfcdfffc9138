"""Finds objects that are too small to survive shrinking a large photo to the model's input.

    python find_small_objects.py MODEL PHOTO

The model sees the photo in overlapping tiles, at full resolution. `area=` makes the preprocessor
read a tile in place, and gives the boxes in the whole photo's pixels. It needs supervision.
"""

import math
import sys

import numpy as np
import supervision as sv

import amble

OVERLAP = 0.25  # An object that is smaller than this share of a tile lies whole in some tile.
EDGE = 2  # A box that comes within this many pixels of a tile's edge is taken as cut off.


def tile_starts(side: int, tile: int) -> list[int]:
    count = 1 + math.ceil((side - tile) / (tile * (1 - OVERLAP)))
    return [round(start) for start in np.linspace(0, side - tile, count)]


def find_small_objects(model: amble.Model, photo: str) -> sv.Detections:
    frame = amble.read_photo(photo)
    height, width, _ = frame.shape
    assert model.preprocessing is not None
    w, h = np.minimum(model.preprocessing.size, (width, height)).tolist()
    tiles = [(x, y, w, h) for y in tile_starts(height, h) for x in tile_starts(width, w)]
    found = [model(frame, "rgb")]  # The whole photo gives the large objects.
    jobs = [model.submit(frame, "rgb", area=tile) for tile in tiles]
    for (x, y, w, h), job in zip(tiles, jobs, strict=True):
        (results,) = model.wait(job)
        edges = np.array([x, y, x + w, y + h])
        cut_off = (abs(results.boxes - edges) < EDGE) & (edges != [0, 0, width, height])
        found.append(results[~cut_off.any(axis=1)])
    # An object in an overlap is found twice.
    return sv.Detections.merge([results.to_supervision() for results in found]).with_nms(0.5)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with amble.load(sys.argv[1]) as detector:
        objects = find_small_objects(detector, sys.argv[2])
    for box, _mask, score, _class, _track, data in objects:
        print(f"{data['class_name']} {score:.2f} at {box.round().astype(int).tolist()}")
