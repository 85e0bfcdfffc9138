"""What is known to be in each photo, whichever kind of file it came from."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from amble._errors import Error
from amble._eval.masks import Mask, Size
from amble._photos import orientation_of


@dataclass
class Label:
    """One object, one class's region, or the class of a whole photo."""

    category: int
    box: list[float] | None = None  # x, y, width and height, in pixels.
    mask: Mask | None = None
    keypoints: list[float] = field(default_factory=list)  # x, y and visibility for each.
    area: float | None = None
    crowd: bool = False  # Detections on a crowd count neither for nor against a model.


@dataclass
class Example:
    photo: Path
    size: Size  # Upright.
    labels: list[Label] = field(default_factory=list)
    unlabelled: Mask | None = None  # The pixels of a class map that do not count.


@dataclass
class Truth:
    path: Path
    categories: dict[int, str]  # Names by id, in the order given. A name may be empty.
    examples: list[Example]
    from_zero: bool  # Whether the ids are meant as a model's class numbers.

    def labels(self) -> Iterator[Label]:
        return (label for example in self.examples for label in example.labels)

    def name(self, category: int) -> str:
        return self.categories[category] or f"class {category}"


def bad_truth(message: str) -> Error:
    return Error(message, "io")


def quoted(path: Path | str) -> str:
    return f"'{os.fspath(path)}'"


def some(names: Iterable[Path | str], most: int = 3) -> str:
    """As in "'a', 'b', 'c' and 4 more"."""
    every = [quoted(name) for name in names]
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count} {noun}{ending}"


@contextlib.contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as picture:
            yield picture
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise bad_truth(
            f"{quoted(path)} is not a picture, or is damaged ({error}); remove it"
        ) from None


def _is_stored_sideways(picture: Image.Image) -> bool:
    if picture.format == "PNG":  # Its EXIF data may come after the pixels.
        picture.load()
    return orientation_of(picture) >= 5


def upright_size(photo: Path) -> Size:
    with open_picture(photo) as picture:
        width, height = picture.size
        return (height, width) if _is_stored_sideways(picture) else (width, height)


def require_size(example: Example, stated: Size, source: Path) -> None:
    """Labels that were drawn on a photo of another size would all lie in the wrong place."""
    if stated == example.size:
        return
    with open_picture(example.photo) as picture:
        turned = _is_stored_sideways(picture) and stated == picture.size
    remedy = (
        "its EXIF data turns it, so the labels may be for the photo on its side; remove the "
        "photo's orientation tag if they are, and else correct the size"
        if turned
        else "use the photos that were labelled, at their size"
    )
    raise bad_truth(
        f"{quoted(source)} is for a photo of {stated[0]}x{stated[1]}, but {quoted(example.photo)} "
        f"is {example.size[0]}x{example.size[1]}; {remedy}"
    )
