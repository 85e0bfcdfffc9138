"""A model that finds red, green and blue tiles, and photos and videos for it."""

import json

import cv2
import numpy as np
import onnx
import onnx.parser

# Each of six tiles is a box, scored by its mean of each colour.
MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
tiles (float[BATCH,3,32,48] image) => (float[BATCH,7,6] rows, float[BATCH,3,2,3] means)
    <int64[3] flat = {BATCH, 3, 6}, float[BATCH,4,6] boxes = {BOXES},
     float[3,3,16,16] weights = {WEIGHTS}> {
  means = Conv<strides = [16, 16]>(image, weights)
  scores = Reshape(means, flat)
  rows = Concat<axis = 1>(boxes, scores)
}
"""
BOXES = np.array([[x, y, x + 16, y + 16] for y in (0, 16) for x in (0, 16, 32)]).T
TASK = {
    "task": "detect",
    "boxes": "rows[0, 0:4, *]",
    "box_format": "xyxy",
    "scores": "rows[0, 4:7, *]",
    "labels": ["red", 'gr"een <é>', "blue"],
}


def picture(tile, color=1):
    """A black 192 x 128 photo in BGR with one tile in the RGB channel `color`."""
    pixels = np.zeros((128, 192, 3), np.uint8)
    x0, y0, x1, y1 = box(tile)
    pixels[y0:y1, x0:x1, 2 - color] = 255
    return pixels


def box(tile):
    return (BOXES[:, tile] * 4).tolist()


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def save_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (192, 128))
    for index in range(frames):
        writer.write(picture(index % 6))
    writer.release()
    return path


def found(line):
    return [(detection["box"], detection["class"]) for detection in line["detections"]]


def compile_tiles(amble, folder, batch):
    text = MODEL.replace("BATCH", str(batch))
    weights = np.eye(3)[:, :, None] * np.full(256, 1 / 256)
    for name, values in (("BOXES", np.tile(BOXES.ravel(), batch)), ("WEIGHTS", weights.ravel())):
        text = text.replace(name, ",".join(map(str, values)))
    onnx.save(onnx.parser.parse_model(text), folder / "tiles.onnx")
    (folder / "task.json").write_text(json.dumps(TASK))
    for color in range(3):
        save(folder / "calibration" / f"{color}.png", picture(color, color))
    arguments = ["tiles.onnx", "--calibrate", "calibration", "--task", "task.json"]
    amble("compile", *arguments, "-o", "tiles.amble", cwd=folder)
    return folder / "tiles.amble"


def slow_device(amble, model, photo, latency):
    frames = photo.with_suffix(".bin")
    amble("run", model, photo, "--record", frames)
    return ["--device", f"replay:{frames},latency={latency}"]
