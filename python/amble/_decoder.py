"""The decoder, for those who keep their vendor's runtime."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from amble._core import Decoder as CoreDecoder
from amble._core import Task
from amble._opener import Engine, Fit, LoadOptions, PathLike, TaskLike, make_opener
from amble._postamble import Postamble
from amble._results import Results


class DecodeOptions(TypedDict, total=False):
    """The keywords that may change on each call of a Decoder or a Model."""

    conf: float  # A detection's score must be above this. 0.25 by default.
    iou: float  # NMS drops a box that overlaps a better one by more. 0.45 by default.
    class_conf: Sequence[float] | Mapping[Any, float]  # Replaces `conf`, as in {"person": 0.5}.
    classes: str | int | Sequence[str | int]  # Names or numbers. Other classes are dropped.
    multi_label: bool  # Every passing class of a row counts, not only its best.
    class_agnostic: bool  # NMS also compares boxes of different classes.
    max_detections: int  # 300 by default.
    masks: bool  # False skips the masks.
    source: tuple[int, int]  # (width, height) of the frame, to get results in its pixels.
    fit: Fit  # How that frame was fitted to the network's input. A Decoder assumes letterbox.
    sample: int  # The frame to decode, where the buffers hold a batch.
    area: tuple[int, int, int, int]  # (x, y, width, height): the part of the frame that is shown.
    turn: int  # Degrees that this part is turned clockwise first: 90, 180 or 270.


class FrameOptions(DecodeOptions, total=False):
    """A Model's keywords, which also say what the codes of a YUV frame mean."""

    matrix: Literal["bt601", "bt709"]  # "bt601" by default. HD cameras mostly use "bt709".
    full_range: bool  # Black to white is 0 to 255, and not 16 to 235.


def describe_task(task: Task, class_count: int) -> str:
    """As "detect, 80 classes", for a repr."""
    count = class_count or len(task.labels)
    return f"{task.kind}, {count} class{'' if count == 1 else 'es'}" if count else str(task.kind)


class Decoder(CoreDecoder):
    """Turns a device's raw output buffers into results: `Decoder(model)(buffers, conf, iou)`.

    `model` is a package, a vendor's build, or an ONNX file together with `tensors`. Calls release
    the GIL. Threads that share one decoder take turns, so give each its own.
    """

    def __init__(
        self,
        model: PathLike,
        task: TaskLike | None = None,
        engine: Engine = "auto",
        *,
        using_postamble: Postamble | None = None,
        allow_import: bool = False,
        **options: Unpack[LoadOptions],
    ) -> None:
        super().__init__(make_opener(model, task, engine, using_postamble, allow_import, options))
        self._path = os.fspath(model)

    if TYPE_CHECKING:  # The extension's method runs, but its stub cannot name this Results.

        def __call__(
            self, buffers: Sequence[Any], conf: float = 0.25, iou: float = 0.45, **options: Any
        ) -> Results: ...

    def __repr__(self) -> str:
        task = describe_task(self.task, self.class_count)
        return f"<Decoder {self._path!r}: {task}, from buffers of {self.buffer_sizes} bytes>"
