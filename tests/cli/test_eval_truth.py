"""Truth as people have it gives the right score, or a message with the cause.

These go through `amble.evaluate`, which is quicker to call than the command and shares its code.
"""

import json
import logging

import numpy as np
import pytest
from labelled import NAMES, SHOWN, box_line, coco, polygon_line, save_json, save_photos, save_yolo
from PIL import ExifTags, Image
from tiles import TASK, box, picture

from amble import Error, evaluate, load

PERFECT = pytest.approx(1)


@pytest.fixture(scope="module")
def named(model):
    with load(model) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def nameless(model):
    task = {key: value for key, value in TASK.items() if key != "labels"}
    with load(model.parent / "tiles.onnx", task=task, trial=False) as loaded:
        yield loaded


@pytest.fixture
def photos(tmp_path):
    return save_photos(tmp_path / "images" / "val")


@pytest.fixture
def score(named, photos, tmp_path, caplog):
    """Gives the report for a path, or for COCO's data, with the warnings under their own key."""

    def run(truth, model=named, **options):
        caplog.clear()
        if isinstance(truth, dict | list):
            truth = save_json(tmp_path / "truth.json", truth)
        report = evaluate(model, photos, truth, **options)
        warnings = [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING]
        return report | {"warnings": "\n".join(warnings)}

    return run


def assert_clean(report):
    assert (report["map"], report["photos"], report["warnings"]) == (PERFECT, 6, "")


def test_an_annotation_with_the_id_0_counts(score):
    assert_clean(score(coco()))


def test_names_decide_whatever_the_order_and_spelling(score):
    truth = coco(ids=(90, 7, 18), names=["RED", NAMES[1].upper(), " blue"])
    assert_clean(score(truth))


def test_an_export_with_a_category_for_the_whole_project(score, nameless, photos):
    truth = coco()
    truth["categories"].insert(0, {"id": 0, "name": "red", "supercategory": "none"})
    save_json(photos / "_annotations.coco.json", truth)
    assert_clean(score(photos))
    assert_clean(score(photos, nameless))


@pytest.mark.parametrize("ids", [(0, 1, 2), (1, 2, 3), (4, 17, 90)])
def test_a_model_without_names_is_matched_by_number(score, nameless, ids):
    assert_clean(score(coco(ids), nameless))
    assert_clean(score({key: coco(ids)[key] for key in ("images", "annotations")}))


def test_a_numbering_that_nothing_supports_is_refused(score, nameless):
    truth = coco(ids=(30, 20, 10))
    truth["categories"].insert(1, {"id": 5, "name": "other"})
    with pytest.raises(Error, match="cannot tell which of the 4 categories.*--labels"):
        score(truth, nameless)


def test_names_with_nothing_in_common_are_refused(score):
    with pytest.raises(Error, match="'red'.*none is among.*'rot'.*--labels"):
        score(coco(names=["rot", "grün", "blau"]))


def test_a_class_that_the_model_lacks_is_left_out_aloud(score):
    report = score(coco(names=["red", "verde", "blue"]))
    assert (report["map"], [entry["name"] for entry in report["classes"]]) == (
        PERFECT,
        ["red", "blue"],
    )
    assert "leave out 1 that the truth has and the model lacks: 'verde'" in report["warnings"]


def test_names_in_the_wrong_order_are_pointed_out(score):
    report = score(coco(names=NAMES[::-1]))
    assert report["map"] == pytest.approx(1 / 3)
    assert "takes 2 of 2 'blue' for 'red'" in report["warnings"]


def test_only_the_classes_that_were_asked_for_count(score):
    assert_clean(score(coco(), classes=[2]))


def test_loose_json(score, tmp_path):
    truth = coco()
    for image, annotation in zip(truth["images"], truth["annotations"], strict=True):
        image.update(id=f"photo {image['id']}", file_name="D:\\set\\" + image["file_name"].upper())
        del image["width"], annotation["area"], annotation["iscrowd"]
        annotation.update(id=1, image_id=image["id"], bbox=list(map(str, annotation["bbox"])))
    path = tmp_path / "Truth.JSON"
    path.write_text(json.dumps(truth, indent=1), "utf-8-sig", newline="\r\n")
    assert_clean(score(path))


def test_a_crowd_is_neither_missed_nor_a_false_alarm(score):
    truth = coco()
    truth["annotations"][0].update(iscrowd=1, bbox=[0, 0, 192, 128])
    assert_clean(report := score(truth))
    assert (report["classes"][0]["objects"], report["worst"]) == (1, [])


def test_photos_and_truth_that_overlap_in_part(score, photos):
    truth = coco()
    del truth["images"][0], truth["annotations"][0]
    (photos / "f.png").unlink()
    report = score(truth)
    assert (report["map"], report["photos"]) == (PERFECT, 4)
    assert "left out 1 of 5 photos" in report["warnings"]
    assert "labels of 1 photo" in report["warnings"]


def change(key, **values):
    def apply(truth):
        truth[key][1].update(values)

    return apply


