"""Folders and foreign files as inputs, and the ids in a COCO file."""

import ast
import json
import os

import numpy as np
import onnx
import pytest
from tiles import TASK, box, found, picture, save


def test_a_folder_of_subfolders_is_read_through(amble, model, tmp_path):
    names = ["a/1.png", "a/2.png", "b/deep/0.png"]
    photos = [save(tmp_path / name, picture(tile)) for tile, name in enumerate(names)]
    for stray in ("a/1.txt", "a/2.txt", "b/deep/3.HEIC", "b/.hidden"):
        (tmp_path / stray).write_text("stray")
    save(tmp_path / "a/thumbnails/1.png", picture(0))
    os.symlink(tmp_path, tmp_path / "b/loop")
    done = amble("run", model, tmp_path, "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["input"], found(line)) for line in lines] == [
        (str(photo), [(box(tile), 1)]) for tile, photo in enumerate(photos)
    ]
    assert "skipped 2 .txt files, 1 .heic file, 1 subfolder" in done.stderr


def test_calibration_reads_through_subfolders(amble, model, tmp_path):
    for color in range(3):
        save(tmp_path / f"photos/{color}/a.png", picture(color, color))
    (tmp_path / "photos/depth").mkdir()
    np.save(tmp_path / "photos/depth/a.npy", np.zeros(3))
    flags = "--task", "task.json", "--calibrate", tmp_path / "photos", "-o", tmp_path / "a.amble"
    amble("compile", "tiles.onnx", *flags, cwd=model.parent)
    (line,) = amble.json("run", tmp_path / "a.amble", save(tmp_path / "a.png", picture(4, 2)))
    assert found(line) == [(box(4), 2)]


def test_a_heic_photo_is_named(amble, model, tmp_path):
    for name in ("a.HEIC", "renamed.jpg"):
        (tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
        assert "is a HEIC photo" in amble.error("run", model, tmp_path / name)
    (tmp_path / "renamed.jpg").unlink()
    assert "only 1 .heic file" in amble.error("run", model, tmp_path)


@pytest.mark.parametrize(
    ("name", "kind"), [("a.hef", "Hailo"), ("a.rknn", "Rockchip"), ("a.pt", "PyTorch")]
)
def test_a_foreign_model_is_named(amble, tmp_path, name, kind):
    path = tmp_path / name
    path.write_bytes(bytes(range(64)))
    photo = save(tmp_path / "a.png", picture(0))
    for command in (["run", photo], ["inspect"], ["compile", "-o", tmp_path / "a.amble"]):
        assert kind in amble.error(command[0], path, *command[1:])


def coco_entries(amble, model, *arguments, cwd):
    amble("run", model, *arguments, "--coco", "found.json", cwd=cwd)
    return json.loads((cwd / "found.json").read_text())


def test_image_ids_are_unique(amble, model, tmp_path):
    names = ["007.png", "7.png", "b/7.png", os.fsdecode(b"\xe8.png"), os.fsdecode(b"\xe9.png")]
    photos = [save(tmp_path / name, picture(0)) for name in names]
    amble("run", model, *photos, "--json", "--coco", tmp_path / "found.json")
    ids = [entry["image_id"] for entry in json.loads((tmp_path / "found.json").read_text())]
    assert ids[0] == 7
    assert len(set(map(str, ids))) == len(names)


def test_cocos_names_give_cocos_categories(amble, model, shared, tmp_path):
    metadata = onnx.load(shared / "models/yolov5n.onnx").metadata_props
    (names,) = (ast.literal_eval(entry.value) for entry in metadata if entry.key == "names")
    names = [names[index].replace("couch", "sofa") for index in range(80)]
    # The three colours become the last three of 80 classes.
    (tmp_path / "tail.onnxtxt").write_text("""
        tail (float[1,7,6] rows) => (float[1,84,6] wide) <int64[6] pads = {0, 77, 0, 0, 0, 0}> {
          boxes, scores = Split<axis = 1, num_outputs = 2>(rows)
          padded = Pad(scores, pads)
          wide = Concat<axis = 1>(boxes, padded)
        }""")
    task = TASK | {"boxes": "wide[0, 0:4, *]", "scores": "wide[0, 4:, *]"}
    photo = save(tmp_path / "1.png", picture(0, color=2))

    def category(labels, *flags):
        (tmp_path / "task.json").write_text(json.dumps(task | {"labels": labels}))
        arguments = photo, "--tail", "tail.onnxtxt", "--task", "task.json", *flags
        (entry,) = coco_entries(amble, model, *arguments, cwd=tmp_path)
        return entry["category_id"]

    assert category(names) == 90
    assert category(names[::-1]) == 1
    assert category(names, "--class-ids") == 79
    assert category(["someone", *names[1:]]) == 79
    assert category(["someone", *names[1:]], "--coco-ids") == 90
