"""The example for Frigate, with a client that sends what Frigate's ZeroMQ detector sends."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import toy
import yaml
import zmq

import amble

EXAMPLE = "examples/python/frigate_detector.py"


def frame_request(frame):
    header = {"shape": list(frame.shape), "dtype": frame.dtype.name, "model_type": "ssd"}
    return [json.dumps(header).encode(), frame.tobytes()]


class Client:
    def __init__(self, socket, folder, settings):
        self.socket, self.folder, self.settings = socket, folder, settings

    def ask(self, *parts):
        self.socket.send_multipart(
            [p if type(p) is bytes else json.dumps(p).encode() for p in parts]
        )
        [reply] = self.socket.recv_multipart()
        return reply

    def detect(self, frame):
        return np.frombuffer(self.ask(*frame_request(frame[None])), np.float32).reshape(20, 6)


@pytest.fixture(scope="module")
def client(root, package):
    """Starts the guide's command with a socket of its own, whose path must be short."""
    guide = (root / "docs/guides/frigate.md").read_text()
    _, script, name, _ = shlex.split(re.search(r"^```sh\n(.*)$", guide, re.MULTILINE)[1])
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context:
        shutil.copyfile(package, Path(folder, name))
        command = [sys.executable, root / script, name, "socket"]
        server = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        try:
            lines = []
            while not lines or "labelmap" not in lines[-1]:
                lines.append(next(server.stdout))
            settings = yaml.safe_load("".join(lines))
            assert (
                settings["detectors"]["amble"]["endpoint"]
                == f"ipc://{Path(folder).resolve()}/socket"
            )
            with context.socket(zmq.REQ) as socket:
                socket.rcvtimeo, socket.linger = 30_000, 0
                socket.connect(f"ipc://{folder}/socket")
                yield Client(socket, Path(folder), settings)
        finally:
            server.terminate()
            server.communicate(timeout=30)
        assert server.returncode == 0


def test_it_prints_the_settings_that_frigate_needs(client):
    model = client.settings["model"]
    assert (model["width"], model["height"]) == (96, 96)
    assert model["labelmap"] == {0: "red", 1: "green"}
    reply = client.ask({"model_request": True, "model_name": model["path"]})
    assert json.loads(reply) == {"model_available": True, "model_loaded": True}


@pytest.mark.parametrize("zoom", [1, 3])
def test_rows_are_class_score_and_fractions_with_y_first(client, zoom):
    rows = client.detect(toy.frame().repeat(zoom, 0).repeat(zoom, 1))
    corners = np.array([[23, 71, 33, 81], [47, 7, 57, 17]])
    np.testing.assert_array_equal(rows[:2, 0], [0, 1])
    np.testing.assert_allclose(rows[:2, 1], 1 / (1 + np.exp([-3, -2])), atol=0.01)
    np.testing.assert_allclose(rows[:2, 2:], corners / [64, 96, 64, 96], atol=0.001)
    assert not rows[2:].any()


def test_no_detections_and_too_many(client):
    frame = np.zeros((64, 96, 3), np.uint8)
    assert not client.detect(frame).any()
    frame[..., 1] = 255
    frame[:8, :8] = (255, 0, 0)
    rows = client.detect(frame)
    assert rows[:, 0].tolist() == [0] + [1] * 19
    assert (rows[:, 1] > 0.8).all() and rows[:, 2:].min() >= 0 and rows[:, 2:].max() <= 1


def test_it_takes_no_other_model(client, package):
    before = sorted(client.folder.iterdir())
    reply = client.ask({"model_request": True, "model_name": "other.amble"})
    assert json.loads(reply) == {"model_available": True, "model_loaded": False}
    reply = client.ask({"model_data": True, "model_name": "other.amble"}, package.read_bytes())
    assert json.loads(reply) == {"model_saved": False, "model_loaded": False}
    assert sorted(client.folder.iterdir()) == before


def test_a_bad_request_gets_a_reply_and_the_next_is_served(client):
    frame = toy.frame()[None]
    header, pixels = frame_request(frame)
    requests = [
        [b""],
        [b"\xff not JSON"],
        [[1, 2]],
        [{"model_request": True}],
        [header],
        [header, pixels[:-1]],
        [header, pixels, pixels],
        [{"shape": [1, -1, 96, 3], "dtype": "uint8"}, pixels],
        [{"shape": [1, 10**9, 10**9, 3], "dtype": "uint8"}, pixels],
        frame_request(frame.astype(np.float32)),
        frame_request(frame.transpose(0, 3, 1, 2)),
    ]
    for request in requests:
        assert "error" in json.loads(client.ask(*request))
    assert client.detect(frame[0])[:3, 1].astype(bool).tolist() == [True, True, False]


def refusal(root, *arguments):
    command = [sys.executable, root / EXAMPLE, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    return done.stderr


def test_it_does_not_replace_a_file_with_its_socket(root, package, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "is not a socket" in refusal(root, package, tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_it_refuses_oriented_boxes(root, onnx_file, tmp_path):
    task = toy.TASK | {"angle": "out[0, 4:5, *]"}
    package = tmp_path / "oriented.amble"
    amble.compile(onnx_file, package, [toy.frame()], format="rgb", task=task, trial=False)
    assert "upright boxes" in refusal(root, package, tmp_path / "socket")
