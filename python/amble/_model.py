"""The whole pipeline: frames in, results out."""

import contextlib
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias, Unpack

import numpy as np

from amble._core import Model as CoreModel
from amble._core import Preprocessing, Task, TensorSpec, list_photos
from amble._decoder import FrameOptions, describe_task
from amble._device import Array, DeviceLike, LoadedProgram, open_model
from amble._errors import ArgumentError, Error
from amble._lifetime import close_after
from amble._opener import Engine, LoadOptions, PathLike, TaskLike, make_opener
from amble._photos import PhotoFile
from amble._postamble import Postamble
from amble._reading import Frame, PixelFormat
from amble._results import Results

WhenFull: TypeAlias = Literal["block", "refuse", "drop_oldest"]


@dataclass(frozen=True)
class _Recipe:
    """The arguments of `load`."""

    path: PathLike
    device: DeviceLike | None
    task: TaskLike | None
    engine: Engine
    postamble: Postamble | None
    allow_import: bool
    options: LoadOptions
    queue_depth: int
    when_full: WhenFull
    instances: int
    host_threads: int
    device_timeout: float
    witness: bool

    def open(self) -> CoreModel:
        opener = make_opener(
            self.path, self.task, self.engine, self.postamble, self.allow_import, self.options
        )
        running = (self.instances, self.host_threads, self.device_timeout, self.witness)
        return open_model(opener, self.device, self.queue_depth, self.when_full, *running)


def _photo_file(frame: Frame) -> PhotoFile | None:
    return PhotoFile.at(frame) if isinstance(frame, str | os.PathLike) else None


