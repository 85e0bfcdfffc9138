"""Each folder includes only itself and those above it, as the design notes list them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOST_LAYERS = [
    "base",
    "kernels",
    "json",
    "host",
    "plan",
    "formats",
    "runtime",
    "devices",
    "open",
    "capi",
]
LAYERS = [
    *HOST_LAYERS,
    "graph",
    "fuse",
    "infer",
    "ort_devices",
    "load",
    "compile",
    "verify",
    "compat",
]
COMMAND_FOLDERS = ["reports", "io", "flags", "commands"]
# The bindings that the host-only package leaves out.
FULL_BINDINGS = {"full.cc", "compiler.cc"}
# The only folders that may include each library's headers.
LIBRARIES = {
    "hwy/highway.h": ("src/kernels/",),
    "nlohmann/": ("src/json/",),
    "archive": ("src/formats/",),
    "yaml-cpp/": ("src/formats/",),
    "onnx": ("src/graph/", "src/compat/custom_op/"),
    "google/protobuf": ("src/graph/",),
    "opencv": ("cli/io/media/",),
    "libav": ("cli/io/media/",),
    "libsw": ("cli/io/media/",),
    "CLI/": ("cli/command.cc",),
    "nanobind/": ("python/bindings/",),
}
# `compile` and `verify` are also the names of public functions.
NAMESPACES = {"compile": "compiler", "verify": "verifier"}
# A vendor is named only in its own folders, and in the table of formats.
VENDORS = re.compile(r"axelera|\bsima\b|sima_|\bmpk\b|\bmla\b|ev74", re.IGNORECASE)
VENDOR_FOLDERS = ("src/formats/axelera/", "src/formats/sima/", "src/formats/vendors.cc")


def sources(*folders):
    """Yields the path from the root, and the text, of each C++ file."""
    for folder in folders:
        paths = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cc")]
        assert paths, f"{folder} has no sources"
        for path in paths:
            yield path.relative_to(ROOT), path.read_text()


def includes(*folders):
    """Yields each C++ file's path with each header that it includes."""
    for path, text in sources(*folders):
        for header in re.findall(r'^#include [<"](.*?)[>"]', text, re.MULTILINE):
            yield path, header


def subfolders(folder):
    return {path.name for path in (ROOT / folder).iterdir() if path.is_dir()}


def test_every_folder_is_a_layer():
    assert subfolders("src") == set(LAYERS)
    assert subfolders("cli") == set(COMMAND_FOLDERS)


def test_the_library_follows_the_order():
    for path, header in includes("src"):
        owner = header.split("/")[0]
        assert owner not in ("cli", "python"), f"{path} includes {header}"
        if owner in LAYERS:
            assert LAYERS.index(owner) <= LAYERS.index(path.parts[1]), f"{path} includes {header}"


def test_public_headers_stand_alone():
    for path, header in includes("include"):
        assert header.split("/")[0] not in LAYERS, f"{path} includes {header}"


def test_the_command_follows_the_order():
    def rank(parts):
        return COMMAND_FOLDERS.index(parts[1]) if len(parts) > 2 else -1

    for path, header in includes("cli"):
        if header.startswith("cli/") and path.name != "main.cc":
            assert rank(Path(header).parts) <= rank(path.parts), f"{path} includes {header}"


def test_the_host_only_bindings_need_only_the_host_layers():
    for path, header in includes("python"):
        owner = header.split("/")[0]
        assert owner != "cli", f"{path} includes {header}"
        if owner in LAYERS and path.name not in FULL_BINDINGS:
            assert owner in HOST_LAYERS, f"{path} includes {header}"


def test_libraries_stay_in_their_folders():
    for path, header in includes("src", "cli", "python", "include"):
        for prefix, folders in LIBRARIES.items():
            if header.startswith(prefix):
                assert str(path).startswith(folders), f"{path} includes {header}"


def test_each_layer_declares_its_names_in_its_own_namespace():
    """`base` shares the namespace of the public API, and vendors' APIs have their own."""
    for path, text in sources("src"):
        layer = path.parts[1]
        if path.suffix == ".h" and layer not in ("base", "compat"):
            own = rf"^namespace amble::({NAMESPACES.get(layer, layer)}|mpk)\b"
            assert re.search(own, text, re.MULTILINE), f"{path} is not in its layer's namespace"


def test_vendors_are_named_only_in_their_folders():
    for path, text in sources(*(f"src/{layer}" for layer in LAYERS[:-1]), "cli/reports"):
        if not str(path).startswith(VENDOR_FOLDERS):
            assert not VENDORS.search(text), f"{path} names {VENDORS.search(text)[0]}"
