"""SiMa's MPK manifest, under the class and field names of its SDK.

Keys that have no field are kept in `extra`, so a manifest that is read and written stays equal.
"""

import json
import os
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from amble._core import mpk_batch_size, mpk_check, mpk_distribution, mpk_parse, mpk_read, write_text


@dataclass
class AFEMPKData:
    """The base of the manifest's objects."""

    extra: dict[str, Any] = field(default_factory=dict, kw_only=True, repr=False)
    # The fields that the JSON lacked, with the defaults that they got.
    _absent: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def _keys(cls) -> list[str]:
        return [item.name for item in fields(cls) if item.name not in ("extra", "_absent")]

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        known = {key: _read(cls, key, data) for key in cls._keys() if key in data}
        result = cls(**known, extra={key: data[key] for key in data if key not in known})
        result._absent = {
            key: _plain(getattr(result, key)) for key in cls._keys() if key not in known
        }
        return result

    def to_dict(self) -> dict[str, Any]:
        values = {key: _plain(getattr(self, key)) for key in self._keys()}
        return {
            key: value for key, value in values.items() if (key, value) not in self._absent.items()
        } | self.extra


@dataclass
class TensorTypeMPKData(AFEMPKData):
    """`scalar` is a type's name as NumPy spells it."""

    scalar: str
    shape: list[int]


@dataclass
class InOutNodesMPKData(AFEMPKData):
    """A buffer between plugins. `size` counts bytes."""

    name: str
    type: str = "buffer"
    size: int = 0


@dataclass
class ModelInputMPKData(AFEMPKData):
    name: str
    type: str = "buffer"
    size: int = 0
    input_range: list[float] | None = None


@dataclass
class ConfigParamsMPKData(AFEMPKData):
    """The base of each processor's settings."""


@dataclass
class EV74ConfigParamsMPKData(ConfigParamsMPKData):
    desired_batch_size: int = 1
    actual_batch_size: int = 1
    kernel: str = ""
    params: dict[str, Any] = field(default_factory=dict)


@dataclass
class APUConfigParamsMPKData(ConfigParamsMPKData):
    input_names: list[str] = field(default_factory=list)
    input_types: list[TensorTypeMPKData] = field(default_factory=list)
    output_types: list[TensorTypeMPKData] = field(default_factory=list)


@dataclass
class MLAConfigParamsMPKData(ConfigParamsMPKData):
    desired_batch_size: int = 1
    actual_batch_size: int = 1
    number_of_quads_to_user: int = 4


@dataclass
class PluginInputNodeMPKData(AFEMPKData):
    name: str
    size: int


@dataclass
class PluginResourcesMPKData(AFEMPKData):
    executable: str = ""


@dataclass
class PluginMPKData(AFEMPKData):
    """One stage. `processor` is "MLA", "EV74" or "A65"."""

    name: str
    sequence: int
    processor: str
    config_params: ConfigParamsMPKData
    input_nodes: list[PluginInputNodeMPKData]
    output_nodes: list[InOutNodesMPKData]
    type: str = "sgpProcess"
    resources: PluginResourcesMPKData | None = None


@dataclass
class AwesomeNetMPKData(AFEMPKData):
    """A whole manifest."""

    name: str
    model_path: str | None = None
    model_checksum: str | None = None
    sequence: int = 1
    model_sdk_version: str = ""
    input_nodes: list[ModelInputMPKData] = field(default_factory=list)
    plugins: list[PluginMPKData] = field(default_factory=list)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Checks only the types of the fields."""
        return cls.from_dict(json.loads(mpk_parse(text)))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def check(self) -> None:
        """Raises an Error that names the plugin whose sequence, nodes or sizes are at fault."""
        mpk_check(self.to_json())

    def get_actual_batch_size(self) -> int | None:
        """None if all plugins run on the A65. Logs a warning if they disagree."""
        size: int | None = mpk_batch_size(self.to_json())
        return size

    def get_plugins_backend_distribution(self) -> dict[str, int]:
        """The number of plugins on each of "MLA", "EV74" and "A65"."""
        return dict(mpk_distribution(self.to_json()))


_CONFIGS: dict[str, type[AFEMPKData]] = {
    "A65": APUConfigParamsMPKData,
    "EV74": EV74ConfigParamsMPKData,
    "MLA": MLAConfigParamsMPKData,
}

_CHILDREN: dict[tuple[type[AFEMPKData], str], type[AFEMPKData]] = {
    (APUConfigParamsMPKData, "input_types"): TensorTypeMPKData,
    (APUConfigParamsMPKData, "output_types"): TensorTypeMPKData,
    (AwesomeNetMPKData, "input_nodes"): ModelInputMPKData,
    (AwesomeNetMPKData, "plugins"): PluginMPKData,
    (PluginMPKData, "input_nodes"): PluginInputNodeMPKData,
    (PluginMPKData, "output_nodes"): InOutNodesMPKData,
    (PluginMPKData, "resources"): PluginResourcesMPKData,
}


def _read(parent: type[AFEMPKData], key: str, data: dict[str, Any]) -> Any:
    value = data[key]
    child = _CONFIGS[data["processor"]] if key == "config_params" else _CHILDREN.get((parent, key))
    if child is None or value is None:
        return value
    if isinstance(value, list):
        return [child.from_dict(item) for item in value]
    return child.from_dict(value)


def _plain(value: Any) -> Any:
    """The value in the types that JSON has. A compiler's numbers often come from NumPy."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.to_dict() if isinstance(value, AFEMPKData) else value


def read(path: str | os.PathLike[str]) -> AwesomeNetMPKData:
    """Reads and checks a `*_mpk.json`, or the one in a `*_mpk.tar.gz` or a folder."""
    return AwesomeNetMPKData.from_dict(json.loads(mpk_read(path)))


def write(net: AwesomeNetMPKData, path: str | os.PathLike[str]) -> None:
    """Checks a manifest and writes it as JSON."""
    net.check()
    write_text(path, net.to_json() + "\n")