class Model:
    """Runs a model on a device, with the stages of different frames overlapping.

    Get one from `load`. Any number of threads may call it, and none holds the GIL while it waits.
    A forked process cannot use it, and must load its own.
    """

    def __init__(self, recipe: _Recipe) -> None:
        self._recipe = recipe
        self._core = recipe.open()
        self._photos: dict[int, list[PhotoFile | None]] = {}  # By job, if it was given a path.

    def __call__(
        self,
        image: Frame | None = None,
        format: PixelFormat | None = None,
        *,
        tensors: Sequence[Array] = (),
        **options: Unpack[FrameOptions],
    ) -> Results:
        """Runs a photo's path, a PIL image, or an array whose `format` is stated.

        Results are in the frame's pixels, after a photo has been turned upright by its EXIF data.
        `tensors` has the real values of each input that the frame does not fill.
        """
        images: list[Any] = [] if image is None and len(tensors) > 0 else [image]
        return self.wait(self.submit(images, format, tensors=tensors, **options))[0]

    def submit(
        self,
        images: Frame | list[Frame],
        format: PixelFormat | None = None,
        *,
        tensors: Sequence[Array] = (),
        lend: bool = False,
        **options: Unpack[FrameOptions],
    ) -> int:
        """Queues a frame, or a list of up to `batch` frames, and returns the job's number.

        The arrays have been read when this returns. With `lend`, a host thread reads the frames
        later, so they must stay unchanged until the job is collected.
        """
        frames = images if isinstance(images, list) else [images]
        photos = None
        for frame in frames:
            if type(frame) is not np.ndarray:  # Testing for a path would slow down every array.
                photos = [_photo_file(each) for each in frames]
                break
        job: int = self._core.submit(frames, format, tensors, lend, **options)
        if photos is not None:
            self._photos[job] = photos
        return job

    def wait(self, job: int, timeout: float | None = None) -> list[Results]:
        """Collects a job, with an entry for each of its frames, or raises its error.

        After a TimeoutError or Ctrl-C, the job can be waited for again.
        """
        try:
            results: list[Any] | None = self._core.wait(job, timeout)
        except Error:
            self._photos.pop(job, None)
            raise
        if results is None:
            raise TimeoutError(f"job {job} did not end within {timeout} seconds")
        if job in self._photos:
            for each, photo in zip(results, self._photos.pop(job), strict=False):
                each._photo = photo
        return results

    def stream(
        self,
        images: Iterable[Frame] | PathLike,
        format: PixelFormat | None = None,
        *,
        lend: bool = False,
        **options: Unpack[FrameOptions],
    ) -> Iterator[Results]:
        """Yields each frame's results in order, and keeps the queue full meanwhile.

        `images` is any iterable of frames, or the path of a folder of photos.
        If a frame cannot be read or run, the results of all the frames before it come first.
        `lend` is as for `submit`, so the iterable must not reuse one array.
        """
        jobs: deque[int] = deque()
        frames = iter(list_photos(images) if isinstance(images, str | os.PathLike) else images)
        failure: Exception | None = None
        try:
            while True:
                try:
                    jobs.append(self.submit(next(frames), format, lend=lend, **options))
                except StopIteration:
                    break
                except Exception as error:
                    failure = error
                    break
                if len(jobs) >= self._recipe.queue_depth:
                    yield self.wait(jobs.popleft())[0]
            while jobs:
                yield self.wait(jobs.popleft())[0]
            if failure is not None:
                raise failure
        except (Exception, GeneratorExit):
            # Outcomes are kept until they are collected.
            while jobs and not sys.is_finalizing():
                with contextlib.suppress(Error):
                    self.wait(jobs.popleft())
            raise

    def optimized(self) -> "Model":
        """The model with a derived decoder, unless a Postamble was given, even an empty one.

        `load` derives one already, so this differs only after `engine="onnxruntime"`.
        """
        if self._recipe.postamble is not None or self._recipe.engine != "onnxruntime":
            return self
        return Model(replace(self._recipe, engine="auto"))

    @property
    def path(self) -> PathLike:
        """As it was given to `load`."""
        return self._recipe.path

    @property
    def inputs(self) -> list[TensorSpec]:
        return list(self._core.inputs)

    @property
    def outputs(self) -> list[TensorSpec]:
        """The device's tensors that the decoder reads."""
        return list(self._core.outputs)

    @property
    def batch(self) -> int:
        return int(self._core.batch)

    @property
    def preprocessing(self) -> Preprocessing | None:
        """None for a model that does not read photos."""
        return self._core.preprocessing

    @property
    def task(self) -> Task:
        return self._core.task

    @property
    def class_count(self) -> int:
        """0 where the graph's shapes do not say, as for one that gives class numbers."""
        return int(self._core.class_count)

    @property
    def in_flight(self) -> int:
        return int(self._core.in_flight)

    def close(self) -> None:
        """Cancels the jobs in flight, waits for a device call, and stops the threads."""
        self._core.close()

    def __repr__(self) -> str:
        facts = [describe_task(self.task, self.class_count)]
        if self.preprocessing is not None:
            facts.append("input {}x{}".format(*self.preprocessing.size))
        if self.batch != 1:
            facts.append(f"batch {self.batch}")
        if isinstance(self._recipe.device, str):
            facts.append(f"on {self._recipe.device}")
        return f"<Model {os.fspath(self.path)!r}: {', '.join(facts)}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, exception: BaseException | None, _trace: object) -> None:
        close_after(self._core, exception)


def load(
    path: PathLike,
    device: DeviceLike | None = None,
    *,
    inputs: Sequence[TensorSpec] | None = None,
    outputs: Sequence[TensorSpec] | None = None,
    task: TaskLike | None = None,
    engine: Engine = "auto",
    using_postamble: Postamble | None = None,
    allow_import: bool = False,
    queue_depth: int = 4,
    when_full: WhenFull = "block",
    instances: int = 1,
    host_threads: int = 1,
    device_timeout: float = 60,
    witness: bool = True,
    **options: Unpack[LoadOptions],
) -> Model:
    """Opens a package or a vendor's build on a device, by default the emulator.

    An ONNX model runs as it is, in float on the host.

    `device` is a name as `--device` takes it, a function from a list of raw input buffers to a list
    of raw output buffers, or an object with a method `load`. `inputs` and `outputs` describe a
    function's buffers, where they differ from the model's. Unless `witness` is false, a device that
    describes its buffers is run on the package's witness photo, and is bound by that or refused.
    A Python kernel that a package names is imported only with `allow_import`.
    """
    if inputs is not None or outputs is not None:
        if not callable(device):
            raise ArgumentError(
                "`inputs` and `outputs` describe a function's buffers; give one as `device`"
            )
        device = LoadedProgram(device, inputs, outputs)
    opening = (path, device, task, engine, using_postamble, allow_import, options)
    running = (queue_depth, when_full, instances, host_threads, device_timeout, witness)
    return Model(_Recipe(*opening, *running))
