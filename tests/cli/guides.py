"""Follows a guide as its reader would, and compares what is printed with what the page shows.

A code block whose first line is a comment with a file's name is saved under that name, and so is a
block with a name after its language. Each line of a `console` block that starts with `$` is run.
"""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from test_mpk import make_frames

GUIDES = Path(__file__).resolve().parents[2] / "docs/guides"
NUMBER = re.compile(r"(?<!\w)[-+]?\d+(\.\d+)?(e-?\d+)?")


@dataclass
class Block:
    language: str
    #: The word after the language. For commands it says what they need.
    mark: str
    code: str


def blocks_of(page):
    found = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [Block(*parts) for parts in found]


def gather_files(shared, folder):
    """Puts the files that the guides name into the reader's folder."""
    files = {
        "yolo.onnx": "models/yolo11n-320.onnx",
        "yolov8n.onnx": "models/yolov8n.onnx",
        "faces.onnx": "models/ultraface-rfb-320.onnx",
        "ssd.tflite": "models/tflite/ssd-mobilenet-v1.tflite",
        "yolo_edgetpu.tflite": "models/tflite/yolov8n-edgetpu.tflite",
        "astronaut.png": "photos/free/astronaut.png",
        "build/manifest.json": "cases/yolov8n/manifest.json",
        "build/postprocess_graph.onnx": "cases/yolov8n/postprocess_graph.onnx",
        "yolo_mpk.json": "mpk/yolov8n_int8_mpk.json",
    }
    for photo in sorted((shared / "photos/calibration").glob("*.jpg"))[:8]:
        files[f"photos/{photo.name}"] = photo
    truth = json.loads((shared / "photos/val/boxes.json").read_text())
    truth["images"] = truth["images"][:16]
    kept = {image["id"] for image in truth["images"]}
    truth["annotations"] = [each for each in truth["annotations"] if each["image_id"] in kept]
    for image in truth["images"]:
        files[f"val/{image['file_name']}"] = f"photos/val/images/{image['file_name']}"
    for name, source in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(shared / source, folder / name)

    (folder / "val.json").write_text(json.dumps(truth))
    (folder / "labels.txt").write_text("".join(f"{c['name']}\n" for c in truth["categories"]))
    make_frames(shared, folder, json.loads((folder / "yolo_mpk.json").read_text()), True)
    (folder / "frames.bin").rename(folder / "sima-frames.bin")
    shutil.copyfile(shared / "cases/yolov8n/frames.bin", folder / "frames.bin")
    (folder / "export").mkdir()
    (folder / "export/helmets.hef").write_bytes(b"A vendor's program, which Amble only carries")
    (folder / "export/metadata.yaml").write_text(
        "author: Ultralytics\ntask: detect\nstride: 32\nimgsz: [320, 320]\nnames: [helmet, vest]\n"
    )


def as_compared(text):
    """Figures differ between processors, so any number matches any other."""
    return " ".join(NUMBER.sub("0", text).split())


def is_printed(shown, output):
    """Three dots in the line that is shown stand for any text."""
    pieces = (as_compared(piece) for piece in shown.split("..."))
    pattern = ".*".join(map(re.escape, pieces))
    return any(re.fullmatch(pattern, as_compared(line)) for line in output.splitlines())


def run_commands(block, folder):
    for session in re.split(r"^\$ ", block.code, flags=re.MULTILINE)[1:]:
        command, *shown = session.splitlines()
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(f"$ {command}\n{done.stdout}")
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        for line in shown:
            assert line == "..." or is_printed(line, done.stdout), f"{command} lacks: {line}"


def follow(page, folder, available=()):
    """Runs the blocks that need nothing, or only what is `available`, such as "rknn"."""
    for block in blocks_of(page):
        named = re.match(r"(?:#|//) (\w+\.\w+)\n", block.code)
        if block.language == "console":
            assert block.mark in ("", "cxx", "rknn", "install", "hardware")
            if block.mark in ("", *available):
                run_commands(block, folder)
        elif block.language == "py":  # It needs a vendor's runtime, so only its syntax is checked.
            compile(block.code, page.name, "exec")
        else:
            (folder / (block.mark or named[1])).write_text(block.code)
