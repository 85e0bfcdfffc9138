"""Runs the examples on a real detector, in pasted scenes whose answers are known."""

import json
import re
import runpy
import socket
import sys

import av
import numpy as np
import onnx
import pytest
from PIL import Image

import amble

# Its classes are the colours, and their scores are the picture's mean of each.
MEAN_COLOUR = """
<ir_version: 9, opset_import: ["": 18]>
mean (float[1,3,32,32] images) => (float[1,3] scores) {
  means = GlobalAveragePool(images)
  scores = Flatten(means)
}
"""


@pytest.fixture
def run_example(root, capsys, monkeypatch):
    """Runs an example as a program, and returns its lines. It must not use the network."""

    def run(name, *arguments):
        attempts = []
        monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
        monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: attempts.append(host))
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(root / "examples/python" / name), run_name="__main__")
        assert attempts == []
        return capsys.readouterr().out.splitlines()

    return run


@pytest.fixture
def detector(shared):
    return shared / "models/yolo11n-320.onnx"


@pytest.fixture
def person(shared):
    with Image.open(shared / "photos/free/camera.png") as photo:
        return photo.convert("RGB")


def scene(size, *pieces):
    """A grey picture with each piece's photo in the square of its x, y and side."""
    picture = Image.new("RGB", size, (114, 114, 114))
    for photo, x, y, side in pieces:
        picture.paste(photo.resize((side, side)), (x, y))
    return picture


def box_in(line):
    return json.loads(re.search(r"\[.*\]", line)[0])


def test_people_are_counted_once_as_they_enter(run_example, detector, person, tmp_path):
    with av.open(str(tmp_path / "door.mkv"), "w") as video:
        stream = video.add_stream("ffv1", 30, width=480, height=320)
        video.mux(stream.encode(av.VideoFrame.from_image(scene((480, 320)))))  # Nobody is there.
        for step in range(16):
            # Two walk into the zone, one after the other, and one stays outside it.
            walkers = [(person, 120 + 12 * step, 10, 140), (person, 60 + 12 * step, 170, 140)]
            picture = scene((480, 320), *walkers, (person, 0, 10, 110))
            video.mux(stream.encode(av.VideoFrame.from_image(picture)))
        video.mux(stream.encode())
    *entries, total = run_example(
        "count_people.py", detector, tmp_path / "door.mkv", "240,0,480,320"
    )
    assert total == "people who entered: 2"
    # The middle of the person lies 30% of the way across his photo.
    frames = [int(re.match(r"frame (\d+)", line)[1]) for line in entries]
    assert frames == pytest.approx([8, 13], abs=1)


def test_tiles_find_what_the_whole_photo_hides(run_example, detector, person, tmp_path):
    # The second lies across the edge of a tile, and the third in the corner of the photo.
    places = [(60, 90), (290, 200), (1840, 240)]
    scene((1920, 320), *[(person, x, y, 80) for x, y in places]).save(tmp_path / "wide.png")
    with amble.load(detector) as model:
        assert len(model(tmp_path / "wide.png", classes="person")) == 0
    lines = run_example("find_small_objects.py", detector, tmp_path / "wide.png")
    boxes = sorted(box_in(line) for line in lines if line.startswith("person"))
    expected = [[x, y + 10, x + 56, y + 80] for x, y in places]  # With or without his tripod.
    np.testing.assert_allclose(boxes, expected, atol=10)


def test_each_crop_is_classified(run_example, detector, person, tmp_path):
    onnx.save(onnx.parser.parse_model(MEAN_COLOUR), tmp_path / "mean.onnx")
    task = {"task": "classify", "labels": ["red", "green", "blue"]}
    red, blue = (
        Image.blend(person, Image.new("RGB", person.size, c), 0.2) for c in ("red", "blue")
    )
    picture = scene((640, 320), (red, 0, 20, 300), (blue, 330, 0, 300))
    picture.save(tmp_path / "two.png")
    classifier = tmp_path / "mean.amble"
    options = {"task": task, "fit": "stretch", "std": 255, "trial": False}
    amble.compile(tmp_path / "mean.onnx", classifier, [red, blue, picture], **options)
    lines = run_example("classify_crops.py", detector, classifier, tmp_path / "two.png")
    people = sorted((line for line in lines if line.startswith("person")), key=box_in)
    assert [line.split()[-2] for line in people] == ["red", "blue"]
    for line in people:
        means = np.asarray(picture.crop(box_in(line))).mean(axis=(0, 1)) / 255
        assert float(line.split()[-1]) == pytest.approx(means.max(), abs=0.02)


def test_a_camera_that_does_not_answer_is_reported_without_its_password(run_example, detector):
    with socket.socket() as bound:  # It does not listen, so the connection is refused.
        bound.bind(("127.0.0.1", 0))
        address = f"rtsp://me:hunter2@127.0.0.1:{bound.getsockname()[1]}/live"
        with pytest.raises(SystemExit, match="^cannot read the video: Connection refused$"):
            run_example("count_people.py", detector, address, "0,0,9,9")
