"""The toolchain `rknn`, which compiles a core for Rockchip's NPUs and simulates it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rknn.api import RKNN

from amble.toolchains.interface import Array, Build, Refusal, Simulator, Tensor
from amble.toolchains.rknn import build_log
from amble.toolchains.rknn.ranges import impose_ranges, qdq_ranges

_CHIPS = ("rk3562", "rk3566", "rk3568", "rk3576", "rk3588", "rv1103", "rv1106", "rv1126b")
# They only serve the few tensors that the compiler makes up, so more would be time lost.
_MOST_SAMPLES = 8


class _Input:
    """One input of the core. The NPU normalises a photo itself, and so takes plain pixels."""

    def __init__(self, name: str, shape: list[int], photo: dict[str, Any]) -> None:
        is_photo = photo.get("input") == name and not photo["channels_last"]
        channels = shape[1] if len(shape) > 1 else 1
        self.batch = shape[0]
        self.mean = photo["mean"] if is_photo else [0] * channels
        self.std = photo["std"] if is_photo else [1] * channels
        self.is_photo = is_photo
        is_map = len(shape) == 4
        stored = (shape[0], *shape[2:], shape[1]) if is_map else tuple(shape)
        self.tensor = Tensor(name, "uint8" if is_photo else "float32", stored, channels_last=is_map)

    def before_normalising(self, values: Array) -> Array:
        if not self.is_photo:
            return values
        mean, std = (np.array(x, np.float32)[:, None, None] for x in (self.mean, self.std))
        return np.asarray(values * std + mean)


def _write_dataset(parts: Path, inputs: list[_Input]) -> Path:
    """The list that the toolkit calibrates on: a line for each call, with a file for each input."""
    if not (parts / "calibration.npz").exists():
        raise Refusal("Rockchip's compiler needs typical inputs; give --calibrate some")
    columns = []
    with np.load(parts / "calibration.npz") as stacks:
        for index, each in enumerate(inputs):
            stack = stacks[f"arr_{index}"]
            calls = np.split(stack, len(stack) // each.batch)
            calls = calls[:: -(-len(calls) // _MOST_SAMPLES)]
            columns.append([f"sample_{call}_{index}.npy" for call in range(len(calls))])
            for name, values in zip(columns[-1], calls, strict=True):
                np.save(parts / name, each.before_normalising(values))
    lines = (" ".join(names) + "\n" for names in zip(*columns, strict=True))
    (parts / "dataset.txt").write_text("".join(lines))
    return parts / "dataset.txt"


def _require(step: Callable[..., int], *arguments: object, **options: object) -> None:
    """The toolkit reports some failures by a status, and others with a traceback as the message."""
    try:
        status = step(*arguments, **options)
        cause = f"status {status}"
    except ValueError as error:
        status, cause = -1, str(error).strip().rpartition("\n")[2]
    if status != 0:
        raise Refusal(
            f"Rockchip's {step.__name__} failed ({cause}); name a file in AMBLE_TOOLCHAIN_LOG to "
            "see the layer, and end the core before it with --cut"
        )


class Toolchain:
    target = "rk3588"
    takes_qdq = True

    def __init__(self, chip: str = "rk3588", /) -> None:
        self._chip = chip.lower()
        if self._chip not in _CHIPS:
            raise Refusal(f"there is no chip {chip!r}; use one of {', '.join(_CHIPS)}")

    def build(self, parts: Path) -> Build:
        cut = json.loads((parts / "cut.json").read_text())
        photo_file = parts / "preprocessing.json"
        photo = json.loads(photo_file.read_text()) if photo_file.exists() else {}
        inputs = [_Input(each["name"], each["shape"], photo) for each in cut["inputs"]]
        self._calibrate(parts, inputs)
        impose_ranges(parts / "core.quantization.cfg", qdq_ranges(parts / "core_qdq.onnx"))

        with build_log.capturing(parts / "build.log"):
            toolkit = RKNN(verbose=True)
            files = (parts / f"core.{kind}" for kind in ("model", "data", "quantization.cfg"))
            _require(toolkit.hybrid_quantization_step2, *map(str, files))
            _require(toolkit.export_rknn, str(parts / "core.rknn"))
        # With no target, this is the simulator. It cannot load an exported file.
        _require(toolkit.init_runtime)

        def simulate(arrays: list[Array]) -> list[Array]:
            return list(toolkit.inference(arrays, data_format=["nhwc"] * len(arrays)))

        tensors = [each.tensor for each in inputs]
        outputs = [Tensor(each["name"], "float32", tuple(each["shape"])) for each in cut["outputs"]]
        return Build(
            (parts / "core.rknn").read_bytes(),
            "rknn",
            Simulator(simulate, tensors, outputs, f"Rockchip's simulator of the {self._chip}"),
            tensors,
            outputs,
            build_log.cpu_layers((parts / "build.log").read_text(errors="replace")),
        )

    def _calibrate(self, parts: Path, inputs: list[_Input]) -> None:
        """Leaves core.model, core.data and core.quantization.cfg in the working folder."""
        dataset = _write_dataset(parts, inputs)
        scaling = {}
        if any(each.is_photo for each in inputs):
            scaling["mean_values"] = [each.mean for each in inputs]
            scaling["std_values"] = [each.std for each in inputs]
        # The device reads this from the program, as the runtime tells nothing about inputs.
        mark = "amble-inputs=" + ",".join(each.tensor.type for each in inputs) + ";"
        toolkit = RKNN()
        _require(toolkit.config, target_platform=self._chip, custom_string=mark, **scaling)
        _require(toolkit.load_onnx, str(parts / "core.onnx"))
        _require(toolkit.hybrid_quantization_step1, str(dataset))
        toolkit.release()
