"""Puts together what the library needs of a TFLite file: its core, its graph and its statements."""

import json
from typing import Any

from onnx import ModelProto

from amble._errors import Error
from amble._tflite.cut import Cut, choose_cut, core_file
from amble._tflite.detection import Ending, Postprocess, decode_by_metadata
from amble._tflite.metadata import Metadata, read_metadata
from amble._tflite.model import Model, Tensor, read_model
from amble._tflite.operators import saturated, translate
from amble._tflite.writer import UntranslatableError, Writer

EXPORT_KEYS = ("task", "names", "imgsz", "kpt_shape", "end2end")


def _spec(tensor: Tensor) -> dict[str, Any]:
    """A buffer of the core, in the form of a package's manifest."""
    if tensor.dtype is None:
        cause = f"tensor '{tensor.name}' has a type that Amble lacks; use a model of numbers"
        raise Error(cause, "unsupported")
    if tensor.open_axes:
        cause = f"tensor '{tensor.name}' has no fixed shape; convert the model with fixed sizes"
        raise Error(cause, "unsupported")
    spec: dict[str, Any] = {"name": tensor.name, "type": tensor.dtype.name, "shape": tensor.shape}
    if tensor.is_quantized:
        spec["quantization"] = {
            "scales": tensor.scales.tolist(),
            "zero_points": tensor.zero_points.tolist(),
            "axis": tensor.quantized_axis,
        }
    return spec


def _input_codes(model: Model) -> Tensor:
    """The first input, or what the model at once quantizes it to."""
    first = model.inputs[0]
    readers = [op for op in model.operators if first in op.inputs]
    if not first.is_quantized and [op.kind for op in readers] == ["QUANTIZE"]:
        return readers[0].outputs[0]
    return first


def _plain_ending(w: Writer, metadata: Metadata) -> Ending:
    outputs = w.model.outputs
    if metadata.detector is not None:
        boxes_first = sorted(outputs, key=lambda tensor: tensor is not metadata.boxes)
        if ending := decode_by_metadata(w, boxes_first, metadata.detector):
            return ending
    ending = Ending([w.keep_name(tensor) for tensor in outputs])
    table, *images = sorted(outputs, key=lambda tensor: len(tensor.shape))
    if len(table.shape) == 3 and [len(image.shape) for image in images] == [4]:
        # A task takes the prototypes of masks with their channels first.
        _, height, width, channels = images[0].shape
        if channels < min(height, width) or metadata.export is not None and height == width:
            turned = w.node("Transpose", images[0].name, perm=[0, 3, 1, 2])
            ending.outputs = [table.name, w.named(turned, w.fresh("prototypes"))]
    elif table is metadata.class_map and len(table.shape) == 4 and table.shape[3] > 1:
        ending.task = {"task": "segment", "scores": f"{table.name}[0, *, *, :]"}
        ending.basis = "the file's metadata"
    return ending


class _Translation:
    def __init__(self, model: Model, metadata: Metadata, as_written: bool) -> None:
        self.model = model
        self.metadata = metadata
        self.as_written = as_written
        self.postprocess = Postprocess.of(model)
        self.fuses = bool(self.postprocess and self.postprocess.can_be_fused()) and not as_written
        operators, wanted = model.operators, model.outputs
        if self.postprocess and self.fuses:
            operators = [op for op in operators if op is not self.postprocess.operator]
            wanted = self.postprocess.operator.reads
        self.cut: Cut = choose_cut(model, operators, wanted)

    def ending(self, w: Writer) -> Ending:
        if self.as_written:
            return Ending([w.keep_name(tensor) for tensor in self.model.outputs])
        if self.postprocess is None:
            return _plain_ending(w, self.metadata)
        return self.postprocess.fused(w) if self.fuses else self.postprocess.kept_in_core(w)

    def graph(self, layers: bool) -> tuple[ModelProto, Ending]:
        """The tail, which may follow the core's layers in float."""
        w = Writer(self.model)
        if layers:
            for tensor in self.model.inputs:
                w.define(tensor, saturated(w, tensor, tensor.name))
            for op in self.cut.core:
                if not op.outputs or op.outputs[0] not in self.model.constant_sources:
                    translate(w, op, saturate=True)
            for tensor in self.model.inputs:
                w.define(tensor, tensor.name)
        for tensor in self.cut.outputs:
            w.keep_name(tensor)
        for op in self.cut.tail:
            translate(w, op)
        ending = self.ending(w)
        inputs = self.model.inputs + ([] if layers else self.cut.outputs)
        return w.finished(inputs, ending.outputs), ending


def read_members(contents: bytes, *, layers: bool, as_written: bool) -> dict[str, bytes]:
    model = read_model(contents)
    metadata = read_metadata(contents, model)
    translation = _Translation(model, metadata, as_written)
    description: dict[str, Any] = {
        "inputs": [_spec(tensor) for tensor in model.inputs],
        "outputs": [_spec(tensor) for tensor in translation.cut.outputs],
        "input_codes": _spec(_input_codes(model)),
    }
    try:
        graph, ending = translation.graph(layers)
    except UntranslatableError:
        graph, ending = translation.graph(layers := False)
    export = metadata.export or {}
    description |= {
        "has_layers": layers,
        "task": ending.task,
        "task_basis": ending.basis,
        "stretches": translation.postprocess is not None or metadata.detector is not None,
        "is_rgb": metadata.is_rgb,
        "mean": metadata.mean,
        "std": metadata.std,
        "label_file": None if metadata.labels is None else metadata.label_file,
        "warnings": metadata.warnings,
    }
    members = {"description.json": json.dumps(description).encode()}
    members["graph.onnx"] = graph.SerializeToString()
    if translation.cut.outputs:
        members["core.tflite"] = core_file(contents, model, translation.cut)
    if metadata.labels is not None:
        members["labels"] = metadata.labels
    if export:
        stated = {key: export[key] for key in EXPORT_KEYS if key in export}
        # With its own NMS, the model's rows are chosen already, as an end-to-end model's are.
        if isinstance(export.get("args"), dict) and export["args"].get("nms"):
            stated["end2end"] = True
        members["metadata.yaml"] = json.dumps(stated, ensure_ascii=False).encode(errors="replace")
    return members
