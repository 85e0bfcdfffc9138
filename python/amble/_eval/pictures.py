"""Draws a photo's truth beside what each model found in it."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont, ImageOps

from amble._drawing import Canvas, Color, color_of, one_line
from amble._eval import masks
from amble._eval.found import CONFIDENT
from amble._eval.scores import Run, Scores
from amble._eval.truth import Example
from amble._photos import read_photo

PANEL_SIDE = 800  # Of the photo's longer side.
LINE_HEIGHT = 18
NO_CATEGORY = (200, 200, 200)


def _colour(category: int | None) -> Color:
    return NO_CATEGORY if category is None else color_of(category)


class _Panel:
    """One scaled copy of the photo. Its methods take the photo's own pixels."""

    def __init__(self, photo: Image.Image, example: Example, title: str) -> None:
        self.title = title
        self.image = photo.copy()
        self._scale = photo.width / example.size[0]
        self._canvas = Canvas(self.image)

    def tint(self, mask: masks.Mask | None, category: int | None) -> None:
        if mask is not None:
            pixels = Image.fromarray(masks.pixels_of(mask))
            scaled = pixels.resize(self.image.size, Image.Resampling.NEAREST)
            self._canvas.tint(np.asarray(scaled), _colour(category))

    def caption(self, words: str, category: int | None) -> None:
        self._canvas.list_entry(words, _colour(category))

    def outline(self, corners: ArrayLike, words: str, category: int | None) -> None:
        self._canvas.outline(np.multiply(corners, self._scale), words, _colour(category))

    def pose(self, keypoints: ArrayLike) -> None:
        scaled = np.array(keypoints, float)
        scaled[:, :2] *= self._scale
        self._canvas.pose(scaled)


def _draw_truth(panel: _Panel, run: Run, example: Example) -> None:
    wanted = set(run.categories)
    labels = [label for label in example.labels if label.category in wanted]
    for label in labels:
        panel.tint(label.mask, label.category)
    for label in labels:
        name = run.truth.name(label.category) + (" (crowd)" if label.crowd else "")
        if label.box is None:
            panel.caption(name, label.category)
            continue
        x, y, w, h = label.box
        panel.outline([(x, y), (x + w, y), (x + w, y + h), (x, y + h)], name, label.category)
        panel.pose(np.reshape(label.keypoints, (-1, 3)))


def _draw_found(panel: _Panel, run: Run, place: int) -> None:
    found = run.findings[place]
    detects = run.traits.kind == "detect"
    shown = [i for i in range(len(found.classes)) if not detects or found.scores[i] >= CONFIDENT]
    for index in shown if found.masks else ():
        panel.tint(found.masks[index], run.matching.get(found.classes[index]))
    for index in shown[::-1] if detects else shown:
        number = found.classes[index]
        category = run.matching.get(number)
        name = run.traits.label(number) if category is None else run.truth.name(category)
        words = f"{name} {found.scores[index]:.2f}" if len(found.scores) else name
        if not detects:
            panel.caption(words, category)
            continue
        panel.outline(found.corners(index), words, category)
        if found.keypoints.size:
            panel.pose(found.keypoints[index])


def draw_example(place: int, runs: Sequence[Run], scores: Sequence[Scores]) -> bytes:
    """A JPEG with a panel for the truth, and one for each model."""
    example = runs[0].truth.examples[place]
    photo = ImageOps.contain(Image.fromarray(read_photo(example.photo)), (PANEL_SIDE, PANEL_SIDE))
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
        ImageDraw.Draw(sheet).text((number * step + 2, 2), one_line(panel.title), "black", font)
    encoded = io.BytesIO()
    sheet.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
