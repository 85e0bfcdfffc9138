"""gst-launch-1.0: the manual's line, and the element as it is installed."""

import os
import re
import shutil
import subprocess

import av
import numpy as np
import pytest
import scenes


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode == 0) == (status == 0), done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_manuals_line_draws_boxes(root, package_of, stock_overlay, tmp_path):
    shutil.copyfile(package_of("boxes"), tmp_path / "yolo.amble")
    tiles = [1, 1, 1, 5, 5, 3]
    with av.open(tmp_path / "clip.mp4", "w") as clip:
        stream = clip.add_stream("h264", rate=10, width=scenes.WIDTH, height=scenes.HEIGHT)
        for tile in tiles:
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(scenes.frame(tile), format="rgb24")))
        clip.mux(stream.encode())
    page = (root / "docs/reference/gstreamer.md").read_text()
    [line] = re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    run("bash", "-c", line, cwd=tmp_path)

    with av.open(tmp_path / "boxes.webm") as drawn:
        frames = [frame.to_ndarray(format="rgb24") for frame in drawn.decode(video=0)]
    for frame, tile in zip(frames, tiles, strict=True):
        # Only the white outline has any red. These rows cross its sides, clear of the labels.
        x, y = scenes.corner(tile)
        outline = np.flatnonzero(frame[y + 24 : y + 40, :, 0].min(axis=0) > 100)
        np.testing.assert_allclose([outline.min(), outline.max()], [x, x + scenes.TILE], atol=3)


@pytest.fixture
def prefix(root, tmp_path):
    run("cmake", "--install", root / "build/default", "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def launch_installed(prefix, *properties, status=0):
    """Runs three frames with no plug-ins but the installed element and two of GStreamer's."""
    stock = prefix / "stock"
    if not stock.exists():
        stock.mkdir()
        folder = run("pkg-config", "--variable=pluginsdir", "gstreamer-1.0").strip()
        for name in ("libgstcoreelements.so", "libgstvideotestsrc.so"):
            (stock / name).symlink_to(f"{folder}/{name}")
    environment = os.environ | {
        "GST_PLUGIN_PATH": f"{prefix}/lib/gstreamer-1.0",
        "GST_PLUGIN_SYSTEM_PATH": str(stock),
        "GST_REGISTRY": f"{prefix}/registry.bin",
    }
    line = ["videotestsrc", "num-buffers=3", "!", "amble", *properties, "!", "fakesink", "silent=0"]
    return run("gst-launch-1.0", "-v", *line, status=status, env=environment)


def test_the_installed_element_has_the_emulator_without_linking_it(prefix, package_of):
    needed = run("ldd", prefix / "lib/gstreamer-1.0/libgstamble.so")
    assert f"{prefix}/lib" in needed and "libonnx" not in needed
    output = launch_installed(prefix, f"model={package_of('boxes')}")
    assert output.count("GstAnalyticsRelationMeta") == 3


def test_a_board_needs_only_the_host_library_and_a_plug_in(prefix, package_of, blank_device):
    for path in (prefix / "lib").glob("*.so*"):
        if not path.name.startswith("libamble_host."):
            path.unlink()
    shutil.copy(blank_device, prefix / "lib")
    model = f"model={package_of('boxes')}"
    assert launch_installed(prefix, model, "device=blank").count("GstAnalyticsRelationMeta") == 3
    assert "has no emulator" in launch_installed(prefix, model, status=1)
