"""The command on turned cameras, parts of frames and lent frames."""

import json

import cv2
import numpy as np
from tiles import box, found, picture, save


def test_an_area_and_a_turn_are_mapped_back(amble, model, tmp_path):
    frame = np.zeros((250, 200, 3), np.uint8)
    frame[30:222, 40:168] = np.rot90(picture(1))
    x, y, width, height = cv2.boundingRect(frame[..., 1].copy())
    expected = [([x, y, x + width, y + height], 1)]
    view = ["--area", "40,30,128,192", "--turn", "90"]
    photo, calls = save(tmp_path / "a.png", frame), tmp_path / "a.bin"
    assert found(amble.json("run", model, photo, *view, "--record", calls)[0]) == expected
    assert (
        found(amble.json("decode", model, calls, "--frame-size", "200x250", *view)[0]) == expected
    )
    assert "outside the frame of 200x250" in amble.error("run", model, photo, "--area", "0,0,9,300")


def test_lent_frames_are_preprocessed_on_a_host_thread(amble, model, tmp_path):
    photos = [save(tmp_path / f"{tile}.png", picture(tile)) for tile in range(6)]
    lines = amble.json("run", model, *photos, "--lend", "--trace", tmp_path / "trace.json")
    assert [found(line) for line in lines] == [[(box(tile), 1)] for tile in range(6)]
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {e["args"]["name"] for e in events if e["name"] == "thread_name"} == {
        "device 0",
        "host 0",
    }


def test_bench_times_a_cameras_format(amble, model):
    flags = ["--format", "nv21", "--size", "65x33", "--turn", "270", "--lend", "--frames", "3"]
    assert amble.json("bench", model, *flags)[0]["frames"] == 3
