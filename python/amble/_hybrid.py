"""Composes device models and ONNX models into one that ONNX Runtime can run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, Unpack

from amble._compile import Calibration, CompileOptions, to_core_options
from amble._core import DeviceModel as CoreDeviceModel
from amble._core import HybridModel as CoreHybridModel
from amble._core import TensorSpec, parse_onnx, partition
from amble._errors import Error
from amble._source import PathLike

if TYPE_CHECKING:
    from onnx import ModelProto

    from amble._core import Layer, OnnxModel

MapMode: TypeAlias = Literal["minimal", "all_processors", "multi_pass"]
Shapes: TypeAlias = list[int] | list[list[int]]


def custom_op_library() -> str:
    """The path to give to `onnxruntime.SessionOptions.register_custom_ops_library`."""
    path = Path(__file__).parent / "lib" / "libamble_ops.so"
    if not path.exists():
        raise Error("this build of Amble has no custom operator; use the full one", "unsupported")
    return str(path)


def _from_proto(model: "ModelProto") -> "OnnxModel":
    import onnx  # Only this module needs it.

    if not isinstance(model, onnx.ModelProto):
        raise TypeError(f"a {type(model).__name__} is no onnx.ModelProto or amble.DeviceModel")
    return parse_onnx(model.SerializeToString())


def _to_proto(serialized: bytes) -> "ModelProto":
    import onnx

    return onnx.load_model_from_string(serialized)


def _one_or_all(shapes: list[list[int]]) -> Shapes:
    return shapes[0] if len(shapes) == 1 else shapes


class DeviceModel:
    """A quantized ONNX graph that runs on a target."""

    def __init__(self, quantized: "ModelProto", target: PathLike = "generic") -> None:
        self._core = CoreDeviceModel(_from_proto(quantized), os.fspath(target))

    @classmethod
    def _of(cls, core: CoreDeviceModel) -> Self:
        model = cls.__new__(cls)
        model._core = core
        return model

    @property
    def layers(self) -> list["Layer"]:
        return list(self._core.layers)

    @property
    def inputs(self) -> list[TensorSpec]:
        return list(self._core.inputs)

    @property
    def outputs(self) -> list[TensorSpec]:
        return list(self._core.outputs)

    @property
    def target(self) -> str:
        return str(self._core.target)

    @property
    def mode(self) -> str | None:
        """None until the model is mapped."""
        mode: str | None = self._core.mode
        return mode

    def map(self, target: PathLike, mode: MapMode = "all_processors") -> None:
        """Checks the layers and scales against a target, and records both arguments."""
        self._core.map(target, mode)

    def generate_inference_model(self, program_path: PathLike) -> "ModelProto":
        """Writes the program to a `.bin` file, and returns a model that runs it as one node."""
        return _to_proto(self._core.generate(program_path))


class HybridModel:
    """Sub-models, each fed by outputs of earlier ones. It keeps copies of them."""

    def __init__(
        self, models: Sequence["ModelProto | DeviceModel"] | None = None, name: str = "HybridModel"
    ) -> None:
        self._core = CoreHybridModel(name)
        for model in models or ():
            self.add(model)

    @classmethod
    def partition(
        cls, model: PathLike, calibrate: Calibration = (), **options: Unpack[CompileOptions]
    ) -> Self:
        """Splits and quantizes a model as `compile` does. Its inputs and outputs stay its own."""
        hybrid = cls()
        hybrid._core = partition(model, to_core_options(calibrate, options))
        return hybrid

    def add(self, model: "ModelProto | DeviceModel", inbound_names: Sequence[str] = ()) -> None:
        """Connects a model to the outputs of the named layers, or else to all that are open."""
        part = model._core if isinstance(model, DeviceModel) else _from_proto(model)
        self._core.add(part, inbound_names)

    @property
    def name(self) -> str:
        return str(self._core.name)

    @property
    def layers(self) -> list["Layer"]:
        return list(self._core.layers)

    @property
    def device_models(self) -> list[DeviceModel]:
        return [DeviceModel._of(core) for core in self._core.device_models]

    @property
    def input_shape(self) -> Shapes:
        """Without the batch. A list of shapes if there are several inputs."""
        return _one_or_all(self._core.input_shapes)

    @property
    def output_shape(self) -> Shapes:
        return _one_or_all(self._core.output_shapes)

    @property
    def output_layers(self) -> list[str]:
        """The layers whose outputs are open, in the order of the outputs."""
        return list(self._core.output_layers)

    def set_output_order(self, layer_names: Sequence[str]) -> None:
        """Takes `output_layers` in another order, which lasts until the next `add`."""
        self._core.set_output_order(layer_names)

    def get_layer(self, name: str) -> "Layer":
        return self._core.get_layer(name)

    def map(self, target: PathLike, mode: MapMode = "all_processors") -> None:
        """Maps every device model. An error names the one that fails."""
        self._core.map(target, mode)

    def compute_data_movement(self) -> list[dict[str, Any]]:
        """The "layer", "type" and "size" in bytes of each tensor that crosses."""
        return [
            {
                "layer": self.get_layer(layer),
                "type": "CPU to device" if to_device else "device to CPU",
                "size": size,
            }
            for layer, to_device, size in self._core.movements()
        ]

    def generate_inference_model(
        self, dirpath: PathLike = ".", prefix: str = "program"
    ) -> "ModelProto":
        """One ONNX model, whose custom nodes read the programs that this writes to `dirpath`."""
        return _to_proto(self._core.generate(dirpath, prefix))
