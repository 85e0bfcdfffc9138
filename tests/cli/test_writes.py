"""No failure, signal or choice of path costs the user a file."""

import os
import re
import resource
import shutil
import signal
import subprocess

import numpy as np
import onnx
import pytest
from tiles import picture, save, save_video, slow_device

COMPILE = "compile tiles.onnx --calibrate calibration --task task.json"

# Each writes into the folder "out".
WRITERS = [
    f"{COMPILE} -o out/a.amble",
    "convert tiles.amble --to amble -o out/a.amble",
    "convert tiles.amble --to mpk -o out/a.json",
    "convert tiles.amble --to onnx -o out/a.onnx",
    "convert tiles.onnx --task task.json --to parts -o out",
    "inspect tiles.onnx --html out/a.html",
    "run tiles.amble a.png --draw out",
    "run tiles.amble clip.avi --draw out",
    "run tiles.amble a.png --coco out/a.json",
    "run tiles.amble a.png --record out/a.bin",
    "run tiles.amble a.png --task raw.json --save out",
    "bench tiles.amble --frames 1 --size 8x8 --trace out/a.json",
]


@pytest.fixture
def work(model, tmp_path, monkeypatch):
    shutil.copytree(model.parent, tmp_path, dirs_exist_ok=True)
    save(tmp_path / "a.png", picture(0))
    save_video(tmp_path / "clip.avi", 3)
    (tmp_path / "raw.json").write_text('{"task": "raw"}')
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_leaves_the_old_files(amble, work, command):
    amble(*command.split())
    room = max(map(len, contents(work / "out").values())) // 2
    for path in contents(work / "out"):
        path.write_text("old")
    before = contents(work)
    done = subprocess.run(
        ["amble", *command.split()],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 1
    assert all(line.startswith("amble: ") for line in done.stderr.splitlines())
    assert "error: cannot write" in done.stderr
    assert contents(work) == before


def has_nameless_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_the_old_files_and_no_partial_one(amble, model, work, name):
    if name == "SIGKILL" and not has_nameless_files(work):
        pytest.skip("needs a file system with O_TMPFILE")
    device = slow_device(amble, model, work / "a.png", 50)
    save_video(work / "clip.avi", 300)
    for old in ("clip.mp4", "coco.json", "frames.bin", "trace.json"):
        (work / old).write_text("old")
    before = contents(work)
    flags = "--draw . --coco coco.json --record frames.bin --trace trace.json --json"
    command = ["amble", "run", model, "clip.avi", *device, *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for _ in range(2):
            process.stdout.readline()
        process.send_signal(signal.Signals[name])
        process.communicate()
    assert process.returncode == (-signal.SIGKILL if name == "SIGKILL" else 1)
    assert contents(work) == before


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-", ">&{pipe}"])
@pytest.mark.parametrize("command", ["--help", "run tiles.amble a.png --coco coco.json"])
def test_a_standard_output_that_takes_nothing_is_an_error(work, command, redirection):
    reader, pipe = os.pipe()
    os.close(reader)
    line = f"amble {command} {redirection.format(pipe=pipe)}"
    done = subprocess.run(["bash", "-c", line], stderr=subprocess.PIPE, pass_fds=[pipe])
    os.close(pipe)
    assert done.returncode == 1
    assert b"cannot write to standard output" in done.stderr
    assert not (work / "coco.json").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"{COMPILE} -o task.json",
        f"{COMPILE} -o calibration/2.png",
        "compile split.onnx --calibrate calibration --task task.json -o weights.bin",
        "convert tiles.amble --to onnx -o soft.amble",
        "convert tiles.onnx --task cut.json --to parts -o .",
        "inspect split.onnx --html weights.bin",
        "run tiles.amble a.png --draw .",
        "run tiles.amble a.png calibration --coco hard.png",
        "run tiles.amble clip.avi --record clip.avi",
        "run soft.amble a.png --record absent/../tiles.amble",
        "bench tiles.amble --photo a.png --trace a.png",
        "convert tiles.amble --to amble -o tiles.amble",
        "convert tiles.onnx --calibrate calibration --to onnx -o tiles.onnx",
        "run tiles.amble a.png --device replay:a.bin --record a.bin",
        "run tiles.amble a.png --labels names.json --coco names.json",
        "run tiles.amble a.png --task raw.json --tail tail.onnx --record tail.bin",
        "run unpacked a.png --record unpacked/row_program.bin",
        # The file's name was forgotten, or belongs to something else.
        "run tiles.amble --coco calibration/0.png calibration/1.png",
        "run tiles.amble --record clip.avi a.png",
        "run tiles.amble --draw calibration/0.png calibration/1.png",
        "run tiles.amble a.png --coco raw.json",
        "run tiles.amble a.png --trace tiles.onnx",
        f"{COMPILE} -o split.onnx",
        "convert tiles.amble --to mpk -o task.json",
        "inspect tiles.onnx --html a.png",
    ],
)
def test_an_output_never_replaces_an_input_or_another_kind(amble, work, command):
    os.symlink("tiles.amble", "soft.amble")
    os.link("calibration/2.png", "hard.png")
    shutil.copy("task.json", "cut.json")
    shutil.unpack_archive("tiles.amble", "unpacked", "zip")
    (work / "names.json").write_text('["r", "g", "b"]')
    amble("run", "tiles.amble", "a.png", "--record", "a.bin")
    graph = onnx.load("tiles.onnx")
    for tensor in graph.graph.initializer:
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        )
    onnx.save(graph, "split.onnx", save_as_external_data=True, location="weights.bin")
    tail = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        tail (float[1,7,6] rows) => (float[1,7,6] sums) { sums = Add(rows, terms) }""")
    tail.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(6, np.float32), "terms"))
    onnx.save(tail, "tail.onnx", save_as_external_data=True, location="tail.bin", size_threshold=0)
    before = contents(work)
    assert re.search("the output '|cannot write '", amble.error(*command.split()))
    assert contents(work) == before


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_may_replace_its_own_output(amble, work, command):
    amble(*command.split())
    names = contents(work).keys()
    amble(*command.split())
    assert contents(work).keys() == names


@pytest.mark.parametrize(
    ("command", "blocked"),
    [
        ("convert tiles.onnx --task task.json --to parts -o out", "decoder.amble"),
        ("convert tiles.amble --to onnx -o out/a.onnx", "a.onnx"),
    ],
)
def test_files_that_belong_together_are_replaced_together(amble, work, command, blocked):
    amble(*command.split())
    for path in contents(work / "out"):
        path.write_text("old")
    (work / "out" / blocked).unlink()
    (work / "out" / blocked).mkdir()
    before = contents(work)
    amble.error(*command.split())
    assert contents(work) == before
