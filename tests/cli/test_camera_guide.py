"""Runs the blocks of the camera guide, with a server on the loopback as its cameras."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from cameras import PATIENCE, RtspServer, probe, tile_clip
from guides import GUIDES, blocks_of


def test_the_blocks_run(model, tmp_path):
    blocks = [each for each in blocks_of(GUIDES / "camera.md") if each.language in ("sh", "python")]
    assert not any("://" in each.code for each in blocks), "a block names an address of its own"
    clip = tile_clip(tmp_path / "clip.mp4", 24)

    def run(number, environment):
        block = blocks[number]
        folder = tmp_path / str(number)
        folder.mkdir()
        shutil.copy(model, folder / "yolo.amble")
        shutil.copy(clip, folder)
        program = [sys.executable] if block.language == "python" else ["bash", "-eo", "pipefail"]
        options = {"cwd": folder, "env": environment, "timeout": PATIENCE, "text": True}
        done = subprocess.run([*program, "-c", block.code], capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # They mostly wait for the camera, so they run side by side.
    with RtspServer(clip, 2) as server, ThreadPoolExecutor(len(blocks)) as pool:
        cameras = {"CAMERA": server.address(0), "SECOND_CAMERA": server.address(1)}
        runs = [pool.submit(run, number, os.environ | cameras) for number in range(len(blocks))]
        one, two, _, pyav, opencv, lines, _ = (each.result() for each in runs)

    assert all("een <" in printed for printed in (one, pyav, lines))  # The green tile's label.
    assert json.loads(two)["detections"]
    assert probe(tmp_path / "1/out/stream-1.mp4")["codec_name"] == "h264"
    assert (tmp_path / "2/found.jsonl").read_text()
    assert opencv.split() == ["1"] * 24
    assert probe(tmp_path / "6/boxes.webm")["nb_read_frames"] == "24"
