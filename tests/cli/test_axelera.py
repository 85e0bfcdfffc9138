"""Axelera builds as users have them, and the packages that `convert` makes of them."""

import json
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from cases import (
    CASES,
    assert_same_frames,
    check_case,
    copy_case,
    raw_frames,
    read_json,
    write_graph,
    write_json,
)

from amble import Decoder

OUTPUT_LISTS = [
    "output_shapes",
    "output_dtypes",
    "output_shapes_original",
    "dequantize_params",
    "n_padded_ch_outputs",
]


@pytest.fixture
def case(shared):
    return shared / "cases" / "yolov8n"


def test_a_build_opens_by_each_of_its_paths(amble, case, tmp_path):
    build = copy_case(case, tmp_path / "my modèl")
    write_json(build / "model.json", {"name": "kernel_function", "memory_pools": []})
    with zipfile.ZipFile(tmp_path / "MODEL.AXM", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in build.iterdir():
            archive.write(path, path.name)
    for path in [build / "manifest.json", build / "model.json", tmp_path / "MODEL.AXM"]:
        check_case(amble, case, path)


def test_a_manifest_as_windows_saves_it(amble, case, tmp_path):
    build = copy_case(case, tmp_path)
    manifest = read_json(case / "manifest.json") | {"extra": {"a": 1}, "manifest_version": "1.0"}
    manifest["postamble_graph"] = "old\\" + manifest.pop("postprocess_graph")
    del manifest["output_shapes_original"]
    for name, value in [("manifest.json", manifest), ("task.json", read_json(case / "task.json"))]:
        text = json.dumps(value, indent=2, sort_keys=True)
        (build / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    check_case(amble, case, build)


def test_a_batch_of_outputs_in_another_order(amble, case, tmp_path):
    build = copy_case(case, tmp_path)
    manifest = read_json(case / "manifest.json")
    for key in OUTPUT_LISTS:
        manifest[key].reverse()
    for shape in manifest["input_shapes"] + manifest["output_shapes"]:
        shape[0] = 2
    write_json(build / "manifest.json", manifest)
    frames = raw_frames(case)
    pairs = [
        np.stack(pair)
        for i in (0, 2)
        for pair in zip(frames[i][::-1], frames[i + 1][::-1], strict=True)
    ]
    (build / "frames.bin").write_bytes(b"".join(pair.tobytes() for pair in pairs))
    for engine in ["fused", "onnxruntime"]:
        check_case(amble, case, build, "--engine", engine, frames=build / "frames.bin")


@pytest.mark.parametrize("name", CASES)
def test_a_converted_case_decodes_on_the_host_library_alone(amble, shared, tmp_path, name):
    case = shared / "cases" / name
    amble("convert", case, "--to", "amble", "-o", tmp_path / "m.amble")
    run = read_json(case / "expected.json")[0]
    command = ["amble_host_command", "decode", tmp_path / "m.amble", case / "frames.bin", "--json"]
    command += ["--conf", str(run["conf"]), "--iou", str(run["iou"])]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert_same_frames([json.loads(line) for line in lines], run["frames"])
    check_case(amble, case, tmp_path / "m.amble")


@pytest.fixture
def build(tmp_path):
    """Two outputs of one shape, and a third that bypasses the postamble."""
    write_json(
        tmp_path / "manifest.json",
        {
            "input_shapes": [[1, 4, 4, 3]],
            "quantize_params": [[1, 0]],
            "output_shapes": [[1, 1, 1, 2], [1, 1, 1, 1], [1, 1, 1, 2]],
            "output_shapes_original": [[1, 2], [1, 1], [1, 2]],
            "dequantize_params": [[1, 0], [0.5, -130], [1, 0]],
            "postprocess_graph": "post.onnx",
        },
    )
    write_graph(
        tmp_path / "post.onnx",
        """g (float[1,2] a, float[1,2] b) => (float[1,2] output_1) { output_1 = Sub(a, b) }""",
    )
    write_json(tmp_path / "task.json", {"task": "raw"})
    np.array([10, 20, -128, 1, 2], np.int8).tofile(tmp_path / "frames.bin")
    return tmp_path


def saved_tensors(amble, model, build, *flags):
    [line] = amble.json("decode", model, build / "frames.bin", "--save", build / "out", *flags)
    return [np.load(build / "out" / f"0-{t['name']}.npy").tolist() for t in line["tensors"]]


def test_ties_bind_in_order_and_leftovers_follow(amble, build):
    assert saved_tensors(amble, build, build) == [[[9, 18]], [[1]]]
    assert saved_tensors(amble, build, build, "--bind", "output_2=a") == [[[-9, -18]], [[1]]]
    amble("convert", build, "--to", "amble", "-o", build / "m.amble")
    assert saved_tensors(amble, build / "m.amble", build) == [[[9, 18]], [[1]]]


@pytest.mark.parametrize("engine", ["fused", "onnxruntime"])
def test_a_postamble_that_takes_the_whole_batch(amble, build, engine):
    manifest = read_json(build / "manifest.json")
    for shape in (
        manifest["input_shapes"] + manifest["output_shapes"] + manifest["output_shapes_original"]
    ):
        shape[0] = 2
    write_json(build / "manifest.json", manifest)
    write_graph(
        build / "post.onnx", "g (float[2,2] a, float[2,2] b) => (float[2,2] y) { y = Sub(a, b) }"
    )
    np.array([10, 20, 30, 40, -128, -126, 1, 2, 3, 4], np.int8).tofile(build / "frames.bin")
    lines = amble.json("decode", build, build / "frames.bin", "--save", build, "--engine", engine)
    assert [np.load(build / f"1-{t['name']}.npy").tolist() for t in lines[1]["tensors"]] == [
        [[27, 36]],
        [[2]],
    ]


def test_a_tail_joins_the_postamble(amble, build):
    tail = write_graph(
        build / "t.onnx", "g (float[1,2] d, float[1,1] e) => (float[1,2] f) { f = Add(d, e) }"
    )
    assert saved_tensors(amble, build, build, "--tail", tail) == [[[10, 19]]]


def test_an_empty_postamble_is_stored_and_asks_for_onnx_runtime(amble, build):
    for flags, fused in [([], True), (["--postamble", "{}"], False)]:
        amble("convert", build, "--to", "amble", "-o", build / "m.amble", *flags)
        [report] = amble.json("inspect", build / "m.amble")
        assert report["decoder"]["fused"] == fused
        assert report.get("postamble") == (None if fused else {})


def test_labels_in_a_graphs_metadata_need_not_be_utf8(amble, build):
    write_json(build / "task.json", {"task": "classify", "scores": "output_1[0, :]"})
    graph = onnx.load(build / "post.onnx")
    graph.metadata_props.add(key="names", value="{0: 'tea', 1: 'caf#'}")
    (build / "post.onnx").write_bytes(graph.SerializeToString().replace(b"caf#", b"caf\xe9"))
    [line] = amble.json("decode", build, build / "frames.bin")
    assert [entry["label"] for entry in line["classes"]] == ["caf\ufffd", "tea"]
    assert Decoder(build).task.labels == ["tea", "caf\ufffd"]


def test_no_output_replaces_a_file_of_the_build(amble, build):
    for name in ["manifest.json", "post.onnx", "task.json"]:
        before = (build / name).read_bytes()
        assert "also an input" in amble.error("convert", build, "--to", "amble", "-o", build / name)
        assert (build / name).read_bytes() == before
    frames = (build / "frames.bin").rename(build / "0-output_1.npy")
    assert "also an input" in amble.error("decode", build, frames, "--save", build)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dequantize_params": [[1, 0], [float("nan"), 0], [1, 0]]}, "[1][0] is NaN"),
        ({"dequantize_params": [[1, 0], [0, 0], [1, 0]]}, "has scale 0"),
        ({"output_shapes_original": [[1, 3], [1, 1], [1, 2]]}, "correct the sizes"),
        ({"postprocess_graph": "gone.onnx"}, "'gone.onnx', which is missing"),
        ({"postprocess_graph": "task.json"}, "the postamble of"),
        ({"manifest_version": "2.0"}, "version 2.0"),
    ],
)
def test_a_faulty_manifest(amble, build, change, message):
    write_json(build / "manifest.json", read_json(build / "manifest.json") | change)
    assert message in amble.error("decode", build, build / "frames.bin")
