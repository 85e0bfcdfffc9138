"""Files from elsewhere that ask for too much, or that are not what they seem."""

import gzip
import io
import json
import os
import resource
import struct
import subprocess
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).parents[1] / "formats/data"
MIB = 1 << 20


def refusal(*arguments):
    """The error of a command that has little memory."""
    done = subprocess.run(
        ["amble", *arguments],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (200 * MIB, 200 * MIB)),
    )
    assert done.returncode == 1, done.stderr
    (line,) = done.stderr.splitlines()
    return line


def tar_header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf()


def test_a_bomb_is_refused_before_it_is_unpacked(tmp_path):
    zeros = gzip.compress(bytes(MIB)) * 250
    members = [gzip.compress(tar_header(name, size=250 * MIB)) + zeros for name in "ab"]
    (tmp_path / "a.tar.gz").write_bytes(b"".join(members))
    assert "more than the limit of 268435456 bytes" in refusal("inspect", tmp_path / "a.tar.gz")


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        (tar_header("../a"), "escapes its folder"),
        (tar_header("a", type=tarfile.LNKTYPE, linkname="b"), "is a link"),
        (tar_header("a", type=tarfile.FIFOTYPE), "is a link or a device"),
        (tar_header("a") + tar_header("./a"), "occurs twice"),
        (tar_header("a", type=tarfile.DIRTYPE) * 10_001, "limit of 10000 members"),
        (tar_header("a", size=1 << 40), "more than the limit"),
    ],
    ids=["escape", "link", "fifo", "twice", "count", "size"],
)
def test_members_that_do_not_belong(tmp_path, headers, message):
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(headers + bytes(1024), 1))
    assert message in refusal("inspect", tmp_path / "a.tar.gz")


def test_a_fifo_is_not_waited_for(model, tmp_path):
    for name in ("a.amble", "a.json", "a.bin"):
        os.mkfifo(tmp_path / name)
    assert "regular file" in refusal("inspect", tmp_path / "a.amble")
    assert "regular file" in refusal("inspect", model, "--task", tmp_path / "a.json")
    assert "regular file" in refusal("decode", model, tmp_path / "a.bin")


@pytest.mark.parametrize("flag", [[], ["--task"], ["--tensors"]])
def test_json_that_is_too_long_or_too_deep(model, tmp_path, flag):
    path = tmp_path / "manifest.json"
    arguments = ["inspect", model, *flag, path] if flag else ["inspect", path]
    path.write_text("[" * 100_000)
    assert "deeper than the limit of 64" in refusal(*arguments)
    os.truncate(path, 1024 * MIB)
    assert "past the limit of 67108864" in refusal(*arguments)


def test_a_target_file_is_not_read_past_the_limit(tmp_path):
    path = tmp_path / "target.json"
    path.touch()
    os.truncate(path, 1024 * MIB)
    graph = DATA / "tiny_build/postamble.onnxtxt"
    assert "past the limit of 67108864" in refusal("inspect", graph, "--target", path)


def large_tensors(manifest):
    tensors = [{"name": f"t{i}", "type": "int8", "shape": [1 << 29]} for i in range(9)]
    return {"tensors": manifest["tensors"] + tensors}


def another_spelling(manifest):
    return {
        "files": manifest["files"] | {"./row_program.bin": manifest["files"]["row_program.bin"]}
    }


def overflowing_shape(manifest):
    return {
        "tensors": [*manifest["tensors"], {"name": "t", "type": "int8", "shape": [1 << 16] * 4}]
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (large_tensors, "past the limit of 4294967296"),
        (overflowing_shape, "past the limit of 536870912 elements"),
        (another_spelling, "not a plain path"),
        (lambda manifest: {"outputs": manifest["outputs"] * 10_001}, "limit of 10000 tensors"),
        (lambda _: {"version": 2, "stages": "changed"}, "format version 2"),
    ],
)
def test_a_manifest_that_asks_for_too_much(tmp_path, change, message):
    with zipfile.ZipFile(DATA / "version1.amble") as package:
        package.extractall(tmp_path)
    manifest = json.loads((tmp_path / "amble.json").read_text())
    (tmp_path / "amble.json").write_text(json.dumps(manifest | change(manifest)))
    assert message in refusal("inspect", tmp_path)


@pytest.mark.parametrize(
    ("shape", "version", "message"),
    [
        ((1 << 32, 1 << 32), 1, "past the limit of 536870912 elements"),
        ((1 << 70,), 1, "malformed shape"),
        ((1,) * 9, 1, "limit of 8 axes"),
        ((1, 3, 32, 48), 1, "does not fit its shape 1x3x32x48"),
        ((0,), 4, "format version 4"),
    ],
)
def test_an_array_whose_header_lies(amble, model, tmp_path, shape, version, message):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    file.getbuffer()[6] = version
    (tmp_path / "a.npy").write_bytes(file.getvalue())
    line = amble.error("verify", model, tmp_path, "--against", model.with_suffix(".onnx"))
    assert "a.npy" in line and message in line


def test_a_photo_whose_header_asks_for_gigabytes(amble, model, tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    size = struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + size, b"IDAT" + zlib.compress(bytes(1000)), b"IEND"]
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    assert "past the limit of 268435456 pixels" in amble.error("run", model, tmp_path / "a.png")
