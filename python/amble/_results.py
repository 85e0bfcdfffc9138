"""One frame's results. The extension holds their data, and this adds what Python users expect."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, cast

import numpy as np

from amble import _core
from amble._device import Array
from amble._errors import ArgumentError, Error
from amble._photos import PhotoFile
from amble._reading import Frame, PixelFormat

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_SHOWN = 6  # Entries of a list in a repr.
NOTEBOOK_SIDE = 1280  # A notebook stores every picture that it shows, so larger ones are shrunk.


def _listed(entries: Sequence[str]) -> str:
    rest = [f"and {len(entries) - MOST_SHOWN} more"] if len(entries) > MOST_SHOWN else []
    return ", ".join([*entries[:MOST_SHOWN], *rest]) or "nothing"


class Results(_core.Results):  # type: ignore[misc, unused-ignore]
    """One frame's results. Later calls leave its arrays as they are, and it holds no pixels.

    A detector's or a classifier's results are a sequence. Indexing takes a number, a slice, a
    boolean mask or a list of numbers, and like iterating it gives new Results.
    """

    # The extension makes the objects, and leaves this unset.
    __slots__ = ("_photo",)
    _photo: PhotoFile | None

    @property
    def _source(self) -> PhotoFile | None:
        return getattr(self, "_photo", None)

    @property
    def path(self) -> str | None:
        """The photo's path, if the model was given one."""
        return None if self._source is None else self._source.given

    @property
    def corners(self) -> Array:
        """Nx4x2: the corners of each box, clockwise, and turned by its angle if it has one."""
        corners: Array = self.boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        if self.angles.size == 0:
            return corners
        cos, sin = np.cos(self.angles), np.sin(self.angles)
        turns = np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)
        centres = corners.mean(axis=1, keepdims=True)
        return np.asarray(centres + (corners - centres) @ turns)

    @property
    def box(self) -> Array:
        """The box of a single detection, as indexing by a number or iterating gives one."""
        if self.task != "detect":
            raise AttributeError(f"results of the task {self.task} have no box")
        return np.asarray(self._only(self.boxes, "box", "boxes"))

    @property
    def score(self) -> float:
        """The score of a single result."""
        return float(self._only(self.scores, "score", "scores"))

    @property
    def label(self) -> str:
        """The label of a single result."""
        return str(self._only(self.labels, "label", "labels"))

    def _only(self, values: Any, one: str, many: str) -> Any:
        if len(values) != 1:
            raise AttributeError(
                f"`{one}` is for a single result, but these are {len(values)}; use `{many}`, or "
                f"pick one as in results[0].{one}"
            )
        return values[0]

    def _require_entries(self) -> None:
        if self.task in ("segment", "raw"):
            field = "class_map" if self.task == "segment" else "tensors"
            raise ArgumentError(
                f"results of the task {self.task} are no list to index or filter; use `{field}`"
            )

    def __getitem__(self, key: SupportsIndex | slice | Sequence[int] | Array) -> "Results":
        self._require_entries()
        # NumPy would take a lone truth value as a new axis, and so select everything or nothing.
        if isinstance(key, bool | np.bool_ | str):
            raise TypeError(
                f"results cannot be indexed by {key!r}; to select by name, use "
                "results.filter(classes=['person'])"
            )
        if isinstance(key, int) and not -len(self) <= key < len(self):
            raise IndexError(f"there are {len(self)} results, so none is number {key}")
        indices = np.atleast_1d(np.arange(len(self))[key])
        if indices.ndim != 1:
            raise IndexError("results have one axis; give one index, mask or list of indices")
        selected = cast(Results, _core.select_results(self, indices.tolist()))
        selected._photo = self._source
        return selected

    def __iter__(self) -> Iterator["Results"]:
        self._require_entries()
        return (self[index] for index in range(len(self)))

    def filter(
        self, *, conf: float | None = None, classes: str | int | Iterable[str | int] | None = None
    ) -> "Results":
        """The results whose score is above `conf`, and whose class is among `classes`."""
        self._require_entries()
        keep = np.ones(len(self), bool)
        if conf is not None:
            keep &= self.scores > conf
        if classes is not None:
            keep &= np.isin(self.classes, _core.class_numbers(self, classes=classes))
        return self[keep]

    def to_json(self, *, input: str | os.PathLike[str] | None = None, frame: int = 0) -> str:
        """The line that `amble run --json` prints. `input` is by default the photo's path."""
        return str(_core.results_json(self, (self.path or "") if input is None else input, frame))

    def plot(
        self,
        image: Frame | None = None,
        format: PixelFormat | None = None,
        *,
        skeleton: Sequence[tuple[int, int]] | None = None,
        matrix: Literal["bt601", "bt709"] = "bt601",
        full_range: bool = False,
    ) -> "Image":
        """Draws the results on a copy of their frame, and returns that as a PIL image.

        Give the frame as the model was given it. A photo that came as a path is read again.
        `skeleton` has the pairs of keypoints to join. By default, 17 keypoints are joined as COCO's
        person, and 21 as a hand.
        """
        import PIL.Image

        from amble._drawing import draw

        if image is not None:
            pixels = _core.frame_as_rgb(image, format, matrix=matrix, full_range=full_range)
        elif self._source is not None:
            pixels = self._source.read_again()
        else:
            raise ArgumentError(
                "results do not keep their frame, so give it again: results.plot(image) for a PIL "
                "image, or results.plot(array, 'bgr') with the array's format"
            )
        picture = PIL.Image.fromarray(pixels)
        draw(self, picture, skeleton)
        return picture

    def to_supervision(self) -> Any:
        """A copy as `supervision.Detections`, or for a classifier `supervision.Classifications`.

        A segmenter gives a detection for each class that has any pixels. Keypoints go with their
        detections, and `supervision.KeyPoints.from_detections` takes them out.
        """
        from amble._supervision import convert

        return convert(self)

    def _repr_jpeg_(self) -> bytes | None:
        """A notebook shows this picture, or the repr where there is no photo to draw on."""
        try:
            picture = self.plot()
        except Error:
            return None
        picture.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=90)
        return encoded.getvalue()

    def __repr__(self) -> str:
        frame = " in {}x{}".format(*self.size) if self.task in ("detect", "segment") else ""
        if self.task == "raw":
            entries = [
                f"{name} {array.dtype} {array.shape}" for name, array in self.tensors.items()
            ]
        elif self.task == "segment":
            pixels = self.size[0] * self.size[1]
            areas = sorted(_core.region_areas(self), key=lambda area: -area[1])
            entries = [f"{self.class_name(number)} {area / pixels:.1%}" for number, area in areas]
        elif self.task == "classify":
            entries = [f"{one.label} {one.score:.2f}" for one in self]
        elif len(self) == 1:
            entries = [
                f"{self.label} {self.score:.2f} at {self.box.astype(float).round(1).tolist()}"
            ]
        else:
            counts: Counter[str] = Counter(self.labels)
            entries = [f"{count} {label}" for label, count in counts.most_common()]
        return f"<Results of {self.task}{frame}: {_listed(entries)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and _core.same_results(self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        return unpack_results, (_core.pack_results(self), self._source)


def unpack_results(packed: bytes, photo: PhotoFile | None = None) -> Results:
    """Reads what a pickle or the library's `pack_results` holds. Pickles name this function."""
    results = cast(Results, _core.unpack_results(packed))
    results._photo = photo
    return results


_core.set_results_class(Results)
