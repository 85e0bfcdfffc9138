from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the models and photos in ../shared")
    return SHARED


@pytest.fixture
def save(tmp_path):
    """Writes a file's contents, and returns its path."""

    def write(contents, name="model.tflite"):
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return write
