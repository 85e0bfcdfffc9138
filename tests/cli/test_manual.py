"""Runs the code blocks of the README and the reference, each page in a folder of its own.

Blocks that call ./dev or cmake are what builds this test.
"""

import json
import math
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "default"
# The guides, and these two pages, have tests of their own.
TESTED_ELSEWHERE = {"gstreamer.md", "python.md"}
PAGES = [ROOT / "README.md", *ROOT.glob("docs/reference/*.md"), *ROOT.glob("docs/design/*.md")]
# Three frames of the Axelera case, or four of the tiled and blocked layouts.
FRAME_BYTES = 3 * 1_612_800

PROGRAM = """
#include <amble/hybrid.h>
#include <amble/load.h>
#include <amble/model.h>
{definitions}
int main() {{
  const std::vector<std::uint8_t> pixels(48);
  const amble::Image image = {{amble::PixelFormat::rgb, {{4, 4}}, {{pixels.data()}}}};
  std::vector<std::byte> input_buffer(1 << 21);
  const std::vector<amble::Bytes> output_buffers(6, input_buffer);
  amble::Results results;
  {statements}
}}
"""

C_PROGRAM = """
#include <amble/amble.h>
#include <stdio.h>
int main(void) {{
  const uint8_t pixels[48] = {{0}};
  const amble_image image = {{AMBLE_RGB, 4, 4, {{pixels}}}};
  {statements}
}}
"""

QUERY_OUTPUTS = [
    {"name": name, "type": "int8", "shape": [1, 100, width], "scale": 0.1}
    for name, width in (("boxes", 4), ("logits", 92))
]

HYBRID_PARTS = {
    "quantizer": "(float[1,1,4,4] x) => (int8[1,1,4,4] a) { [q] a = QuantizeLinear(x, s, z) }",
    "backbone": """(int8[1,1,4,4] b) => (int8[1,1,4,4] c) {
        [in] f = DequantizeLinear(b, s, z)  [conv] g = Conv(f, w)  [out] c = QuantizeLinear(g, s, z)
    }""",
    "head": "(int8[1,1,4,4] d) => (float[1,1,4,4] y) { [dq] y = DequantizeLinear(d, s, z) }",
}


def blocks_of(page):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    builds = ("./dev", "cmake")
    inert = ("text", "toml", "py")  # The last needs a vendor's toolkit: see tests/toolchains.
    return [
        (kind, code) for kind, code in blocks if kind not in inert and not code.startswith(builds)
    ]


def run(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def named_files(amble, shared, tmp_path_factory):
    """The files that the pages name."""
    folder = tmp_path_factory.mktemp("manual")
    for name in ("yolov8n.onnx", "yolo.onnx"):
        shutil.copyfile(shared / "models/yolov8n.onnx", folder / name)
    for name in ("yolox-nano.onnx", "yolo-fastest-v2.onnx"):
        shutil.copyfile(shared / "models" / name, folder / name)
    (folder / "photos").mkdir()
    shutil.copyfile(shared / "photos/free/astronaut.png", folder / "photos/astronaut.png")
    shutil.copytree(folder / "photos", folder / "val/images")
    (folder / "val/labels").mkdir()
    (folder / "val/labels/astronaut.txt").write_text("0 0.37 0.51 0.68 0.97\n")
    (folder / "build").mkdir()
    for name in ("manifest.json", "postprocess_graph.onnx", "task.json"):
        shutil.copyfile(shared / "cases/yolov8n" / name, folder / "build" / name)
    (folder / "build/default").symlink_to(BUILD)
    (folder / "frames.bin").write_bytes(b"\x80" * FRAME_BYTES)
    (folder / "core.rknn").write_bytes(b"RKNN, which Amble only carries")
    shutil.copyfile(shared / "mpk/yolov8n_int8_mpk.json", folder / "yolo_mpk.json")
    with tarfile.open(folder / "yolo_mpk.tar.gz", "w:gz") as archive:
        archive.add(folder / "yolo_mpk.json", "yolo_mpk.json")
    amble("compile", "yolov8n.onnx", "--calibrate", "photos", "-o", "yolo.amble", cwd=folder)

    inputs = onnx.load(folder / "build/postprocess_graph.onnx").graph.input
    blocked = {"type": "int8", "scale": 0.1, "zero_point": 0, "order": "nchwc", "block": 16}
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in inputs}
    tensors = [{"name": name, "shape": shape, **blocked} for name, shape in shapes.items()]
    (folder / "tensors.json").write_text(json.dumps(tensors))

    header = '<ir_version: 9, opset_import: ["" : 18]> part '
    constants = " <float s = {0.1}, int8 z = {0}, float[1,1,1,1] w = {0.5}> {"
    for name, text in HYBRID_PARTS.items():
        model = onnx.parser.parse_model(header + text.replace(" {", constants, 1))
        onnx.save(model, folder / f"{name}.onnx")
    return folder


def run_cpp(folder, code):
    if code.startswith("#include"):
        call = re.search(r"^void (\w+)", code, re.MULTILINE)[1]
        source = PROGRAM.format(definitions=code, statements=f'{call}("yolo.amble", {{image}});')
    else:
        source = PROGRAM.format(definitions="", statements=code)
    (folder / "block.cc").write_text(source)
    libraries = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lamble", "-lamble_host"]
    run(folder, os.environ["CXX"], "-std=c++20", f"-I{ROOT}/include", "block.cc", *libraries)
    run(folder, "./a.out")


def run_c(folder, code):
    (folder / "block.c").write_text(C_PROGRAM.format(statements=code))
    libraries = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lamble_host"]
    run(folder, os.environ["CC"], "-Werror", f"-I{ROOT}/include", "block.c", *libraries)
    run(folder, "./a.out")


def decode_described(amble, folder, model, tensors, *flags):
    """Decodes one call of int8 buffers that have no padding beyond their shapes."""
    (folder / "described.json").write_text(json.dumps(tensors))
    (folder / "call.bin").write_bytes(b"\x80" * sum(math.prod(t["shape"]) for t in tensors))
    amble("decode", model, "call.bin", "--tensors", "described.json", *flags, cwd=folder)


def use_json(amble, folder, code):
    """A block is a task, a target, or descriptions of tensors."""
    value = json.loads(code)
    (folder / "block.json").write_text(code)
    tensors = json.loads((folder / "tensors.json").read_text())
    if "operators" in value:
        amble("inspect", "yolov8n.onnx", "--target", "block.json", cwd=folder)
    elif "task" not in value:
        tensors[1] = (value[0] if isinstance(value, list) else value) | {"name": tensors[1]["name"]}
        decode_described(amble, folder, "yolo.amble", tensors)
    elif "output0" in code:
        amble("decode", "build", "frames.bin", "--task", "block.json", cwd=folder)
    else:
        outputs = tensors if "head" in value else QUERY_OUTPUTS
        flags = "--task", "block.json", "--input-size", "640x640"
        decode_described(amble, folder, "core.rknn", outputs, *flags)


@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if page.name not in TESTED_ELSEWHERE and blocks_of(page)),
    ids=lambda page: page.name,
)
def test_the_blocks_run(amble, named_files, tmp_path, page):
    folder = shutil.copytree(named_files, tmp_path / "page", symlinks=True)
    for kind, code in blocks_of(page):
        if kind == "json":
            use_json(amble, folder, code)
        elif kind == "cpp":
            run_cpp(folder, code)
        elif kind == "c":
            run_c(folder, code)
        elif kind == "python":
            run(folder, sys.executable, "-c", code)
        else:
            run(folder, "bash", "-e", "-c", code)
