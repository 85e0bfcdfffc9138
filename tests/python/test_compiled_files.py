"""A vendor's compiled file that Amble cannot read, with nothing but its outputs' descriptions."""

import json
import subprocess

import numpy as np
import pytest

import amble

STRIDES = 8, 16, 32
METADATA = "task: detect\nimgsz: [64, 64]\nnames:\n  0: cup\n  1: pen\n  2: key\n"


@pytest.fixture
def compiled(tmp_path):
    (tmp_path / "metadata.yaml").write_text(METADATA)
    (tmp_path / "model.rknn").write_bytes(b"RKNN, as far as Amble can tell")
    return tmp_path / "model.rknn"


def outputs():
    """Distances as 16 bins, and class probabilities. One cell of stride 16 sees a pen."""
    tensors, arrays = [], []
    for stride in STRIDES:
        side = 64 // stride
        bins = np.full((1, 4, 16, side, side), -128, np.int8)
        bins[:, :, 1] = 127
        scores = np.zeros((1, 3, side, side), np.uint8)
        if stride == 16:
            scores[0, 1, 2, 1] = 204
        for array, scale in (bins.reshape(1, 64, side, side), 0.1), (scores, 1 / 255):
            tensors.append({"type": array.dtype.name, "shape": array.shape, "scale": scale})
            arrays.append(array)
    return tensors, arrays


def assert_finds_the_pen(results):
    assert results.labels == ["pen"]
    np.testing.assert_allclose(results.scores, [0.8], atol=1e-6)
    np.testing.assert_allclose(results.boxes, [[8, 24, 40, 56]], atol=0.02)


def test_the_metadata_beside_it_gives_the_head_and_the_labels(compiled):
    tensors, arrays = outputs()
    specs = [amble.TensorSpec("", t["type"], t["shape"], scale=t["scale"]) for t in tensors]
    decoder = amble.Decoder(compiled, tensors=specs)
    assert decoder.fused
    assert_finds_the_pen(decoder(arrays))


def test_its_package_needs_neither_file(compiled, tmp_path):
    tensors, arrays = outputs()
    (tmp_path / "tensors.json").write_text(json.dumps(tensors))
    package = tmp_path / "out" / "model.amble"
    flags = "--tensors", tmp_path / "tensors.json", "--fit", "stretch", "--to", "amble"
    subprocess.run(["amble", "convert", compiled, *flags, "-o", package], check=True)
    assert_finds_the_pen(amble.Decoder(package)(arrays))
