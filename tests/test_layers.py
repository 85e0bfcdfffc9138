"""Each layer under src/ includes only itself and the layers above it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "base",
    "kernels",
    "host",
    "package",
    "runtime",
    "graph",
    "fuse",
    "devices",
    "load",
    "compile",
    "compat",
]
# The first layer that may include each library's headers.
LIBRARIES = {
    "nlohmann/": "package",
    "archive": "package",
    "onnx": "graph",
    "google/protobuf": "graph",
}


def includes():
    """Yields each source file's layer, its path, and one header that it includes."""
    for path in (ROOT / "src").rglob("*"):
        if path.suffix in (".h", ".cc"):
            layer = path.relative_to(ROOT / "src").parts[0]
            for header in re.findall(r'^#include [<"](.*?)[>"]', path.read_text(), re.MULTILINE):
                yield layer, path, header


def test_every_folder_is_a_layer():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(LAYERS)


def test_includes_follow_the_order():
    for layer, path, header in includes():
        owner = header.split("/")[0]
        if owner in LAYERS:
            assert LAYERS.index(owner) <= LAYERS.index(layer), f"{path} includes {header}"


def test_libraries_stay_in_their_layers():
    for layer, path, header in includes():
        assert not header.startswith("opencv"), f"{path} includes {header}"
        assert header != "hwy/highway.h" or layer == "kernels", f"{path} includes {header}"
        for prefix, first in LIBRARIES.items():
            if header.startswith(prefix):
                assert LAYERS.index(first) <= LAYERS.index(layer), f"{path} includes {header}"
