"""Follows the guides that need no server. tests/toolchains runs the steps marked rknn."""

import shutil
from pathlib import Path

import pytest
from guides import GUIDES, follow, gather_files, is_printed

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def readers_files(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guides")
    gather_files(shared, folder)
    return folder


@pytest.mark.parametrize(
    "pages",
    ["onnx wrong-results", "rockchip", "tflite", "own-runtime", "vendor-programs"],
)
def test_a_guide_gives_what_it_shows(readers_files, tmp_path, monkeypatch, pages):
    monkeypatch.setenv("CPATH", str(ROOT / "include"))
    monkeypatch.setenv("LIBRARY_PATH", str(ROOT / "build/default/lib"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(ROOT / "build/default/lib"))
    folder = shutil.copytree(readers_files, tmp_path / "reader")
    for page in pages.split():
        follow(GUIDES / f"{page}.md", folder, available=["cxx"])


def test_only_numbers_and_gaps_may_differ():
    assert is_printed("  person 0.9 [...]", "a note\nperson   0.87  [1, 2]")
    assert not is_printed("  person 0.9 [...]", "zebra   0.9  [1, 2]")
    assert not is_printed("wrote a.amble", "wrote a.amble, but badly")
