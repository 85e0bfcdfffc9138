"""The trial of a task that the user states for a TFLite file."""

import pytest

import amble

# It differs from the file's own task in one number, and so faces the trial.
TASK = {
    "task": "detect",
    "boxes": "boxes[0, *, :]",
    "scores": "scores[0, *, :]",
    "box_format": "yxyx",
    "box_units": "fraction",
    "background": "first",
    "nms": False,
    "graph_nms": {"conf": 1e-8, "iou": 0.6, "max_detections": 11, "class_agnostic": True},
}


def test_a_weak_detector_is_refused_only_for_a_wrong_task(shared):
    """On these photos, its boxes follow their objects badly however they are read."""
    photos = sorted((shared / "photos/val/images").iterdir())[:24]
    model = shared / "models/tflite/ssd-mobilenet-v1.tflite"
    amble.Decoder(model, TASK, photos=photos)
    with pytest.raises(amble.Error, match="fails its trial"):
        amble.Decoder(model, TASK | {"box_format": "xyxy"}, photos=photos)
