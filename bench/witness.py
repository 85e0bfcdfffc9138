"""Measures how the witness tells right devices from wrong ones, on the shared models.

The package is of the model's float parts. The device is the same core, in Amble's int8 form or in
float. It renames and reverses the outputs, and misreads the pixels in one way or in none.
Each cell is the mean correlation, then the lowest, then what the witness concluded.

Usage: bench/witness.py WORK_FOLDER [MODEL...]
"""

import json
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from models import FLAGS, SHARED, model_path, output_of

import amble

Array = np.typing.NDArray[Any]

NAMES = [
    "ultraface-rfb-320",
    "yunet-320",
    "blazeface",
    "mnist",
    "yolo11n-320",
    "yolox-nano",
    "pan-skin",
    "yolov8n-seg-320",
    "yolov5n",
]
MODELS = {
    **{name: FLAGS[name] for name in NAMES},
    "picodet-s-320": FLAGS["pan-skin"],
}
# What the device does to pixels of 0 to 255, before the model's own normalisation.
FAULTS: dict[str, Callable[[Array], Array]] = {
    "right": lambda pixels: pixels,
    "colours swapped": lambda pixels: pixels[..., ::-1],
    "divided by 255 again": lambda pixels: pixels / 255,
    "not divided": lambda pixels: pixels * 255,
    "-1 to 1 for 0 to 1": lambda pixels: 2 * pixels - 255,
    "0 to 1 for -1 to 1": lambda pixels: pixels / 2 + 127.5,
    "ImageNet on top": lambda pixels: (pixels / 255 - 0.45) / 0.225 * 255,
}


def build(name: str, folder: Path) -> tuple[Path, bytes, dict[str, Any]]:
    """The parts' package, the int8 core, and the preprocessing."""
    photos = sorted((SHARED / "photos/calibration").glob("*.jpg"))[:8]
    flags = [*MODELS[name], *(word for photo in photos for word in ("--calibrate", photo))]
    package = folder / f"{name}.amble"
    if not package.exists():
        output_of("compile", model_path(name), *flags, "--tolerance", 1, "-o", package)
    parts = folder / name / "decoder.amble"
    if not parts.exists():
        output_of("convert", model_path(name), *flags, "--to", "parts", "-o", parts.parent)
    with zipfile.ZipFile(package) as files:
        manifest = json.loads(files.read("amble.json"))
        stage = next(stage for stage in manifest["stages"] if stage["kind"] == "device")
        core = files.read(stage["file"])
    with zipfile.ZipFile(parts) as files:
        return parts, core, json.loads(files.read("amble.json"))["preprocessing"]


class Board:
    def __init__(self, core: bytes, settings: dict[str, Any]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.x64quantprecision", "1")
        self.session = onnxruntime.InferenceSession(core, options)
        self.settings = settings
        self.fault = FAULTS["right"]

    def has_tensors_of(self, other: "Board") -> bool:
        def names(session: onnxruntime.InferenceSession) -> set[str]:
            return {port.name for port in (*session.get_inputs(), *session.get_outputs())}

        return names(self.session) >= names(other.session)

    def load(self, _program: amble.Program) -> amble.LoadedProgram:
        shape = self.session.get_inputs()[0].shape
        if not self.settings["channels_last"]:
            shape = [shape[0], *shape[2:], shape[1]]
        ports = enumerate(self.session.get_outputs()[::-1])
        outputs = [amble.TensorSpec(f"out{i}", "float32", port.shape) for i, port in ports]
        return amble.LoadedProgram(self.run, [amble.TensorSpec("in", "uint8", shape)], outputs)

    def run(self, buffers: list[Array]) -> list[Array]:
        pixels = buffers[0].astype(np.float32)
        colours = pixels.reshape(*pixels.shape[:3], -1, min(3, pixels.shape[3]))
        mean, std = (np.float32(self.settings[key][: colours.shape[4]]) for key in ("mean", "std"))
        values = ((self.fault(colours) - mean) / std).reshape(pixels.shape)
        if not self.settings["channels_last"]:
            values = values.transpose(0, 3, 1, 2)
        return list(self.session.run(None, {self.session.get_inputs()[0].name: values})[::-1])


def cell(report: amble.WitnessReport) -> str:
    figures = [tensor.correlation for tensor in report.tensors if tensor.verdict != "flat"] or [0]
    return f"{np.mean(figures):.2f}, {min(figures):.2f}, {report.color if report.passed else 'no'}"


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    print("| Model |", " | ".join(FAULTS), "|")
    for name in sys.argv[2:] or MODELS:
        parts, core, settings = build(name, folder)
        in_float = Board((parts.parent / "core.onnx").read_bytes(), settings)
        for kind, board in [("int8", Board(core, settings)), ("float", in_float)]:
            if not board.has_tensors_of(in_float):
                print(f"| {name}, {kind} | cut elsewhere than the parts |")
                continue
            cells = []
            for board.fault in FAULTS.values():
                cells.append(cell(amble.check_device(parts, board)))
            print(f"| {name}, {kind} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
