"""Amble: the host side of an NPU model, derived from its graph."""

from amble import mpk
from amble._compile import CompileOptions, compile
from amble._context import Context, RawModel, TensorInfo
from amble._convert import convert_model, verify, write_parts
from amble._core import (
    Layout,
    Preprocessing,
    Preprocessor,
    Region,
    RegionAxis,
    Task,
    TensorSpec,
    WitnessedTensor,
    WitnessReport,
    attach_program,
    convert,
    depad,
    make_layout,
    make_tiled_layout,
    pack,
    unpack,
    version,
)
from amble._decoder import DecodeOptions, Decoder, FrameOptions
from amble._device import Buffers, Device, LoadedProgram, Program, device_names, register_device
from amble._errors import ArgumentError, Error
from amble._evaluate import evaluate
from amble._hybrid import DeviceModel, HybridModel, custom_op_library
from amble._model import Model, load
from amble._opener import LoadOptions
from amble._photos import read_photo
from amble._postamble import Postamble
from amble._results import Results
from amble._witness import check_device

__version__: str = version()

__all__ = [
    "ArgumentError",
    "Buffers",
    "CompileOptions",
    "Context",
    "DecodeOptions",
    "Decoder",
    "Device",
    "DeviceModel",
    "Error",
    "FrameOptions",
    "HybridModel",
    "Layout",
    "LoadOptions",
    "LoadedProgram",
    "Model",
    "Postamble",
    "Preprocessing",
    "Preprocessor",
    "Program",
    "RawModel",
    "Region",
    "RegionAxis",
    "Results",
    "Task",
    "TensorInfo",
    "TensorSpec",
    "WitnessReport",
    "WitnessedTensor",
    "__version__",
    "attach_program",
    "check_device",
    "compile",
    "convert",
    "convert_model",
    "custom_op_library",
    "depad",
    "device_names",
    "evaluate",
    "load",
    "make_layout",
    "make_tiled_layout",
    "mpk",
    "pack",
    "read_photo",
    "register_device",
    "unpack",
    "verify",
    "write_parts",
]
