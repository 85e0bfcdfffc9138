"""Decodes the detectors whose files state their anchors, and gives each its task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from amble._device import Array
from amble._tflite.model import Model, Operator, Tensor, damaged, require_at_most
from amble._tflite.writer import Writer

POSTPROCESS = "custom:TFLite_Detection_PostProcess"
MOST_DETECTIONS = 1 << 17
FRACTIONS = {"task": "detect", "box_format": "yxyx", "box_units": "fraction"}


@dataclass
class Ending:
    """The outputs of the translated graph, and the task that the file states for them."""

    outputs: list[str]
    task: dict[str, Any] | None = None
    basis: str = ""  # What states the task.


def _corners(w: Writer, codes: str, anchors: Array, scales: list[float], exponential: bool) -> str:
    """Codes, anchors and scales all come in the order y, x, height, width."""
    centres, sizes = anchors[:, :2], anchors[:, 2:]
    shift = w.node("Mul", w.columns(codes, 0, 2), w.floats(sizes / scales[:2]))
    centre = w.node("Add", shift, w.floats(centres))
    size = w.node("Div", w.columns(codes, 2, 4), w.floats(scales[2:]))
    half = w.node("Mul", w.node("Exp", size) if exponential else size, w.floats(sizes / 2))
    return w.node("Concat", w.node("Sub", centre, half), w.node("Add", centre, half), axis=2)


def _detections(w: Writer, boxes: str, scores: str, basis: str, **task: Any) -> Ending:
    boxes, scores = w.named(boxes, w.fresh("boxes")), w.named(scores, w.fresh("scores"))
    selectors = {"boxes": f"{boxes}[0, *, :]", "scores": f"{scores}[0, *, :]"}
    return Ending([boxes, scores], FRACTIONS | selectors | task, basis)


class Postprocess:
    """The operator that decodes anchor boxes and runs NMS, in SSD and EfficientDet models."""

    def __init__(self, model: Model, operator: Operator) -> None:
        self.model = model
        self.operator = operator
        require_at_most(operator.custom_options.size, 4096, "bytes for an operator's options")
        # The values are read one by one, as nested ones could unpack to any size.
        self._options = flexbuffers.GetRoot(operator.custom_options.tobytes()).AsMap
        self.most = int(self.number("max_detections"))
        self.is_regular = bool(self.number("use_regular_nms", 0))
        self.classes_per_box = int(self.number("max_classes_per_detection"))
        self.codes, self.scores, self.anchors = operator.reads
        rows = require_at_most(self.most * self.classes_per_box, MOST_DETECTIONS, "detections")
        if self.most < 1 or self.classes_per_box < 1:
            raise damaged("its detection operator allows no detection")
        # Converters leave these shapes out.
        shapes = [(1, rows, 4), (1, rows), (1, rows), (1,)]
        for tensor, shape in zip(operator.outputs, shapes, strict=True):
            tensor.shape, tensor.open_axes = shape, []

    @classmethod
    def of(cls, model: Model) -> "Postprocess | None":
        """The operator that gives the model's outputs, if it is of this kind."""
        found = [cls(model, op) for op in model.operators if op.kind == POSTPROCESS]
        return next((p for p in found if set(p.operator.outputs) == set(model.outputs)), None)

    def number(self, key: str, default: float | None = None) -> float:
        try:
            value = self._options[key]
        except KeyError:
            if default is None:
                raise damaged(f"its detection operator has no {key}") from None
            return default
        return float(value.AsBool if value.IsBool else value.AsFloat)

    def can_be_fused(self) -> bool:
        """The decoder's NMS has no form that reports several classes for each box that it keeps."""
        known = not self.codes.open_axes and not self.scores.open_axes
        one_class = self.is_regular or self.classes_per_box == 1
        anchors = self.model.constant_sources.get(self.anchors, self.anchors)
        return known and one_class and anchors.data is not None

    def fused(self, w: Writer) -> Ending:
        """Decodes every box, and leaves the NMS to the decoder."""
        batch, rows, columns = self.scores.shape
        background = columns - self.number("num_classes")
        scales = [self.number(f"{axis}_scale") for axis in "yxhw"]
        fits = self.codes.shape[:2] == (1, rows) and self.anchors.shape == (rows, 4)
        if not fits or batch != 1 or background not in (0, 1) or not np.min(scales) > 0:
            raise damaged("its detection operator does not fit its inputs")
        # The operator keeps a score that equals its threshold, and the decoder does not.
        conf = np.nextafter(np.float32(self.number("nms_score_threshold")), np.float32(-1))
        nms = {"conf": float(np.clip(conf, 0, 1)), "iou": self.number("nms_iou_threshold")}
        nms["max_detections"] = self.most
        if self.is_regular:
            per_class = int(self.number("detections_per_class", 100))
            nms |= {"multi_label": True, "max_per_class": per_class}
        else:
            nms["class_agnostic"] = True
        boxes = _corners(w, w.value(self.codes), w.array(self.anchors), scales, exponential=True)
        task = {"nms": False, "graph_nms": nms} | ({"background": "first"} if background else {})
        return _detections(w, boxes, w.value(self.scores), "the file's detection operator", **task)

    def kept_in_core(self, w: Writer) -> Ending:
        """Reads the operator's own results. Rows beyond its count hold those of earlier calls."""
        boxes, classes, scores, count = self.operator.outputs
        box_of_row = np.arange(scores.shape[1]) // (1 if self.is_regular else self.classes_per_box)
        counted = w.node("Less", w.floats(box_of_row), w.value(count))
        valid = w.named(w.node("Where", counted, w.value(scores), w.floats(0)), w.fresh("scores"))
        selectors = {
            "boxes": f"{boxes.name}[0, *, :]",
            "scores": f"{valid}[0, *]",
            "classes": f"{classes.name}[0, *]",
        }
        task = FRACTIONS | selectors | {"nms": False}
        return Ending([boxes.name, classes.name, valid], task, "the file's detection operator")


def decode_by_metadata(w: Writer, outputs: list[Tensor], detector: Any) -> Ending | None:
    """Decodes the raw boxes and scores of a detector whose metadata lists its anchors."""
    options, listed = detector.TensorsDecodingOptions(), detector.SsdAnchorsOptions()
    if options is None or listed is None or options.NumKeypoints() > 0 or len(outputs) != 2:
        return None
    rows, fixed = options.NumBoxes(), listed.FixedAnchorsSchema()
    codes, scores = outputs if outputs[0].shape[-1] == options.NumCoords() else outputs[::-1]
    shapes = (1, rows, options.NumCoords()), (1, rows, options.NumClasses())
    if (codes.shape, scores.shape) != shapes or fixed is None or fixed.AnchorsLength() != rows:
        return None
    tables = (fixed.Anchors(row) for row in range(rows))
    anchors = np.array([(a.YCenter(), a.XCenter(), a.Height(), a.Width()) for a in tables])
    scales = [options.YScale(), options.XScale(), options.HScale(), options.WScale()]
    if not np.min(scales) > 0:
        return None
    boxes = _corners(w, w.value(codes), anchors, scales, options.ApplyExponentialOnBoxSize())
    score = w.node("Sigmoid", w.value(scores)) if options.SigmoidScore() else w.value(scores)
    return _detections(w, boxes, score, "the anchors in the file's metadata")
