"""Class names from wherever they come, and slips in flags."""

import json

import onnx
import pytest
from tiles import TASK, picture, save

UNNAMED = {key: value for key, value in TASK.items() if key != "labels"}


@pytest.fixture
def photos(tmp_path):
    """One of each class."""
    return [save(tmp_path / f"{color}.png", picture(0, color)) for color in range(3)]


def labels_found(amble, *arguments):
    lines = amble.json("run", *arguments)
    return [detection["label"] for line in lines for detection in line["detections"]]


def write(path, contents):
    path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
    return path


@pytest.mark.parametrize(
    ("name", "contents", "expected"),
    [
        ("a.txt", "r\ng\nb\n", ["r", "g", "b"]),
        ("a.txt", "1  g\n", ["0", "g", "2"]),
        ("data.yaml", "nc: 3\nnames: {2: b, 0: r, 1: g}", ["r", "g", "b"]),
        ("a.json", {"2": "b", "0": "r"}, ["r", "1", "b"]),
    ],
)
def test_labels_by_flag_and_by_task(amble, model, photos, tmp_path, name, contents, expected):
    labels = write(tmp_path / name, contents)
    assert labels_found(amble, model, *photos, "--labels", labels) == expected
    task = write(tmp_path / "task.json", TASK | {"labels": name})
    assert labels_found(amble, model, *photos, "--task", task) == expected


@pytest.mark.parametrize(
    ("contents", "count"),
    [
        ("background\nr\ng\nb", "4 names"),
        ("r\ng", "2 names"),
        ("r\n\ng\nb", "4 names"),
        ("0 r\n1 g", "2 names"),
        ("1 r\n2 g\n3 b", "numbers up to 3"),
    ],
)
def test_another_count_is_refused(amble, model, photos, tmp_path, contents, count):
    error = amble.error("run", model, *photos, "--labels", write(tmp_path / "a.txt", contents))
    assert "a.txt" in error and count in error and "3 classes" in error


def test_a_name_for_the_tasks_background_is_dropped(amble, model, photos, tmp_path):
    task = write(tmp_path / "task.json", TASK | {"background": "first"})
    assert labels_found(amble, model, *photos, "--task", task) == TASK["labels"][1:]


def test_names_in_the_metadata(amble, model, photos, tmp_path):
    def compile_with(names, *flags, status=0):
        graph = onnx.load(model.with_suffix(".onnx"))
        onnx.helper.set_model_props(graph, {"names": names})
        onnx.save(graph, tmp_path / "a.onnx")
        flags += "--task", write(tmp_path / "task.json", UNNAMED), "-o", "a.amble"
        flags += "--calibrate", model.parent / "calibration"
        return amble("compile", "a.onnx", *flags, cwd=tmp_path, status=status).stderr

    names = {2: "猫\xa0", 0: "it's", 1: "a \"b\" 'c' \\"}
    for spell in (repr, ascii, json.dumps):
        compile_with(spell(names))
        assert labels_found(amble, tmp_path / "a.amble", *photos) == [names[i] for i in range(3)]
    assert "has 2 names, but the model has 3" in compile_with("['a', 'b']", status=1)
    compile_with("['a', 'b']", "--labels", write(tmp_path / "a.txt", "r\ng\nb"))
    assert labels_found(amble, tmp_path / "a.amble", *photos) == ["r", "g", "b"]
    assert "go by their numbers" in compile_with("{0: oops")


def test_classes_go_by_name_or_number(amble, model, photos):
    assert labels_found(amble, model, *photos, "--classes", "Blue, 0") == ["red", "blue"]
    flags = "--conf", "1", "--class-conf", "blue=0.5"
    assert labels_found(amble, model, *photos, *flags) == ["blue"]


def test_a_class_goes_by_its_closest_spelling(amble, model, photos, tmp_path):
    labels = write(tmp_path / "voc.txt", "sofa\ncouch\ntv monitor\n")
    for asked, found in [("Couch", "couch"), ("sofa", "sofa"), ("tv", "tv monitor")]:
        assert labels_found(amble, model, *photos, "--labels", labels, "--classes", asked) == [
            found
        ]


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--classes bleu", "did you mean 'blue'?"),
        ("--classes 3", "from 0 to 2"),
        ("--class-conf 3=0.5", "from 0 to 2"),
        ("--conf 25", "0.25"),
        ("--mean 0.5 --std 0.25", "the mean 127.5 and the std 63.75"),
        ("--mean 0.5", "the mean 127.5 and the std 255"),
        ("--std 0.0078125", "its inverse, 128"),
    ],
)
def test_a_slip_is_one_error_with_the_remedy(amble, model, photos, flags, remedy):
    done = amble("run", model, *photos, *flags.split(), status=1)
    (line,) = done.stderr.splitlines()
    assert remedy in line
    assert not done.stdout


def test_compile_refuses_a_mean_and_std_in_fractions(amble, model, tmp_path):
    flags = "--mean", "0.485", "--std", "0.229", "-o", tmp_path / "a.amble"
    assert "123.675" in amble.error("compile", model.with_suffix(".onnx"), *flags)


def test_choices_may_be_in_any_case(amble, model, photos):
    flags = "--color", "BGR", "--fit", "Top_Left"
    assert labels_found(amble, model, *photos, *flags) == TASK["labels"][::-1]


def test_a_typo_gets_the_nearest_word(amble, model, photos):
    assert "did you mean 'compile'?" in amble.error("complie", "a.onnx", status=2)
    assert "use one of compile, run" in amble.error("train", status=2)
    assert "did you mean --classes?" in amble.error("run", model, *photos, "--class", "0", status=2)
