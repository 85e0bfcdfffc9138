"""Follows the guides with nothing but the full wheel and the extras that they name."""

import os
import shutil
import subprocess

import pytest
from guides import GUIDES, follow, gather_files
from installs import Install, wheel


@pytest.fixture(scope="module")
def laptop(shared, tmp_path_factory):
    extras = "[eval,hybrid,litert]"
    install = Install(tmp_path_factory.mktemp("laptop"), "cp311", f"{wheel('amble')}{extras}")
    (install.folder / "files").mkdir()
    gather_files(shared, install.folder / "files")
    return install


@pytest.mark.parametrize(
    "pages", ["onnx wrong-results", "rockchip", "tflite", "own-runtime", "vendor-programs"]
)
def test_a_guide_gives_what_it_shows(laptop, tmp_path, monkeypatch, pages):
    for name in [name for name in os.environ if name.startswith(("AMBLE_", "PYTHON"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{laptop.folder}/bin:/usr/bin:/bin")
    monkeypatch.setenv("AMBLE_TOOLCHAINS", str(tmp_path / "toolchains"))
    if pages == "tflite":
        subprocess.run([laptop.python, "-m", "amble.toolchains", "vela"], check=True)
    folder = shutil.copytree(laptop.folder / "files", tmp_path / "reader")
    for page in pages.split():
        follow(GUIDES / f"{page}.md", folder)
