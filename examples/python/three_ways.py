"""Decodes one frame of a YOLOv8 Axelera build in three ways, and times them.

    python three_ways.py BUILD FRAMES

FRAMES holds the device's raw outputs, call after call. It stands in for the device.
"""

import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import amble

Array = NDArray[Any]
CONF, IOU = 0.25, 0.45


def to_floats(raw: Array, info: amble.TensorInfo) -> Array:
    """Depads, transposes and dequantizes."""
    assert info.padding is not None
    before, after = info.padding[3]
    codes = raw[..., before : info.shape[3] - after].transpose(0, 3, 1, 2)
    values: Array = (codes - np.asarray(info.zero_point, np.float32)) * np.asarray(
        info.scale, np.float32
    )
    return values


def tail_by_hand(heads: list[Array], input_width: int) -> Array:
    """YOLOv8's head. The outputs alternate between distance bins and class logits."""
    levels = []
    for bins, logits in zip(heads[::2], heads[1::2], strict=True):
        height, width = bins.shape[2:]
        odds = np.exp(bins.reshape(4, 16, -1))
        sides = (np.arange(16, dtype=np.float32) @ odds) / odds.sum(axis=1)
        centres = np.indices((height, width), np.float32)[::-1].reshape(2, -1) + 0.5
        boxes = np.concatenate([centres + (sides[2:] - sides[:2]) / 2, sides[2:] + sides[:2]])
        scores = 1 / (1 + np.exp(-logits.reshape(-1, height * width)))
        levels.append(np.concatenate([boxes * (input_width / width), scores]))
    return np.concatenate(levels, axis=1)


def detect(output: Array) -> Array:
    """Thresholds and suppresses. A row of the result is x0, y0, x1, y1, score, class."""
    rows = output.T[output[4:].max(axis=0) > CONF]
    corners = [rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]
    left = np.column_stack([*corners, rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1)])
    left = left[np.argsort(-left[:, 4], kind="stable")]
    kept = []
    while len(left):
        best, left = left[0], left[1:]
        kept.append(best)
        inner = np.minimum(best[2:4], left[:, 2:4]) - np.maximum(best[:2], left[:, :2])
        overlap = inner.clip(0).prod(axis=1)
        areas = (best[2:4] - best[:2]).prod() + (left[:, 2:4] - left[:, :2]).prod(axis=1)
        left = left[(overlap <= IOU * (areas - overlap)) | (left[:, 5] != best[5])]
    return np.reshape(kept, (-1, 6))


def main(build: Path, frames: Path) -> None:
    with amble.Context(f"replay:{frames}") as context:
        model = context.load_model(build)
        infos = model.outputs()
        blank = [np.zeros(info.shape, info.dtype) for info in model.inputs()]
        model.run(blank)
        buffers = model.run(blank)  # The second frame.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(build / "postprocess_graph.onnx", options)
    decoder = amble.Decoder(build)

    def heads() -> list[Array]:
        return [to_floats(raw, info) for raw, info in zip(buffers, infos, strict=True)]

    def with_onnx_runtime() -> Array:
        by_shape = {head.shape: head for head in heads()}
        feeds = {port.name: by_shape[tuple(port.shape)] for port in session.get_inputs()}
        return detect(session.run(None, feeds)[0][0])

    def with_decoder() -> Array:
        results = decoder(buffers, conf=CONF, iou=IOU)
        return np.column_stack([results.boxes, results.scores, results.classes])

    ways: dict[str, Callable[[], Array]] = {
        "ONNX Runtime": with_onnx_runtime,
        "NumPy by hand": lambda: detect(tail_by_hand(heads(), decoder.input_size[0])),
        "amble.Decoder": with_decoder,
    }
    for name, way in ways.items():
        np.testing.assert_allclose(way(), with_onnx_runtime(), rtol=1e-4, atol=0.002)
        seconds = min(timeit.repeat(way, number=1, repeat=20))
        print(f"{name:14} {len(way())} detections in {seconds * 1e6:6.0f} µs")
    print("The detections are equal.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
