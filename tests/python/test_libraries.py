"""The shared libraries, as a C or C++ user gets them from `cmake --install`."""

import itertools
import re
import subprocess

import pytest

import amble

LIBRARIES = ["libamble_host.so", "libamble.so", "libamble_vart.so"]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", root / "build" / "default", "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def consumer(root, prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("consumer")
    source = root / "tests" / "install" / "consumer"
    run("cmake", "-GNinja", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder


def exported(library):
    """Type descriptions (V) are left out, as each user of a class has its own."""
    lines = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    return {name for _, kind, name in (line.split(" ", 2) for line in lines) if kind != "V"}


def test_the_host_library_links_no_onnx_runtime_or_protobuf(prefix):
    heavy = re.compile("onnx|protobuf|opencv", re.IGNORECASE)
    assert heavy.search(run("ldd", prefix / "lib" / "libamble.so").replace(str(prefix), ""))
    needed = run("ldd", prefix / "lib" / "libamble_host.so")
    assert not heavy.search(" ".join(line.split()[0] for line in needed.splitlines()))


def test_the_libraries_export_only_their_own_symbols_once(prefix):
    symbols = [exported(prefix / "lib" / name) for name in LIBRARIES]
    assert "amble_decode" in symbols[0]
    assert not [name for name in symbols[0] if "hwy::" in name or "::N_" in name]
    for names in symbols:
        assert all(re.match("amble|vart|readBinFile", name) for name in names)
    for first, second in itertools.combinations(symbols, 2):
        assert not first & second


def test_what_no_installed_header_declares_is_tagged_as_internal(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"\w+", re.sub("//.*", "", headers))) - {"Impl"}
    for library in LIBRARIES:
        names = {symbol.split("(")[0] for symbol in exported(prefix / "lib" / library)}
        public = [name.replace("[abi:cxx11]", "") for name in names if "[abi:internal]" not in name]
        assert public
        assert not [name for name in public if not declared.issuperset(re.findall(r"\w+", name))]


def test_another_project_finds_and_runs_the_libraries(prefix, consumer, package):
    label, inputs, error = run(consumer / "consumer", package).splitlines()
    assert (label, inputs) == ("red", "1")
    assert "missing.amble" in error
    assert "detect" in run(prefix / "bin" / "amble", "inspect", package)


def test_a_c_program_gets_the_emulator_from_the_full_library(consumer, package):
    assert run(consumer / "on_emulator", package) == "red\n"


def test_the_c_example_decodes_channel_blocks(consumer, package, buffers, tmp_path):
    def record(name, codes, scale, zero_point):
        _, depth, height, width = codes.shape
        header = f"{name} {depth} {height} {width} 16 {scale} {zero_point}\n"
        blocks = codes[0].transpose(1, 2, 0).reshape(-1, depth)
        return header.encode() + b"".join(row.tobytes().ljust(16, b"\x7f") for row in blocks)

    outputs = [
        (spec.name, amble.depad(spec, raw), spec.scale, spec.zero_point)
        for spec, raw in zip(amble.Decoder(package).tensors, buffers, strict=True)
    ]
    extra = ("score_sum", outputs[0][1][:, :1, :4], 1, 0)
    (tmp_path / "outputs").write_bytes(b"".join(record(*o) for o in [extra, *outputs[::-1]]))
    lines = run(consumer / "c" / "decode_nc1hwc2", package, tmp_path / "outputs").splitlines()
    assert [line.split()[2:] for line in lines] == [
        ["71.0", "23.0", "81.0", "33.0", "red"],
        ["7.0", "47.0", "17.0", "57.0", "green"],
    ]
