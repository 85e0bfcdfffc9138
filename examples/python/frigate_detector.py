"""Serves a package to Frigate's ZeroMQ detector, on a socket file. It needs pyzmq."""

import argparse
import json
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np
import zmq

import amble

ROWS = 20  # Frigate always reads this many detections.


def detect(model: amble.Model, header: dict[str, Any], pixels: bytes, conf: float) -> bytes:
    """Returns rows of class, score, top, left, bottom and right, the last four as fractions."""
    batch, height, width, colors = header["shape"]
    if header["dtype"] != "uint8" or (batch, colors) != (1, 3) or min(height, width) < 1:
        raise ValueError(
            f"the frame is {header['dtype']} {header['shape']}; in Frigate's model section, set "
            "input_dtype: int and input_tensor: nhwc"
        )
    frame = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
    results = model(frame, "rgb", conf=conf, max_detections=ROWS, masks=False)
    fractions = results.boxes[:, [1, 0, 3, 2]] / [height, width, height, width]
    rows = np.zeros((ROWS, 6), np.float32)
    rows[: len(fractions)] = np.column_stack([results.classes, results.scores, fractions])
    return rows.tobytes()


def answer(model: amble.Model, request: list[bytes], conf: float) -> bytes:
    header = json.loads(request[0])
    if header.get("model_data"):
        return json.dumps({"model_saved": False, "model_loaded": False}).encode()
    if header.get("model_request"):
        # Another model's name means that Frigate has that model's labels. It would upload a model
        # that is not available, so the reply is that this one is available but not loaded.
        asked, served = header["model_name"], Path(model.path).name
        if asked != served:
            print(f"Frigate asks for {asked!r}; set its model path to {served!r}", file=sys.stderr)
        return json.dumps({"model_available": True, "model_loaded": asked == served}).encode()
    _, pixels = request
    return detect(model, header, pixels, conf)


def frigate_settings(model: amble.Model, socket: Path) -> str:
    """Frigate cuts square regions from its frames, and looks class numbers up in `labelmap`."""
    assert model.preprocessing is not None
    side = max(model.preprocessing.size)
    labels = model.task.labels or list(map(str, range(model.class_count)))
    names = ", ".join(f"{index}: {json.dumps(label)}" for index, label in enumerate(labels))
    return (
        f"detectors:\n  amble:\n    type: zmq\n    endpoint: {json.dumps(f'ipc://{socket}')}\n"
        f"model:\n  path: {json.dumps(Path(model.path).name)}\n  width: {side}\n  height: {side}\n"
        "  input_tensor: nhwc\n  input_pixel_format: rgb\n  input_dtype: int\n"
        f"  labelmap: {{{names}}}"
    )


def serve(model: amble.Model, socket: Path, conf: float) -> None:
    # A first call is slow, and Frigate waits only briefly. It also shows whether the model suits.
    model(np.zeros((32, 32, 3), np.uint8), "rgb", conf=conf)
    if model.task.kind != "detect" or "angle" in json.loads(model.task.to_json()):
        sys.exit(f"{model.path} does not give upright boxes, which are all that Frigate takes")
    with zmq.Context() as context, context.socket(zmq.REP) as server:
        server.bind(f"ipc://{socket}")
        print(frigate_settings(model, socket), flush=True)
        while True:
            request = server.recv_multipart()
            try:
                reply = answer(model, request, conf)
            except Exception as error:  # The socket takes no next request until it has replied.
                print(f"cannot answer a request: {error!r}", file=sys.stderr)
                reply = b'{"error": "see the output of frigate_detector.py"}'
            server.send(reply)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("socket", type=Path, help="the path of the socket file to make")
    parser.add_argument("--device", help="as for `amble run`")
    parser.add_argument("--conf", type=float, default=0.25, help="the lowest score to report")
    arguments = parser.parse_args()
    socket = arguments.socket.absolute()
    if socket.exists() and not socket.is_socket():  # ZeroMQ would delete it.
        sys.exit(f"{socket} exists and is not a socket; give another path")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with amble.load(arguments.package, arguments.device) as model:
            serve(model, socket, arguments.conf)
    except (amble.Error, zmq.ZMQError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