def with_boxes(convert):
    def apply(truth):
        for annotation, (tile, _) in zip(truth["annotations"], SHOWN.values(), strict=True):
            annotation["bbox"] = convert(*box(tile))

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (with_boxes(lambda *corners: corners), "are two corners"),
        (with_boxes(lambda x, y, *_: [x + 32, y + 32, 64, 64]), "are a centre and a size"),
        (with_boxes(lambda x, y, *_: [x / 192, y / 128, 1 / 3, 1 / 2]), "are fractions"),
        (change("images", width=384, height=256), "for a photo of 384x256, but .*b.png' is 192x"),
        (change("images", id=0), r"images\[1\].*earlier image has the id 0"),
        (change("images", file_name="a.png"), "fits several photos"),
        (change("annotations", category_id=9), r"annotations\[1\].*no category"),
        (change("annotations", image_id=99), r"annotations\[1\].*no image"),
        (change("annotations", bbox=[1, 2, 3]), r"annotations\[1\].*x, y, width and height"),
        (change("annotations", bbox=[1, 2, None, 4]), r"annotations\[1\].*not a number"),
        (lambda truth: truth["annotations"].clear(), "labels no object"),
        (lambda truth: truth.pop("images"), "has no list 'images'"),
        (lambda truth: [i.update(file_name=f"x{i['id']}") for i in truth["images"]], "none of the"),
    ],
)
def test_faulty_json_is_refused_with_the_cause(score, damage, message):
    truth = coco()
    damage(truth)
    with pytest.raises(Error, match=message):
        score(truth)


def test_a_photo_that_its_exif_data_turns(score, photos, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (photos / "a.png").unlink()
    sideways = np.rot90(picture(*SHOWN["a"])[..., ::-1])
    Image.fromarray(sideways).save(photos / "a.jpg", exif=exif, quality=100, subsampling=0)
    assert_clean(score(save_yolo(tmp_path / "labels" / "val")))
    truth = coco()
    assert_clean(score(truth))
    truth["images"][0].update(width=128, height=192)
    with pytest.raises(Error, match="its EXIF data turns it"):
        score(truth)


def test_yolo_labels_by_their_folder_their_root_or_their_yaml(score, tmp_path):
    def reversed_classes(tile, colour):
        return box_line(tile, 2 - colour)

    save_yolo(tmp_path / "labels" / "val", reversed_classes)
    save_yolo(tmp_path / "labels" / "train", lambda tile, colour: box_line(5 - tile, colour))
    (tmp_path / "data.yaml").write_text(f"val: images/val\nnames: {json.dumps(NAMES[::-1])}\n")
    for truth in ("labels/val", "labels", ".", "data.yaml"):
        assert_clean(score(tmp_path / truth))


def test_yolo_labels_beside_the_photos_as_windows_saves_them(score, photos):
    for file in save_yolo(photos, polygon_line).glob("*.txt"):
        line = file.read_text().replace(" ", "\t")
        file.write_text(f"\n{line}{line} \n", "utf-8-sig", newline="\r\n")
    (photos / "classes.txt").write_text("\n".join(NAMES))
    assert_clean(score(photos))


def test_an_empty_or_missing_label_file_means_no_object(score, tmp_path):
    labels = save_yolo(tmp_path / "labels" / "val")
    save_yolo(tmp_path / "labels" / "train")
    (labels / "a.txt").write_text("")
    report = score(tmp_path)
    assert ([entry["fault"] for entry in report["worst"]], report["warnings"]) == (
        ["0 missed, 1 wrong"],
        "",
    )
    (labels / "a.txt").rename(labels / "z.txt")
    renamed = score(tmp_path)
    assert renamed["map"] == report["map"] < 1
    assert "1 of 6 photos have no label file" in renamed["warnings"]
    assert "'z.txt'" in renamed["warnings"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 32 32 64 64", "in pixels"),
        ("0 0,5 0,5 0,2 0,2", "with spaces between them"),
        ("red 0.5 0.5 0.2 0.2", "write a class number"),
        ("0 0.5 0.5 0.2 0.2 0.93", "remove any score"),
        ("3 0.5 0.5 0.2 0.2", "names classes 0 to 2"),
    ],
)
def test_a_faulty_label_line_is_refused_with_the_cause(score, photos, line, message):
    (save_yolo(photos) / "b.txt").write_text(f"\n{line}")
    (photos / "classes.txt").write_text("\n".join(NAMES))
    with pytest.raises(Error, match=f"line 2 of .*b.txt.*{message}"):
        score(photos)


def test_what_is_no_truth_is_refused(score, photos, tmp_path):
    (photos / "a.xml").write_text("<annotation/>")
    for truth in (photos, photos / "a.xml", tmp_path / "absent"):
        with pytest.raises(Error, match="give a COCO JSON file"):
            score(truth)
    with pytest.raises(Error, match="as a model's results are"):
        score(coco()["annotations"])


def test_labels_in_the_wrong_place_are_not_a_silent_zero(score, tmp_path):
    report = score(save_yolo(tmp_path / "labels", lambda tile, colour: box_line(5 - tile, colour)))
    assert report["map"] == 0
    assert "see with --draw whether the labels fit the photos" in report["warnings"]


def test_labels_that_count_from_one_are_matched_aloud(score, nameless, tmp_path):
    report = score(save_yolo(tmp_path / "labels", lambda t, c: box_line(t, c + 1)), nameless)
    assert report["map"] == PERFECT
    assert "0 is 'class 1'" in report["warnings"]


def test_frames_of_one_name_are_told_apart_by_their_folders(score, photos):
    truth = coco()
    for image in truth["images"]:
        folder = photos / image["file_name"][0]
        folder.mkdir()
        (photos / image["file_name"]).rename(folder / "frame.png")
        image["file_name"] = f"/data/{folder.name}/frame.png"
    assert_clean(score(truth))
