"""Runs a classifier on each object that a detector finds.

    python classify_crops.py DETECTOR CLASSIFIER PHOTO

`area=` makes the classifier's preprocessor read each box straight from the frame, so no crop is
copied. The crops are submitted together, so that their stages overlap.
"""

import sys

import numpy as np

import amble


def area_of(found: amble.Results) -> tuple[int, int, int, int]:
    """The whole pixels around a detection: at least one, and all inside the frame."""
    corners, size = found.corners[0], np.array(found.size)
    start = np.clip(np.floor(corners.min(axis=0)), 0, size - 1).astype(int)
    end = np.clip(np.ceil(corners.max(axis=0)), start + 1, size).astype(int)
    return start[0], start[1], end[0] - start[0], end[1] - start[1]


def classify_crops(detector: amble.Model, classifier: amble.Model, photo: str) -> None:
    frame = amble.read_photo(photo)
    detections = detector(frame, "rgb")
    jobs = [classifier.submit(frame, "rgb", area=area_of(found)) for found in detections]
    for found, job in zip(detections, jobs, strict=True):
        (classes,) = classifier.wait(job)
        box = found.box.round().astype(int).tolist()
        print(f"{found.label} at {box}: {classes[0].label} {classes[0].score:.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with amble.load(sys.argv[1]) as first, amble.load(sys.argv[2]) as second:
        classify_crops(first, second, sys.argv[3])
