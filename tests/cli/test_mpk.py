"""SiMa's manifests: round trips, and frames laid out here as the manifests describe."""

import io
import itertools
import tarfile

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import assert_same_frames, check_case, detect, read_json, real_frames, write_json


def test_every_manifest_comes_back_equal(amble, shared, tmp_path):
    paths = sorted((shared / "mpk").glob("*_mpk.json"))
    assert len(paths) == 12
    for path in paths:
        manifest = read_json(path)
        amble("convert", path, "--to", "mpk", "-o", tmp_path / "out.json")
        assert read_json(tmp_path / "out.json") == manifest
        [report] = amble.json("inspect", path)
        assert [(s["name"], s["processor"], s["bytes_out"]) for s in report["stages"]] == [
            (p["name"], p["processor"], sum(node["size"] for node in p["output_nodes"]))
            for p in manifest["plugins"]
        ]


def test_unknown_kernels_and_keys_survive_a_package(amble, shared, tmp_path):
    manifest = read_json(shared / "mpk" / "yolov8n_int8_mpk.json") | {"new": [None, 1.5]}
    manifest["plugins"][5]["config_params"] |= {"kernel": "sigmoid_transform", "speed": 3}
    path = write_json(tmp_path / "m_mpk.json", manifest)
    amble("convert", path, "--to", "amble", "-o", tmp_path / "m.amble")
    amble("convert", tmp_path / "m.amble", "--to", "mpk", "-o", tmp_path / "out.json")
    assert read_json(tmp_path / "out.json") == manifest
    assert "'dequantize_2'" in amble.error("decode", path, path)


def test_a65_code_cannot_run(amble, shared):
    path = shared / "mpk" / "nemotron_joiner_argmax_mpk.json"
    assert "'APU_1', which follows the accelerator, is A65 code" in amble.error(
        "decode", path, path
    )


