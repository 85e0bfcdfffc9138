"""Draws a photo's truth beside what each model found in it."""

import colorsys
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from amble._eval import masks
from amble._eval.found import CONFIDENT
from amble._eval.scores import Run, Scores
from amble._eval.truth import Example, open_picture

PANEL_SIDE = 800  # Of the photo's longer side.
LINE_HEIGHT = 18
NO_CATEGORY = (200, 200, 200)


def _colour(category: int | None) -> tuple[int, int, int]:
    if category is None:
        return NO_CATEGORY
    # Steps of the golden angle keep the hues of nearby categories apart.
    red, green, blue = colorsys.hsv_to_rgb((0.33 + category * 0.618034) % 1, 0.75, 240)
    return int(red), int(green), int(blue)


class _Panel:
    """One copy of the photo. Its methods take the photo's own pixels."""

    def __init__(self, photo: Image.Image, example: Example, title: str) -> None:
        self.title = title
        self.image = photo.copy()
        self._scale = photo.width / example.size[0]
        self._pen = ImageDraw.Draw(self.image)
        self._font = ImageFont.load_default(LINE_HEIGHT - 4)
        self._lines = 0

    def tint(self, mask: masks.Mask | None, category: int | None) -> None:
        if mask is not None:
            cover = Image.fromarray(masks.pixels_of(mask) * np.uint8(128))
            self.image.paste(_colour(category), mask=cover.resize(self.image.size))

    def caption(self, words: str, category: int | None, corner: Sequence[float] = ()) -> None:
        """Without a corner, captions form a list at the top left."""
        x, y = corner or (0, self._lines * LINE_HEIGHT)
        self._lines += not corner
        width = self._pen.textlength(words, self._font) + 4
        x, y = max(0, min(x, self.image.width - width)), max(0, y)
        self._pen.rectangle((x, y, x + width, y + LINE_HEIGHT), _colour(category))
        self._pen.text((x + 2, y), words, "black", self._font)

    def outline(self, corners: Sequence[Sequence[float]], words: str, category: int | None) -> None:
        points = [(x * self._scale, y * self._scale) for x, y in corners]
        self._pen.line([*points, points[0]], _colour(category), 2)
        self.caption(words, category, (points[0][0], points[0][1] - LINE_HEIGHT))

    def dots(self, points: Sequence[Sequence[float]]) -> None:
        for number, (x, y, *shown) in enumerate(points):
            if not shown or shown[0] >= 0.5:
                self._pen.circle((x * self._scale, y * self._scale), 3, _colour(number))


def _one_line(name: str) -> str:
    return "".join(c if c.isprintable() else " " for c in name)


def _draw_truth(panel: _Panel, run: Run, example: Example) -> None:
    wanted = set(run.categories)
    labels = [label for label in example.labels if label.category in wanted]
    for label in labels:
        panel.tint(label.mask, label.category)
    for label in labels:
        name = _one_line(run.truth.name(label.category)) + (" (crowd)" if label.crowd else "")
        if label.box is None:
            panel.caption(name, label.category)
            continue
        x, y, w, h = label.box
        panel.outline([(x, y), (x + w, y), (x + w, y + h), (x, y + h)], name, label.category)
        panel.dots(np.reshape(label.keypoints, (-1, 3)).tolist())


def _draw_found(panel: _Panel, run: Run, place: int) -> None:
    found = run.findings[place]
    detects = run.traits.kind == "detect"
    shown = [i for i in range(len(found.classes)) if not detects or found.scores[i] >= CONFIDENT]
    for index in shown if found.masks else ():
        panel.tint(found.masks[index], run.matching.get(found.classes[index]))
    for index in shown[::-1] if detects else shown:
        number = found.classes[index]
        category = run.matching.get(number)
        name = _one_line(run.traits.label(number) if category is None else run.truth.name(category))
        words = f"{name} {found.scores[index]:.2f}" if len(found.scores) else name
        if not detects:
            panel.caption(words, category)
            continue
        panel.outline(found.corners(index).tolist(), words, category)
        if found.keypoints.size:
            panel.dots(found.keypoints[index].tolist())


def draw_example(place: int, runs: Sequence[Run], scores: Sequence[Scores]) -> bytes:
    """A JPEG with a panel for the truth, and one for each model."""
    example = runs[0].truth.examples[place]
    with open_picture(example.photo) as stored:
        upright = ImageOps.exif_transpose(stored).convert("RGB")
    photo = ImageOps.contain(upright, (PANEL_SIDE, PANEL_SIDE))
    panels = [_Panel(photo, example, f"truth of {example.photo.name}")]
    _draw_truth(panels[0], runs[0], example)
    for run, own in zip(runs, scores, strict=True):
        fault = own.faults[place].words if place in own.faults else "right"
        panels.append(_Panel(photo, example, f"{run.traits.name}: {fault}"))
        _draw_found(panels[-1], run, place)
    step = photo.width + 4
    sheet = Image.new("RGB", (step * len(panels), photo.height + LINE_HEIGHT + 4), "white")
    font = ImageFont.load_default(LINE_HEIGHT - 4)
    for number, panel in enumerate(panels):
        sheet.paste(panel.image, (number * step, LINE_HEIGHT + 4))
        ImageDraw.Draw(sheet).text((number * step + 2, 2), _one_line(panel.title), "black", font)
    encoded = io.BytesIO()
    sheet.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
