"""A vendor's build whose postamble ends in an NMS, against ONNX Runtime on that postamble."""

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import copy_case, real_frames, write_json

ENDING = """<ir_version: 8, opset_import: ["": 17]>
ending (float[1,84,8400] table) => (float[K,4] boxes, float[K] scores, int64[K] labels)
<int64[3] parts = {2, 2, 80}, float two = {2}, int64[1] most = {100}, float[1] iou = {0.5},
 float[1] conf = {0.3}, int64[2] ends = {0, 2}, int64 second = {1}, int64[4] axes = {AXES},
 float[1] unit = {UNIT}> {
  centre, size, classes = Split<axis = 1>(table, parts)
  half = Div(size, two)
  near = Sub(centre, half)
  far = Add(centre, half)
  corners = Concat<axis = 1>(near, far)
  turned = Transpose<perm = [0, 2, 1]>(corners)
  ordered = Gather<axis = 2>(turned, axes)
  rows = Div(ordered, unit)
  picks = NonMaxSuppression(rows, classes, most, iou, conf)
  places = Gather<axis = 1>(picks, ends)
  boxes = GatherND(rows, places)
  scores = GatherND(classes, picks)
  labels = Gather<axis = 1>(picks, second)
}"""


def build_with_nms(case, folder, axes, unit):
    copy_case(case, folder, without=["task.json"])
    tail = onnx.load(case / "postprocess_graph.onnx")
    text = ENDING.replace("AXES", str(axes)[1:-1]).replace("UNIT", str(unit))
    ending = onnx.parser.parse_model(text).graph
    tail.graph.node.append(onnx.helper.make_node("Identity", ["output0"], ["table"]))
    tail.graph.node.extend(ending.node)
    tail.graph.initializer.extend(ending.initializer)
    del tail.graph.output[:]
    tail.graph.output.extend(ending.output)
    onnx.save(tail, folder / "postprocess_graph.onnx")
    return folder


def assert_as_the_postamble(lines, case, build, axes, unit):
    session = onnxruntime.InferenceSession(build / "postprocess_graph.onnx")
    names = [value.name for value in session.get_inputs()]
    for line, frame in zip(lines, real_frames(case), strict=True):
        boxes, scores, labels = session.run(None, dict(zip(names, frame, strict=True)))
        boxes = np.clip(boxes[:, axes] * unit, 0, 640)
        expected = sorted(np.column_stack([labels, boxes, scores]).tolist())
        found = sorted([d["class"], *d["box"], d["score"]] for d in line["detections"])
        np.testing.assert_allclose(found, expected, atol=0.02)
    assert sum(len(line["detections"]) for line in lines) > 10


@pytest.mark.parametrize(("axes", "unit"), [([0, 1, 2, 3], 1), ([1, 0, 3, 2], 640)])
def test_the_nms_is_fused_in_a_build_and_in_its_package(amble, shared, tmp_path, axes, unit):
    case = shared / "cases" / "yolov8n"
    build = build_with_nms(case, tmp_path / "build", axes, unit)
    amble("convert", build, "--to", "amble", "-o", tmp_path / "m.amble")
    for model in (build, tmp_path / "m.amble"):
        lines = amble.json("decode", model, case / "frames.bin", "--engine", "fused")
        assert_as_the_postamble(lines, case, build, axes, unit)


def test_a_task_for_the_results_of_the_nms_is_fused_too(amble, shared, tmp_path):
    case, axes = shared / "cases" / "yolov8n", [0, 1, 2, 3]
    build = build_with_nms(case, tmp_path / "build", axes, 1)
    task = {
        "task": "detect",
        "boxes": "boxes[*, 0:4]",
        "scores": "scores[*]",
        "classes": "labels[*]",
    }
    task = write_json(tmp_path / "task.json", task | {"box_format": "xyxy", "nms": False})
    lines = amble.json("decode", build, case / "frames.bin", "--task", task, "--engine", "fused")
    assert_as_the_postamble(lines, case, build, axes, 1)
