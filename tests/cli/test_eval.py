"""`amble eval` and `amble.evaluate` on each kind of task."""

import contextlib
import io
import json
import os
import subprocess

import numpy as np
import onnx
import pytest
from labelled import (
    HEIGHT,
    NAMES,
    SHOWN,
    WIDTH,
    as_fractions,
    box_line,
    coco,
    corners,
    polygon_line,
    save_json,
    save_photos,
    save_yolo,
)
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tiles import BOXES, compile_tiles, picture, save

from amble import Error, evaluate

PERFECT = pytest.approx(1)
# The detector of tiles.py. Each tile also has two keypoints, an angle and a mask that fills it.
FULL_MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
full (float[1,3,32,48] image) => (float[1,15,6] rows, float[1,1,32,48] masks,
                                  float[1,3,32,48] planes, float[1,1,32,48] red, float[1,3] means)
    <int64[3] flat = {1, 3, 6}, int64[1] zero = {0}, int64[1] one = {1}, int64[2] sides = {2, 3},
     float unit = {1}> {
  tiles = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(image)
  scores = Reshape(tiles, flat)
  rows = Concat<axis = 1>(boxes, scores, extras)
  red = Slice(image, zero, one, one)
  masks = Add(red, unit)
  planes = Identity(image)
  means = ReduceMean<keepdims = 0>(image, sides)
}
"""
DETECT = {"task": "detect", "boxes": "rows[0, 0:4, *]", "box_format": "xyxy"}
DETECT |= {"scores": "rows[0, 4:7, *]", "labels": NAMES}
MASKS = DETECT | {"mask_coefficients": "rows[0, 13:14, *]", "mask_prototypes": "masks"}
POSE = DETECT | {"keypoints": "rows[0, 7:13, *]"}
TURNED = DETECT | {"angle": "rows[0, 14, *]"}
CLASSIFY = {"task": "classify", "scores": "means", "labels": NAMES}
SEGMENT = {"task": "segment", "scores": "planes"}


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    model = onnx.parser.parse_model(FULL_MODEL)
    ones = np.ones(6)
    extras = [*(BOXES[:2] + 4), ones, *(BOXES[:2] + 12), ones, ones, ones * np.pi / 4]
    for name, values in (("boxes", BOXES), ("extras", extras)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([values]), name))
    path = tmp_path_factory.mktemp("full") / "full.onnx"
    onnx.save(model, path)
    return path


@pytest.fixture
def photos(tmp_path):
    return save_photos(tmp_path / "images")


@pytest.fixture
def score(full, photos):
    return lambda task, truth, photos=photos: evaluate(full, photos, truth, task=task, trial=False)


@pytest.fixture
def both_ways(amble, full, score, photos, tmp_path):
    """The report of the command, which must be that of Python too."""

    def run(task, truth, photos=photos):
        flags = ["--task", save_json(tmp_path / "task.json", task), "--no-trial", "--truth", truth]
        (report,) = amble.json("eval", full, photos, *flags, "--draw", tmp_path / "worst")
        assert report == score(task, truth, photos)
        return report

    return run


def shifted_truth(path):
    """Photo a's box is off by an eighth, which is an IoU of 7/9, and photo b's lies elsewhere."""
    truth = coco()
    truth["annotations"][0]["bbox"][0] += 8
    truth["annotations"][1]["bbox"][0] += 64
    return save_json(path, truth)


def reference_figures(truth, results, kind="bbox"):
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO(truth)
        comparison = COCOeval(labels, labels.loadRes(str(results)), kind)
        comparison.evaluate()
        comparison.accumulate()
        comparison.summarize()
    return comparison.stats


def test_a_package_against_its_float_model(amble, model, photos, tmp_path):
    truth = shifted_truth(tmp_path / "truth.json")
    other = ["--against", model.parent / "tiles.onnx", "--task", model.parent / "task.json"]
    arguments = ["eval", model, photos, "--truth", truth, *other, "--no-trial"]
    (report,) = amble.json(*arguments)
    # Of two objects with equal scores, the first is found at 6 of 10 thresholds, or at none. The
    # second alone gives a precision of 1/2 at 51 of 101 recalls.
    half = 0.5 * 51 / 101
    expected = [pytest.approx(ap) for ap in (0.6 + 0.4 * half, half, 1)]
    for own in (report, report["against"]):
        assert [entry["map"] for entry in own["classes"]] == expected
        assert own["map50"] == pytest.approx((2 + half) / 3)
    assert report["worst"] == []
    lines = [line.split() for line in amble(*arguments).stdout.splitlines()]
    assert ["red", "2", "70.1", "70.1", "+0.0"] in lines
    assert ["box", "mAP", "65.1", "65.1", "+0.0"] in lines


def test_the_worst_photos_are_drawn(amble, tmp_path, photos):
    batched = compile_tiles(amble, tmp_path, batch=4)
    arguments = ["eval", batched, photos, "--truth", shifted_truth(tmp_path / "truth.json")]
    assert "b.png: 1 missed, 1 wrong" in amble(*arguments, "--draw", tmp_path / "out").stdout
    (drawn,) = (tmp_path / "out").iterdir()
    # The truth's box is on the left, around the black third tile. The model's is on the right.
    left, right = (half[280:300, 600:760] for half in np.hsplit(np.asarray(Image.open(drawn)), 2))
    assert left.max() > 100 > right.max()
    drawn.write_text("notes")
    drawn.rename(photos / drawn.name)
    assert "worst-01.jpg" in amble.error(*arguments, "--draw", photos)


def test_the_command_says_what_it_lacks(amble, model, photos, tmp_path):
    arguments = ["eval", model, photos, "--truth", tmp_path / "absent.json"]
    assert "there is no" in amble.error(*arguments)
    environment = os.environ | {"AMBLE_PYTHON": str(tmp_path / "no-python")}
    done = subprocess.run(["amble", *arguments], env=environment, capture_output=True, text=True)
    assert (done.returncode, "cannot import amble" in done.stderr) == (1, True)


def test_progress_and_a_damaged_photo(model, photos, tmp_path):
    calls = []
    labels = save_yolo(tmp_path / "labels")
    evaluate(model, photos, labels, progress=lambda *call: calls.append(call))
    assert calls == [(done, 6) for done in range(1, 7)]
    (photos / "c.png").write_bytes((photos / "c.png").read_bytes()[:100])
    with pytest.raises(Error, match="c.png.*damaged"):
        evaluate(model, photos, labels)


def pixels_of(tile):
    return picture(tile).any(axis=2)


def test_masks_as_polygons_and_as_run_lengths(both_ways, score, tmp_path):
    truth = coco()
    for number, (tile, _) in enumerate(SHOWN.values()):
        pixels = pixels_of(tile)
        text = coco_mask.encode(np.asfortranarray(pixels))["counts"].decode()
        runs = np.diff(np.flatnonzero(np.diff([0, *pixels.T.ravel(), 2])), prepend=0).tolist()
        forms = [[corners(tile).ravel().tolist()]]
        forms += [{"size": [HEIGHT, WIDTH], "counts": counts} for counts in (text, runs)]
        truth["annotations"][number]["segmentation"] = forms[number % 3]
    assert score(MASKS, save_json(tmp_path / "truth.json", truth))["mask_map"] == PERFECT

    def narrow(tile, colour):  # Seven eighths of the tile, which passes 8 of 10 thresholds.
        return f"{colour} {as_fractions(corners(tile) - [[0, 0], [8, 0], [8, 0], [0, 0]])}"

    assert both_ways(MASKS, save_yolo(tmp_path / "labels", narrow))["mask_map"] == pytest.approx(
        0.8
    )
    assert "mask_map" not in score(MASKS, save_yolo(tmp_path / "labels"))


def test_keypoints(both_ways, score, tmp_path):
    def lines(visibility, shift=0):
        def line(tile, colour):
            points = [corners(tile)[0] + inset + (shift, 0) for inset in (16, 48)]
            return " ".join(
                [box_line(tile, colour), *(as_fractions(p) + visibility for p in points)]
            )

        return save_yolo(tmp_path / "labels", line)

    for visibility in (" 2", ""):
        report = score(POSE, lines(visibility))
        assert (report["map"], report["keypoint_map"]) == (PERFECT, PERFECT)
    # The OKS is exp(-32² / (2 * 0.53 * 64²)) = 0.79, which passes 6 of 10 thresholds.
    assert both_ways(POSE, lines(" 1", shift=32))["keypoint_map"] == pytest.approx(0.6)
    assert score(DETECT, lines(" 2"))["map"] == PERFECT


def test_oriented_boxes_are_compared_as_they_are_turned(score, photos, tmp_path):
    def diamond(tile, colour):
        tips = corners(tile).mean(axis=0) + 32 * 2**0.5 * np.array(
            [[1, 0], [0, 1], [-1, 0], [0, -1]]
        )
        return f"{colour} {as_fractions(tips)}"

    assert score(TURNED, save_yolo(tmp_path / "labels", diamond))["map"] == PERFECT
    assert score(TURNED, save_yolo(tmp_path / "labels", polygon_line))["map"] < 0.7


def test_a_folder_for_each_class(both_ways, score, tmp_path):
    top = tmp_path / "val"
    for name, folder, colour in (
        ("a", "Red", 0),
        ("b", "Red", 2),
        ("a", "blue", 2),
        ("c", "blue", 2),
    ):
        save(top / folder / f"{name}.png", picture(1, colour))
    report = both_ways(CLASSIFY, top, top)
    assert (report["top1"], report["top5"]) == (0.75, 1)
    assert {entry["name"]: entry["top1"] for entry in report["classes"]} == {"Red": 0.5, "blue": 1}
    assert report["worst"] == [{"photo": str(top / "Red/b.png"), "fault": "Red taken for blue"}]
    assert "top5" not in score(CLASSIFY | {"top_k": 1}, top, top)

    (top / "Red").rename(top / "n01440764")
    (top / "blue").rename(top / "2")
    labels = ["n01440764 tench, Tinca tinca", "1", "2"]
    assert score(CLASSIFY | {"labels": labels}, top, top)["top1"] == 0.75
    (top / "n01440764").rename(top / "0")
    assert score(CLASSIFY | {"labels": []}, top, top)["top1"] == 0.75
    with pytest.raises(Error, match="only parts of a data set"):
        save(tmp_path / "set/train/red/a.png", picture(1))
        score(CLASSIFY, tmp_path / "set", tmp_path / "set")


def save_class_maps(folder, value_of, palette=False, suffix=""):
    folder.mkdir(exist_ok=True)
    for stem, (tile, colour) in SHOWN.items():
        picture = Image.fromarray(np.uint8(pixels_of(tile) * value_of(colour)))
        if palette:
            picture.putpalette(np.random.default_rng(0).bytes(768))
        picture.save(folder / f"{stem}{suffix}.png")
    return folder


def test_mean_iou_of_class_maps(both_ways, score, photos, tmp_path):
    """Black pixels tie, and so take the class 0, as red ones do."""
    maps = save_class_maps(tmp_path / "masks", lambda colour: colour, palette=True)
    assert score(SEGMENT, maps)["mean_iou"] == 1
    values = np.uint8(pixels_of(1))
    values[:32, 64:128], values[32:48, 64:128] = 0, 255
    Image.fromarray(values).save(maps / "b.png")
    # In sixteenths of a tile's height: the model has 8 too many of class 1, and 4 do not count.
    background = (4 * 5 + 2 * 6) * 16
    ious = [background / (background + 8), (16 + 4) / (16 + 12), 1]
    report = both_ways(SEGMENT, maps)
    assert [entry["iou"] for entry in report["classes"]] == pytest.approx(ious)
    assert report["mean_iou"] == pytest.approx(np.mean(ious))

    save(maps / "b.png", picture(1))
    with pytest.raises(Error, match="b.png' is in colour"):
        score(SEGMENT, maps)
    Image.fromarray(values[::2, ::2]).save(maps / "b.png")
    with pytest.raises(Error, match="for a photo of 96x64"):
        score(SEGMENT, maps)


def test_mean_iou_of_planes(both_ways, score, photos, tmp_path):
    planes = SEGMENT | {"independent_planes": True}
    assert score(planes, save_yolo(tmp_path / "labels", polygon_line))["mean_iou"] == 1
    assert both_ways(planes, save_class_maps(tmp_path / "masks", lambda c: c + 1))["mean_iou"] == 1
    white_on_black = save_class_maps(photos, lambda colour: 255 * (colour == 0), suffix="_mask")
    report = score(SEGMENT | {"scores": "red"}, white_on_black)
    assert (report["mean_iou"], report["photos"]) == (1, 6)


def test_a_trained_model_scores_as_pycocotools_says(amble, shared, tmp_path):
    """The truth has COCO's own ids here, and the reference reads what `run --coco` wrote."""
    truth = json.loads((shared / "photos/val/boxes.json").read_text())
    unused = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
    ids = [number for number in range(1, 91) if number not in unused]
    truth["images"] = truth["images"][:6]
    kept = {image["id"] for image in truth["images"]}
    truth["annotations"] = [a for a in truth["annotations"] if a["image_id"] in kept]
    for entries, key in ((truth["categories"], "id"), (truth["annotations"], "category_id")):
        for entry in entries:
            entry[key] = ids[entry[key]]
    path = save_json(tmp_path / "truth.json", truth)
    model = shared / "models/yolo11n-320.onnx"
    photos = [shared / "photos/val/images" / image["file_name"] for image in truth["images"]]
    amble("run", model, *photos, "--conf", 0.001, "--iou", 0.7, "--coco", tmp_path / "found.json")
    expected = reference_figures(path, tmp_path / "found.json")
    (report,) = amble.json("eval", model, *photos, "--truth", path)
    assert expected[0] > 0.2
    assert [report["map"], report["map50"]] == pytest.approx(expected[:2], abs=1e-4)


def test_an_nms_that_lowers_the_score_is_pointed_out(score, tmp_path, caplog):
    task = DETECT | {"nms": False, "graph_nms": {"conf": 0.25, "iou": 0.5, "max_detections": 10}}
    assert score(task, save_yolo(tmp_path / "labels"))["map"] == PERFECT
    assert "drops scores up to 0.25 and keeps only 10 detections" in caplog.text
