"""`amble decode` and `amble inspect` on the cases, and on a small build made here."""

import numpy as np
import pytest
from cases import CASES, check_case, copy_case, raw_frames, read_json, write_graph, write_json


@pytest.mark.parametrize("engine", ["fused", "onnxruntime"])
@pytest.mark.parametrize("name", CASES)
def test_case(amble, shared, name, engine):
    case = shared / "cases" / name
    check_case(amble, case, case, "--engine", engine)


@pytest.mark.parametrize("name", ["yolov8n", "yolo11n-pose", "yolov8n-seg"])
def test_case_without_its_task(amble, shared, tmp_path, name):
    case = shared / "cases" / name
    build = copy_case(case, tmp_path, without=["task.json"])
    check_case(amble, case, build, "--engine", "fused")
    assert "note:" in amble("decode", build, case / "frames.bin").stderr


def test_tail_on_the_callers_own_channel_blocks(amble, shared, tmp_path):
    case = shared / "cases" / "yolov8n"
    manifest = read_json(case / "manifest.json")
    ports = list(
        zip(manifest["output_shapes_original"], manifest["dequantize_params"], strict=True)
    )
    tensors = [
        {
            "type": "int8",
            "shape": shape,
            "scale": q[0],
            "zero_point": q[1],
            "order": "nchwc",
            "block": 16,
        }
        for shape, q in ports
    ]
    with open(tmp_path / "frames.bin", "wb") as file:
        for frame in raw_frames(case):
            for codes, (shape, _) in reversed(list(zip(frame, ports, strict=True))):
                blocks = codes[0, ..., : shape[1]].reshape(*shape[2:], -1, 16)
                file.write(blocks.transpose(2, 0, 1, 3).tobytes())
    flags = ["--tensors", write_json(tmp_path / "t.json", tensors[::-1]), "--engine", "fused"]
    frames = tmp_path / "frames.bin"
    check_case(amble, case, shared / "models" / "yolov8n.onnx", *flags, frames=frames)
    flags += ["--task", case / "task.json", "--input-size", "640x640"]
    check_case(amble, case, case / "postprocess_graph.onnx", *flags, frames=frames)


@pytest.fixture
def build(tmp_path):
    """Three rows of a box and two scores, with no postamble. The first two rows overlap."""
    rows = np.array(
        [[0, 0, 1, 1, 0.9, 0.6], [0, 0, 1, 0.9, 0.1, 0.8], [0.5, 0.5, 0.6, 0.7, 0.3, 0]]
    )
    np.round(rows * 100).astype(np.int8).tofile(tmp_path / "frames.bin")
    write_json(
        tmp_path / "manifest.json",
        {
            "input_shapes": [[1, 20, 40, 3]],
            "quantize_params": [[1, 0]],
            "output_shapes": [[1, 1, 3, 6]],
            "dequantize_params": [[0.01, 0]],
        },
    )
    task = {
        "task": "detect",
        "boxes": "output_0[0, 0:4, 0, *]",
        "box_format": "xyxy",
        "box_units": "fraction",
        "scores": "output_0[0, 4:6, 0, *]",
        "labels": ['a "cat"', "<b>dög</b>"],
    }
    write_json(tmp_path / "task.json", task)
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "scores"),
    [
        ([], [0.9, 0.8, 0.3]),
        (["--conf", "0.85"], [0.9]),
        (["--class-conf", "0=0.5"], [0.9, 0.8]),
        (["--classes", "1"], [0.8]),
        (["--class-agnostic"], [0.9, 0.3]),
        (["--multi-label", "--iou", "0.95"], [0.9, 0.8, 0.6, 0.3]),
        (["--max-detections", "2"], [0.9, 0.8]),
    ],
)
def test_options_of_a_call(amble, build, flags, scores):
    [line] = amble.json("decode", build, build / "frames.bin", *flags)
    assert [d["score"] for d in line["detections"]] == pytest.approx(scores)


def test_results_in_a_frames_pixels(amble, build):
    [line] = amble.json(
        "decode", build, build / "frames.bin", "--frame-size", "80x80", "--fit", "stretch"
    )
    assert line["detections"][2]["box"] == pytest.approx([40, 40, 48, 56])
    assert [d["label"] for d in line["detections"][:2]] == ['a "cat"', "<b>dög</b>"]
    assert "frame 0: 3 detections" in amble("decode", build, build / "frames.bin").stdout


def test_raw_tensors_of_a_tail_are_saved(amble, build):
    tail = write_graph(
        build / "t.onnx", "g (float[1,6,1,3] x) => (float[1,6,1,3] y) { y = Neg(x) }"
    )
    raw = write_json(build / "raw.json", {"task": "raw"})
    flags = ["--tail", tail, "--task", raw, "--save", build / "out"]
    [line] = amble.json("decode", build, build / "frames.bin", *flags)
    assert line["tensors"] == [{"name": "y", "shape": [1, 6, 1, 3], "type": "float32"}]
    np.testing.assert_allclose(
        np.load(build / "out" / "0-y.npy")[0, 4, 0], [-0.9, -0.1, -0.3], 1e-6
    )


def test_inspect_explains_the_decoder(amble, build):
    [report] = amble.json("inspect", build)
    assert [(s["processor"], s["bytes_in"], s["bytes_out"]) for s in report["stages"]] == [
        ("AIPU", 2400, 18)
    ]
    assert report["decoder"]["fused"]
    assert report["decoder"]["explanation"][0] in amble("inspect", build).stdout


def test_the_tail_template_is_a_tail(amble, build):
    tail = build / "tail.onnxtxt"
    tail.write_text(amble("inspect", build, "--tail-template").stdout)
    raw = write_json(build / "raw.json", {"task": "raw"})
    assert amble.json("decode", build, build / "frames.bin", "--tail", tail, "--task", raw)[0][
        "tensors"
    ]


def test_failures_are_one_line(amble, build):
    frames = build / "frames.bin"
    (build / "short.bin").write_bytes(b"x" * 17)
    assert "has 17 bytes, but a device call of this model gives 18" in amble.error(
        "decode", build, frames, build / "short.bin"
    )
    assert "cannot read" in amble.error("decode", build, build / "absent.bin")
    assert "cannot read" in amble.error("decode", build / "absent.amble", frames)
    assert "not a whole ZIP" in amble.error("decode", build / "short.bin", frames)
    assert "not a model's manifest" in amble.error("decode", build / "task.json", frames)
    assert "short.bin" in amble.error("decode", build, frames, "--tail", build / "short.bin")
    typo = write_json(build / "typo.json", {"task": "detect", "box": "x"})
    assert 'unknown key "box"' in amble.error("decode", build, frames, "--task", typo)


@pytest.mark.parametrize(
    "flags",
    [["--conf", "high"], ["--iou", "2"], ["--engine", "gpu"], ["--frame-size", "80"], ["--new"]],
)
def test_wrong_usage(amble, build, flags):
    assert flags[0] in amble.error("decode", build, build / "frames.bin", *flags, status=2)


@pytest.mark.parametrize("command", ["decode", "inspect", "convert"])
def test_help_has_examples(amble, command):
    assert f"\n  amble {command} " in amble(command, "--help").stdout
