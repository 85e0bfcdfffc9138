"""The low-level flow: raw buffers in, raw buffers out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from amble._core import Model, Opener, TensorSpec
from amble._device import Array, DeviceLike, open_device, open_model
from amble._lifetime import close_after


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as the device stores it. `shape` and `padding` have the axes in memory's order."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    padding: list[tuple[int, int]] | None  # None for a layout in blocks or tiles.
    scale: float | list[float]
    zero_point: int | list[int]
    spec: TensorSpec  # For amble.unpack, amble.pack and amble.Preprocessor.

    @classmethod
    def of(cls, spec: TensorSpec) -> Self:
        layout = (spec.buffer_shape, spec.buffer_padding)
        return cls(spec.name, spec.dtype, *layout, spec.scale, spec.zero_point, spec)

    @property
    def size(self) -> int:
        """The bytes of the buffer, padding included."""
        return int(self.spec.nbytes)

    @property
    def unpadded_shape(self) -> tuple[int, ...]:
        """`shape` less its padding, or for blocks and tiles the logical shape."""
        if self.padding is None:
            return tuple(self.spec.shape)
        return tuple(n - sum(sides) for n, sides in zip(self.shape, self.padding, strict=True))


class RawModel:
    """A model between its device's raw input buffers and raw output buffers."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def inputs(self) -> list[TensorInfo]:
        return [TensorInfo.of(spec) for spec in self._model.inputs]

    def outputs(self) -> list[TensorInfo]:
        return [TensorInfo.of(spec) for spec in self._model.outputs]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """Takes a buffer for each input, and returns new ones that hold the outputs."""
        return list(self._model.run_raw(inputs))

    def close(self) -> None:
        self._model.close()

    def __repr__(self) -> str:
        return f"<RawModel from {self._model.inputs} to {self._model.outputs}>"


class Context:
    """Loads models onto one device, by default the emulator, and closes them with itself."""

    def __init__(self, device: DeviceLike | None = None) -> None:
        self._device = open_device(device) if isinstance(device, str) else device
        self._given_device = device
        self._models: list[RawModel] = []

    def load_model(self, path: str | os.PathLike[str]) -> RawModel:
        """Opens a package or a vendor's build."""
        model = open_model(Opener(path, None, "auto", None), self._device)
        self._models.append(RawModel(model))
        return self._models[-1]

    def release(self) -> None:
        while self._models:
            self._models.pop().close()

    def __repr__(self) -> str:
        device = "the default device" if self._given_device is None else repr(self._given_device)
        return f"<Context on {device}, models loaded: {len(self._models)}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, exception: BaseException | None, _trace: object) -> None:
        while self._models:
            close_after(self._models.pop()._model, exception)