def test_an_archive_keeps_its_binaries(amble, shared, tmp_path):
    with tarfile.open(tmp_path / "m_mpk.tar.gz", "w:gz") as archive:
        archive.add(shared / "mpk" / "yolov8n_int8_mpk.json", "./m_mpk.json")
        member = tarfile.TarInfo("yolov8n_modified_stage1_mla.elf")
        member.size = 9
        archive.addfile(member, io.BytesIO(b"some code"))
    amble("convert", tmp_path / "m_mpk.tar.gz", "--to", "amble", "-o", tmp_path / "m.amble")
    assert b"some code" in (tmp_path / "m.amble").read_bytes()

    with tarfile.open(tmp_path / "link_mpk.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("m_mpk.json")
        member.type, member.linkname = tarfile.SYMTYPE, "other.json"
        archive.addfile(member)
    assert "is a link" in amble.error("inspect", tmp_path / "link_mpk.tar.gz")


def tiled(codes, tile, order):
    """One HWC frame in tiles with blocks of 16 channels, low bytes before high ones.

    `order` lists the axes along which the tiles follow each other, outermost first.
    """
    height, width, depth = tile
    starts = [range(0, codes.shape[axis], tile[axis]) for axis in order]
    pieces = []
    for start in itertools.product(*starts):
        y, x, c = (start[order.index(axis)] for axis in range(3))
        part = codes[y : y + height, x : x + width, c : c + depth]
        part = np.pad(part, [(0, 0), (0, 0), (0, -part.shape[2] % 16)], constant_values=127)
        planes = (
            np.ascontiguousarray(part)
            .view(np.uint8)
            .reshape(-1, part.shape[2] // 16, 16, codes.itemsize)
        )
        pieces.append(planes.transpose(1, 0, 3, 2).tobytes())
    return b"".join(pieces)


def encode(values, conversion):
    """The codes that the MLA would write, and the real values that they stand for."""
    if "channel_params" in conversion:
        [[scale, zero]] = conversion["channel_params"]
        codes = np.clip(np.round(values * scale + zero), -128, 127).astype(np.int8)
        return codes, ((codes.astype(np.float64) - zero) / scale).astype(np.float32)
    codes = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return codes, (codes.astype(np.uint32) << 16).view(np.float32)


def make_frames(shared, folder, manifest, probabilities, order=(2, 0, 1)):
    """Writes the MLA's buffers for the yolov8n case and a tail, and returns the dense results."""
    case = shared / "cases" / "yolov8n"
    tail = onnx.load(case / "postprocess_graph.onnx")
    for node in tail.graph.node:
        if probabilities and node.op_type == "Sigmoid":
            node.op_type = "Identity"
    onnx.save(tail, folder / "tail.onnx")
    session = onnxruntime.InferenceSession(folder / "tail.onnx")
    params = [plugin["config_params"].get("params") for plugin in manifest["plugins"]]
    expected = []
    with open(folder / "frames.bin", "wb") as file:
        for frame in real_frames(case):
            inputs = {}
            # The manifest has the three box heads first, and the case alternates.
            for index, tiles, conversion in zip(
                [0, 2, 4, 1, 3, 5], params[4:16:2], params[5:16:2], strict=True
            ):
                values = frame[index][0].transpose(1, 2, 0)
                if probabilities and index % 2:
                    values = 1 / (1 + np.exp(-values))
                codes, real = encode(values, conversion)
                file.write(tiled(codes, tiles["slice_shape"], order))
                inputs[tail.graph.input[index].name] = real.transpose(2, 0, 1)[None]
            expected.append(detect(session.run(None, inputs)[0]))
    assert sum(map(len, expected)) > 10
    return expected


@pytest.mark.parametrize(
    ("form", "probabilities"), [("int8", True), ("bf16", True), ("bf16", False)]
)
def test_the_mlas_buffer_decodes_in_place(amble, shared, tmp_path, form, probabilities):
    path = shared / "mpk" / f"yolov8n_{form}_mpk.json"
    expected = make_frames(shared, tmp_path, read_json(path), probabilities)
    frames = tmp_path / "frames.bin"
    tail = ["--tail", tmp_path / "tail.onnx", "--task", shared / "cases" / "yolov8n" / "task.json"]
    source = ["--source", shared / "models" / "yolov8n.onnx"]
    for flags in [[*tail, "--engine", "fused"], [*tail, "--engine", "onnxruntime"], source]:
        lines = amble.json("decode", path, frames, *flags)
        assert_same_frames(lines, expected)
    assert "person" in {d["label"] for line in lines for d in line["detections"]}

    amble("convert", path, *source, "--frames", frames, "--to", "amble", "-o", tmp_path / "m.amble")
    assert_same_frames(
        amble.json("decode", tmp_path / "m.amble", frames, "--engine", "fused"), expected
    )


@pytest.mark.parametrize("order", [(2, 1, 0), (0, 1, 2), (0, 2, 1)])
def test_tiles_in_another_order_are_refused(amble, shared, tmp_path, order):
    path, case = shared / "mpk" / "yolov8n_bf16_mpk.json", shared / "cases" / "yolov8n"
    make_frames(shared, tmp_path, read_json(path), False, order)
    flags = "--tail", tmp_path / "tail.onnx", "--task", case / "task.json"
    assert "jump where its tiles meet" in amble.error(
        "decode", path, tmp_path / "frames.bin", *flags
    )


def test_floats_with_no_frames_need_a_binding(amble, shared):
    command = [
        "inspect",
        shared / "mpk" / "yolov8n_bf16_mpk.json",
        "--source",
        shared / "models" / "yolov8n.onnx",
    ]
    assert "--bind class_prob_0=logits or --bind class_prob_0=probabilities" in amble.error(
        *command
    )
    choices = [f"--bind=class_prob_{i}=probabilities" for i in range(3)]
    notes = amble(*command, *choices).stderr
    assert "'class_prob_1' is '/model.22/cv3.1/cv3.1.2/Conv_output_0'" in notes
    assert notes.count("as probabilities") == 3


def test_a_tail_does_not_repeat_the_devices_sigmoid(amble, shared, tmp_path):
    path, case = shared / "mpk" / "yolov8n_int8_mpk.json", shared / "cases" / "yolov8n"
    expected = make_frames(shared, tmp_path, read_json(path), probabilities=True)
    flags = "--tail", case / "postprocess_graph.onnx", "--task", case / "task.json"
    assert_same_frames(amble.json("decode", path, tmp_path / "frames.bin", *flags), expected)


def test_the_wrong_source_is_refused(amble, shared):
    command = ["inspect", shared / "mpk" / "yolov8n_int8_mpk.json", "--source"]
    assert "give the model that was compiled" in amble.error(
        *command, shared / "models" / "yolo11n-320.onnx"
    )


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("yolo11n-pose", "yolo11n-pose"),
        ("yolov8n-seg", "yolov8n-seg-320"),
        ("yolo26n", "yolo26n"),
        ("yolov5n", "yolov5n"),
    ],
)
def test_the_source_stands_in_for_a_postamble(amble, shared, name, model):
    case = shared / "cases" / name
    check_case(
        amble, case, case, "--source", shared / "models" / f"{model}.onnx", "--engine", "fused"
    )


def test_ambles_own_package_as_a_manifest(amble, shared, tmp_path):
    photo = shared / "photos" / "free"
    amble(
        "compile",
        shared / "models" / "mnist.onnx",
        "--calibrate",
        photo,
        "-o",
        tmp_path / "m.amble",
    )
    amble("convert", tmp_path / "m.amble", "--to", "mpk", "-o", tmp_path / "m_mpk.json")
    [own] = amble.json("inspect", tmp_path / "m.amble")
    [report] = amble.json("inspect", tmp_path / "m_mpk.json")
    assert [s["bytes_out"] for s in report["stages"] if s["processor"] == "MLA"] == [
        s["bytes_out"] for s in own["stages"] if s["kind"] == "device"
    ]


def test_a_padded_input_cannot_be_expressed(amble, shared, tmp_path):
    message = amble.error(
        "convert", shared / "cases" / "yolov8n", "--to", "mpk", "-o", tmp_path / "m.json"
    )
    assert "MPK cannot express the layout of tensor 'input_0'" in message
