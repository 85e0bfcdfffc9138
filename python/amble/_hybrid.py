"""Composes device models and ONNX models into one that ONNX Runtime can run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, Unpack

import numpy as np

from amble._compile import Calibration, CompileOptions, to_core_options
from amble._core import DeviceModel as CoreDeviceModel
from amble._core import HybridModel as CoreHybridModel
from amble._core import TensorSpec, hybrid_from_package, parse_onnx, partition
from amble._errors import Error
from amble._opener import PathLike

if TYPE_CHECKING:
    from onnx import ModelProto, TensorShapeProto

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


def _to_proto(serialized: bytes, batch_name: str) -> "ModelProto":
    """The exported model. The library writes a symbolic batch with no name, so this names it."""
    import onnx

    model = onnx.load_model_from_string(serialized)
    for batch in _batches(model):
        if not batch.HasField("dim_value"):
            batch.dim_param = batch_name
    return model


def _one_or_all(shapes: list[list[int]]) -> Shapes:
    return shapes[0] if len(shapes) == 1 else shapes


def _batches(model: "ModelProto") -> list["TensorShapeProto.Dimension"]:
    """The first size of each input."""
    return [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim[:1]]


def _batch_name(model: "ModelProto") -> str:
    return next((str(batch.dim_param) for batch in _batches(model) if batch.dim_param), "N")


@dataclass(frozen=True)
class HybridOutput:
    """A value that no sub-model reads. `shape` has the batch, and None for a size that is open."""

    name: str
    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]
    _layer: "Layer | None" = field(repr=False, compare=False)

    def producer(self) -> "Layer | None":
        """The layer that writes it. None for an input or a constant that is handed through."""
        return self._layer

    def consumers(self) -> tuple["Layer", ...]:
        """Always empty, as that is what makes a value an output."""
        return ()


class DeviceModel:
    """A quantized ONNX graph that runs on a target."""

    def __init__(self, quantized: "ModelProto", target: PathLike = "generic") -> None:
        self._core = CoreDeviceModel(_from_proto(quantized), os.fspath(target))
        self._batch_name = _batch_name(quantized)

    @classmethod
    def _of(cls, core: CoreDeviceModel, batch_name: str) -> Self:
        model = cls.__new__(cls)
        model._core = core
        model._batch_name = batch_name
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

    def __repr__(self) -> str:
        return f"<DeviceModel for {self.target!r}, layers: {len(self.layers)}>"

    def map(self, target: PathLike, mode: MapMode = "all_processors") -> None:
        """Checks the layers and scales against a target, and records both arguments."""
        self._core.map(target, mode)

    def generate_inference_model(self, program_path: PathLike) -> "ModelProto":
        """Writes the program to a `.bin` file, and returns a model that runs it as one node."""
        return _to_proto(self._core.generate(program_path), self._batch_name)


class HybridModel:
    """Sub-models, each fed by outputs of earlier ones. It keeps copies of them."""

    def __init__(
        self, models: Sequence["ModelProto | DeviceModel"] | None = None, name: str = "HybridModel"
    ) -> None:
        self._core = CoreHybridModel(name)
        self._batch_name = ""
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

    @classmethod
    def from_package(cls, package: PathLike) -> Self:
        """The stages of a package that `compile` wrote, as `amble convert --to onnx` takes them."""
        hybrid = cls()
        hybrid._core = hybrid_from_package(package)
        return hybrid

    def add(self, model: "ModelProto | DeviceModel", inbound_names: Sequence[str] = ()) -> None:
        """Connects a model to the outputs of the named layers, or else to all that are open."""
        part = model._core if isinstance(model, DeviceModel) else _from_proto(model)
        self._core.add(part, inbound_names)
        if not self._batch_name:
            self._batch_name = (
                model._batch_name if isinstance(model, DeviceModel) else _batch_name(model)
            )

    @property
    def name(self) -> str:
        return str(self._core.name)

    @property
    def layers(self) -> list["Layer"]:
        return list(self._core.layers)

    @property
    def device_models(self) -> list[DeviceModel]:
        return [DeviceModel._of(core, self._batch_name) for core in self._core.device_models]

    @property
    def akida_models(self) -> list[DeviceModel]:
        """BrainChip's name for `device_models`."""
        return self.device_models

    @property
    def outputs(self) -> list[HybridOutput]:
        """The values that no sub-model reads, in the order of the exported model's outputs."""
        layers = {layer.name: layer for layer in self.layers}
        return [
            HybridOutput(
                spec.name,
                tuple(size if size >= 0 else None for size in spec.shape),
                np.dtype(spec.dtype),
                layers.get(layer),
            )
            for spec, layer in zip(self._core.outputs, self.output_layers, strict=True)
        ]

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

    def __repr__(self) -> str:
        on_device = sum(layer.on_device for layer in self.layers)
        return f"<HybridModel {self.name!r}, layers: {len(self.layers)}, on a device: {on_device}>"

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
        model = _to_proto(self._core.generate(dirpath, prefix), self._batch_name)
        model.graph.name = self.name or model.graph.name
        return model
