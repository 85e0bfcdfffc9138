"""Labelled photos for the detector of tiles.py, in each form of truth."""

import json

import numpy as np
from tiles import TASK, box, picture, save

WIDTH, HEIGHT = 192, 128
NAMES = TASK["labels"]
# By photo: the tile that it shows, and its class.
SHOWN = {"a": (0, 0), "b": (1, 1), "c": (2, 2), "d": (3, 0), "e": (4, 1), "f": (5, 2)}


def save_photos(folder):
    for stem, (tile, colour) in SHOWN.items():
        save(folder / f"{stem}.png", picture(tile, colour))
    return folder


def coco(ids=(1, 2, 3), names=NAMES):
    """The truth as COCO has it, with the category `ids[c]` for the class c."""
    images, annotations = [], []
    for number, (stem, (tile, colour)) in enumerate(SHOWN.items()):
        images.append({"id": number, "file_name": f"{stem}.png", "width": WIDTH, "height": HEIGHT})
        entry = {"id": number, "image_id": number, "category_id": ids[colour]}
        annotations.append(entry | {"bbox": [*box(tile)[:2], 64, 64], "area": 4096, "iscrowd": 0})
    categories = [{"id": id, "name": name} for id, name in zip(ids, names, strict=True)]
    return {"images": images, "annotations": annotations, "categories": categories}


def save_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def corners(tile):
    x0, y0, x1, y1 = box(tile)
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])


def as_fractions(points):
    return " ".join(map(str, (np.reshape(points, (-1, 2)) / (WIDTH, HEIGHT)).ravel()))


def box_line(tile, colour):
    return f"{colour} {as_fractions([corners(tile).mean(axis=0), (64, 64)])}"


def polygon_line(tile, colour):
    return f"{colour} {as_fractions(corners(tile))}"


def save_yolo(folder, line=box_line):
    folder.mkdir(parents=True, exist_ok=True)
    for stem, (tile, colour) in SHOWN.items():
        (folder / f"{stem}.txt").write_text(line(tile, colour) + "\n")
    return folder
