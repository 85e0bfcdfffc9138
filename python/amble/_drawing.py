"""Draws results on a picture, with Pillow."""

import colorsys
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from amble._device import Array
from amble._errors import ArgumentError

if TYPE_CHECKING:
    from amble._results import Results

Color: TypeAlias = tuple[int, int, int]
Skeleton: TypeAlias = Sequence[tuple[int, int]]
Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

NO_CLASS = 0xFFFF
VISIBLE = 0.5  # A keypoint with less confidence is not drawn.
# Pillow's own font has little more than ASCII, so these are tried for other letters.
WIDER_FONTS = ("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc")


def _limbs(*chains: Sequence[int]) -> Skeleton:
    return [limb for chain in chains for limb in zip(chain, chain[1:], strict=False)]


# A model does not say which of its keypoints are joined. These are the usual orders, by the number
# of points: a person as COCO labels one, and a hand from the wrist along each finger.
SKELETONS = {
    17: _limbs((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12)),
    21: _limbs(*((0, *range(first, first + 4)) for first in (1, 5, 9, 13, 17))),
}


def color_of(number: int) -> Color:
    # Steps of the golden angle keep the hues of nearby numbers apart.
    red, green, blue = colorsys.hsv_to_rgb((0.33 + abs(number) * 0.618034) % 1, 0.75, 240)
    return round(red), round(green), round(blue)


def one_line(words: str) -> str:
    return "".join(c if c.isprintable() else " " for c in words)


def _points(values: ArrayLike) -> list[tuple[float, float]]:
    """Keeps any coordinates, NaN included, in a range that Pillow can draw."""
    bounded = np.clip(np.nan_to_num(np.asarray(values, float)), -1e5, 1e5)
    return [(x, y) for x, y in bounded.tolist()]


@functools.cache
def _font(name: str | None, size: int) -> Font | None:
    """Pillow's own font for None, or else the system's font of that name if it is installed."""
    try:
        return ImageFont.load_default(size) if name is None else ImageFont.truetype(name, size)
    except OSError:
        return None


@functools.cache
def _has_letter(font: Font, letter: str) -> bool:
    return bytes(font.getmask(letter)) != bytes(font.getmask("\uffff"))  # No font has the second.


def _font_for(words: str, size: int) -> Font | None:
    for name in (None, *WIDER_FONTS):
        font = _font(name, size)
        if font is not None and all(_has_letter(font, letter) for letter in words):
            return font
    return _font(None, size)


class Canvas:
    """Draws on an RGB picture in place, with lines and letters that suit its size."""

    def __init__(self, picture: Image.Image) -> None:
        self.picture = picture
        self._pen = ImageDraw.Draw(picture)
        self._width = max(1, (picture.width + picture.height + 300) // 600)
        self._line_height = 10 + 5 * self._width
        self._listed = 0

    def tint(self, mask: Array, color: Color, corner: tuple[int, int] = (0, 0)) -> None:
        if mask.size > 0:
            self.picture.paste(color, corner, Image.fromarray(np.uint8(128) * (mask != 0)))

    def list_entry(self, words: str, color: Color) -> None:
        """Adds a line to a list at the top left."""
        self._caption(words, color, 0, self._listed * self._line_height)
        self._listed += 1

    def outline(self, corners: ArrayLike, words: str, color: Color) -> None:
        points = _points(corners)
        self._pen.line([*points, *points[:2]], color, self._width, joint="curve")
        self._caption(words, color, points[0][0], points[0][1] - self._line_height)

    def pose(self, keypoints: Array, skeleton: Skeleton | None = None) -> None:
        """`keypoints` has a row of x, y and perhaps a confidence for each point."""
        sure = (keypoints[:, 2:] >= VISIBLE).all(axis=1)
        shown = np.asarray(sure & np.isfinite(keypoints).all(axis=1))
        points = _points(keypoints[:, :2])
        for start, end in SKELETONS.get(len(points), ()) if skeleton is None else skeleton:
            if shown[start] and shown[end]:
                self._pen.line([points[start], points[end]], color_of(end), self._width + 1)
        for number in np.flatnonzero(shown).tolist():
            self._pen.circle(points[number], self._width + 2, color_of(number))

    def _caption(self, words: str, color: Color, x: float, y: float) -> None:
        """Moves the caption as far as it must to stay on the picture."""
        words = one_line(words)
        font = _font_for(words, self._line_height * 3 // 4)
        width = self._pen.textlength(words, font) + 6
        x, y = round(max(0, min(x, self.picture.width - width))), round(max(0, y))
        self._pen.rectangle((x, y, x + width, y + self._line_height - 1), color)
        self._pen.text((x + 3, y + 1), words, "black", font)


def _check_skeleton(skeleton: Skeleton, count: int) -> None:
    pairs = all(np.shape(limb) == (2,) and np.asarray(limb).dtype.kind in "iu" for limb in skeleton)
    if not pairs or not all(0 <= point < count for limb in skeleton for point in limb):
        raise ArgumentError(
            f"the skeleton must be pairs of keypoint numbers; the model has {count} keypoints, "
            "which are numbered from 0"
        )


def _draw_detections(
    canvas: Canvas, results: "Results", captions: list[str], skeleton: Skeleton | None
) -> None:
    colors = [color_of(number) for number in results.classes.tolist()]
    corners, keypoints = results.corners, results.keypoints
    if skeleton is not None:
        _check_skeleton(skeleton, keypoints.shape[1])
    for index in range(len(results)) if results.has_masks else ():
        corner, pixels = results.mask_window(index)
        canvas.tint(pixels, colors[index], corner)
    # The best comes last, so that it lies on top.
    for index in np.argsort(results.scores, kind="stable").tolist():
        canvas.outline(corners[index], captions[index], colors[index])
        if keypoints.size > 0:
            canvas.pose(keypoints[index], skeleton)


def _draw_regions(canvas: Canvas, results: "Results") -> None:
    class_map = results.class_map
    assert class_map is not None
    present = np.flatnonzero(np.bincount(class_map.ravel())[:NO_CLASS]).tolist()
    palette = np.zeros((NO_CLASS + 1, 4), np.uint8)
    for number in present:
        palette[number] = (*color_of(number), 128)
    cover = Image.fromarray(palette.take(np.asarray(class_map), axis=0))
    canvas.picture.paste(cover, mask=cover)
    for number in present:
        canvas.list_entry(results.class_name(number), color_of(number))


def draw(results: "Results", picture: Image.Image, skeleton: Skeleton | None = None) -> None:
    """Draws on an RGB picture in place. It must be the frame that the results are for."""
    if results.task == "raw":
        raise ArgumentError("the task raw has nothing to draw; use `tensors`, or give a task")
    if results.task != "classify" and picture.size != results.size:
        raise ArgumentError(
            f"the results are for a frame of {results.size[0]}x{results.size[1]}, but the picture "
            f"is {picture.width}x{picture.height}; draw on the frame that the model was given, "
            "and give a Decoder that frame's size as `source`"
        )
    canvas = Canvas(picture)
    scored = zip(results.labels, results.scores.tolist(), strict=True)
    captions = [f"{label} {score:.2f}" for label, score in scored]
    if results.task == "detect":
        _draw_detections(canvas, results, captions, skeleton)
    elif results.task == "segment":
        _draw_regions(canvas, results)
    else:
        for words, number in zip(captions, results.classes.tolist(), strict=True):
            canvas.list_entry(words, color_of(number))
