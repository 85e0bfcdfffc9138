"""The wheels for boards, each in a Python that has only what the wheel asks for."""

import itertools
import json
import re
import subprocess
import zipfile

import pytest
from cameras import RtspServer, probe, tile_clip
from cases import CASES, check_case
from installs import ArmInstall, Install, assert_finds_the_bear, wheel

WHEELS = list(itertools.product(["cp311", "cp312"], ["x86_64", "aarch64"]))
BUNDLED = ["cli11", "fmtlib", "highway", "libarchive", "libstdc++", "nanobind", "nlohmann-json3"]
BUNDLED += ["robin-map", "yaml-cpp", "zlib"]


@pytest.fixture(scope="module", params=WHEELS, ids="-".join)
def board(request, tmp_path_factory):
    abi, arch = request.param
    install = ArmInstall if arch == "aarch64" else Install
    return install(tmp_path_factory.mktemp("board"), abi, wheel("amble_host", abi, arch))


@pytest.fixture(scope="module")
def case_packages(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    for name in CASES:
        command = ["amble", "convert", shared / "cases" / name, "--to", "amble"]
        subprocess.run([*command, "-o", folder / f"{name}.amble"], check=True)
    return folder


@pytest.mark.parametrize(("abi", "arch"), WHEELS)
def test_it_is_small_static_and_has_its_licences(abi, arch):
    path = wheel("amble_host", abi, arch)
    assert path.stat().st_size < 5_000_000
    tags = re.search(rf"-{'abi3' if abi == 'cp312' else abi}-manylinux_2_(\d+)_{arch}", path.name)
    assert int(tags[1]) <= 28
    names = zipfile.ZipFile(path).namelist()
    assert not [name for name in names if ".libs/" in name]
    texts = [name.split("/") for name in names if "/licenses/bundled/" in name]
    assert sorted({parts[3] for parts in texts if len(parts) > 4 and parts[4]}) == BUNDLED


def test_the_command_runs_a_photo_on_recorded_buffers(board, detector, photo):
    device = ["--device", f"replay:{detector.with_suffix('.bin')}"]
    (line,) = board.json("run", detector, photo.path, *device, "--draw", "drawn")
    assert_finds_the_bear(line, photo)
    assert (board.folder / "drawn" / photo.path.name).stat().st_size > 10_000
    assert board.json("inspect", detector)[0]["decoder"]["fused"]
    assert board.json("bench", detector, "--frames", 2, *device)[0]["frames"] == 2


def test_python_runs_a_photo_on_recorded_buffers(board, detector, photo):
    script = """
import pickle, sys, amble
with amble.load(sys.argv[1], "replay:" + sys.argv[2]) as model:
    results = model(sys.argv[3])
results.plot()
assert pickle.loads(pickle.dumps(results)) == results
print(results.to_json())
"""
    printed = board.script(script, detector, detector.with_suffix(".bin"), photo.path)
    assert_finds_the_bear(json.loads(printed), photo)


def test_it_decodes_every_case(board, shared, case_packages):
    for name in CASES:
        check_case(board, shared / "cases" / name, case_packages / f"{name}.amble")


def test_python_says_what_needs_the_full_distribution(board, shared, detector, photo):
    script = """
import sys, amble
onnx, tflite, package, photo = sys.argv[1:]
for call in [
    lambda: amble.compile(onnx, "out.amble", [photo]),
    lambda: amble.convert_model(package, "out.amble"),
    lambda: amble.verify(package, [photo], onnx),
    lambda: amble.write_parts(onnx, "parts"),
    lambda: amble.load(onnx),
    lambda: amble.load(tflite),
    lambda: amble.load(package, labels=["a"]),
    amble.custom_op_library,
]:
    try:
        call()
    except amble.Error as error:
        assert "full" in str(error), error
    else:
        raise AssertionError
"""
    models = [shared / "models" / name for name in ["mnist.onnx", "tflite/blazeface.tflite"]]
    board.script(script, *models, detector, photo.path)


@pytest.mark.parametrize("abi", ["cp311", "cp312"])
def test_it_runs_a_detector_on_litert(abi, tmp_path, detector, photo):
    board = Install(tmp_path, abi, f"{wheel('amble_host', abi)}[litert]")
    assert_finds_the_bear(board.json("run", detector, photo.path)[0], photo)
    assert board.json("verify", detector, "--device", "litert")[0]["witness"]["passed"]
    assert board.run(board.python, "-m", "amble", "--version").startswith("amble ")


@pytest.mark.parametrize("abi", ["cp311", "cp312"])
def test_it_reads_a_camera_with_the_newest_pyav(abi, tmp_path, detector):
    board = Install(tmp_path, abi, f"{wheel('amble_host', abi)}[video]")
    flags = "--device", f"replay:{detector.with_suffix('.bin')}", "--duration", 2, "--draw", "out"
    with RtspServer(tile_clip(tmp_path / "clip.mp4", 24), 1) as server:
        lines = board.json("run", detector, server.address(0), *flags)
    assert {line["detections"][0]["label"] for line in lines} == {"bear"}
    assert int(probe(tmp_path / "out/stream-0.mp4")["nb_read_frames"]) == len(lines)
