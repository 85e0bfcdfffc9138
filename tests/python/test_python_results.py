"""Results as a sequence, as a pickle, as JSON, as a picture and as supervision's classes."""

import copy
import gc
import io
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import amble
from amble._results import unpack_results

SIDE = 256
GREY = 100
LABELS = ["cat", "dog", "sofa"]
# Three detections, by falling score. Each one's mask is one half of its box.
BOXES = np.array([[20, 40, 100, 120], [140, 40, 240, 100], [40, 160, 200, 240]], np.float32)
CLASSES = [1, 0, 1]
SCORES = [0.9, 0.7, 0.5]
ANGLES = [0, np.pi / 2, 0.3]
KEYPOINTS = np.zeros((3, 17, 3), np.float32)
KEYPOINTS[..., :2] = BOXES[:, None, :2] + np.arange(17)[:, None]
KEYPOINTS[0, [5, 7, 10]] = [
    [30, 60, 0.9],
    [90, 60, 0.9],
    [90, 110, 0.9],
]  # Only 5 and 7 are joined.
KEYPOINTS[0, 9] = [30, 110, 0.1]  # Joined to 7, but not visible.

DETECT = {"task": "detect", "boxes": "boxes[0, *, :]", "box_format": "xyxy"}
DETECT |= {"scores": "scores[0, *, :]", "labels": LABELS}
TASKS = {
    "boxes": DETECT,
    "masks": DETECT | {"mask_coefficients": "weights[0, *, :]", "mask_prototypes": "planes"},
    "pose": DETECT | {"keypoints": "points[0, *, :]"},
    "oriented": DETECT | {"angle": "angles[0, *, 0]"},
    "classify": {"task": "classify", "scores": "classes", "labels": LABELS},
    "segment": {"task": "segment", "scores": "regions", "labels": LABELS},
    "planes": {"task": "segment", "scores": "regions", "independent_planes": True},
    "raw": {"task": "raw"},
}
LISTS = ["boxes", "masks", "pose", "oriented", "classify"]


def constant_model():
    """A model whose outputs are the values above, whatever the photo."""
    y, x = np.mgrid[:64, :64] * 4 + 2
    outputs = {
        "boxes": BOXES,
        "scores": np.eye(3)[CLASSES] * np.c_[SCORES],
        "weights": np.eye(3),
        "planes": np.stack([60 - x, 70 - y, x - 120]),
        "points": KEYPOINTS.reshape(3, -1),
        "angles": np.c_[ANGLES],
        "classes": np.array([0.1, 0.7, 0.2]),
        "regions": np.stack([0.6 * (x >= 0), 0 * x, 0.9 * (y > 192)]),
    }
    nodes = [helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0)]
    nodes.append(helper.make_node("Sub", ["mean", "mean"], ["zero"]))
    nodes += [helper.make_node("Add", [f"{name}_value", "zero"], [name]) for name in outputs]
    graph = helper.make_graph(
        nodes,
        "constant",
        [helper.make_tensor_value_info("images", 1, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info(name, 1, [1, *v.shape]) for name, v in outputs.items()],
        [numpy_helper.from_array(np.float32(v[None]), f"{n}_value") for n, v in outputs.items()],
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    onnx.save(constant_model(), folder / "model.onnx")
    Image.new("RGB", (SIDE, SIDE), (GREY,) * 3).save(folder / "photo.png")
    return folder


def open_model(folder, kind):
    return amble.load(folder / "model.onnx", task=TASKS[kind], trial=False, std=255)


@pytest.fixture(scope="module")
def found(folder):
    """The results of each kind of task."""
    results = {}
    for kind in TASKS:
        with open_model(folder, kind) as model:
            results[kind] = model(folder / "photo.png")
    return results


def entries(results):
    """The plain values of each result, with its whole mask."""
    return [
        {
            "label": results.labels[i],
            **{
                field: getattr(results, field)[i : i + 1].tolist()
                for field in ("boxes", "scores", "classes", "angles", "keypoints")
            },
            "mask": results.mask(i).tobytes() if results.has_masks else None,
        }
        for i in range(len(results))
    ]


@pytest.mark.parametrize("kind", LISTS)
def test_indexing_selects_every_field(found, kind):
    results = found[kind]
    every = entries(results)
    assert len(every) == 3
    for key, chosen in [
        (1, [1]),
        (-1, [2]),
        (np.int64(0), [0]),
        (slice(1, None), [1, 2]),
        (slice(None, None, -1), [2, 1, 0]),
        (np.array([True, False, True]), [0, 2]),
        ([False, True, False], [1]),
        (np.array([2, 2, 0]), [2, 2, 0]),
        ([], []),
        (results.scores > 1, []),
    ]:
        selected = results[key]
        assert type(selected) is amble.Results
        assert entries(selected) == [every[i] for i in chosen]
        assert (selected.size, selected.path) == (results.size, results.path)
        assert selected.keypoints.shape[1:] == results.keypoints.shape[1:]
    assert [entries(one) for one in results] == [[entry] for entry in every]
    assert results[1] in results and results[:2] != results == results[:]


def test_single_results_and_filters(found):
    results = found["boxes"]
    assert [one.label for one in results] == ["dog", "cat", "dog"]
    assert [one.score for one in results] == pytest.approx(SCORES)
    assert results[1].box.tolist() == BOXES[1].tolist()
    assert results.filter(classes="dog") == results[[0, 2]] == results.filter(classes=[1])
    assert results.filter(conf=0.5) == results[:2]
    assert results.filter(conf=0.6, classes=["Dog", "couch"]) == results[0]
    assert not results.filter(classes=[])
    results[0].boxes[:] = 0
    assert results.boxes.tolist() == BOXES.tolist()


def test_wrong_selections_are_refused(found):
    results = found["boxes"]
    for key in (3, -4, [3], np.array([True, False]), 0.5, None, (0, 1), np.zeros((1, 1), int)):
        with pytest.raises(IndexError):
            results[key]
    for key in (results.labels == "dog", "dog"):
        with pytest.raises(TypeError, match="filter"):
            results[key]
    with pytest.raises(amble.ArgumentError, match="did you mean 'sofa'"):
        results.filter(classes="sofas")
    with pytest.raises(AttributeError, match="these are 3; use `labels`"):
        _ = results.label
    for use in (list, lambda r: r[:], lambda r: r.filter(classes=0)):
        with pytest.raises(amble.ArgumentError, match="class_map"):
            use(found["segment"])


def test_a_pickle_holds_everything_and_reaches_another_process(found):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        returned = pool.submit(copy.deepcopy, found).result()
    for kind, results in found.items():
        other = returned[kind]
        assert other == results and other.path == results.path
        assert entries(other) == entries(results) and other.to_json() == results.to_json()
        np.testing.assert_equal(other.class_map, results.class_map)
        np.testing.assert_equal(other.tensors, results.tensors)
    assert returned["segment"].class_name(2) == "sofa"
    assert returned["raw"].tensors["boxes"].tolist() == [BOXES.tolist()]
    assert len(pickle.dumps(found["boxes"])) < 1000


def test_damaged_stored_results_are_refused_or_stay_usable(found):
    for kind in ("masks", "pose"):
        packed = amble._core.pack_results(found[kind])
        for end in (0, 20, len(packed) // 2, len(packed) - 1):
            with pytest.raises(amble.Error, match="damaged"):
                unpack_results(packed[:end])
        refused = 0
        for place in range(240):
            try:
                results = unpack_results(packed[:place] + b"\xff" + packed[place + 1 :])
            except amble.Error:
                refused += 1
            else:
                assert len(results[:]) == 3
        assert refused > 50


@pytest.mark.parametrize("kind", TASKS)
def test_json_is_the_commands(found, folder, kind):
    task = folder / f"{kind}.json"
    task.write_text(json.dumps(TASKS[kind]))
    command = ["amble", "run", folder / "model.onnx", folder / "photo.png", "--json"]
    command += ["--task", task, "--no-trial", "--std", "255"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert found[kind].to_json() == printed.strip()


def test_json_of_a_selection(found):
    line = json.loads(found["boxes"][1].to_json(input='a "camera"', frame=7))
    detection = {"box": BOXES[1].tolist(), "score": 0.7, "class": 0, "label": "cat"}
    assert line == {"input": 'a "camera"', "frame": 7, "detections": [detection]}


def marked(results, **options):
    """Tells whether the picture of the results differs from the photo at (x, y)."""
    changed = (np.asarray(results.plot(**options)) != GREY).any(axis=2)
    return lambda x, y: changed[y, x]


def test_plot_draws_each_task_in_its_place(found):
    boxes, masks, turned = (marked(found[kind]) for kind in ("boxes", "masks", "oriented"))
    assert boxes(20, 100) and boxes(240, 70) and not boxes(40, 100) and not boxes(10, 100)
    assert masks(40, 100) and not masks(80, 100) and masks(160, 220) and not masks(80, 220)
    assert turned(160, 110) and turned(190, 120) and not turned(140, 70)
    classes = marked(found["classify"])
    assert classes(1, 1) and classes(1, 40) and not classes(1, 60)
    regions = np.asarray(found["segment"].plot())
    assert len({tuple(regions[y, 200]) for y in (10, 180, 200, 250)} - {(GREY,) * 3}) == 2
    assert not marked(found["boxes"][[]])(20, 100)
    with pytest.raises(amble.ArgumentError, match="nothing to draw"):
        found["raw"].plot()


def test_plot_joins_the_visible_keypoints(found):
    usual = marked(found["pose"])
    assert usual(90, 110) and usual(60, 60)
    assert not usual(90, 85) and not usual(30, 110) and not usual(60, 85)
    own = marked(found["pose"], skeleton=[(7, 10)])
    assert own(90, 85) and not own(60, 60)
    for skeleton in ([(1, 17)], [(-1, 2)], [1, 2], [(0.5, 1)]):
        with pytest.raises(amble.ArgumentError, match="17 keypoints"):
            found["pose"].plot(skeleton=skeleton)


def test_plot_finds_a_font_for_other_alphabets(folder, monkeypatch):
    import matplotlib  # It carries DejaVu Sans, which this machine may lack.

    monkeypatch.setenv("XDG_DATA_HOME", matplotlib.get_data_path())
    pictures = set()
    for label in ("кот", "пёс"):  # A font without these letters draws three boxes for both.
        task = TASKS["classify"] | {"labels": ["a", label, "b"]}
        with amble.load(folder / "model.onnx", task=task, trial=False, std=255) as model:
            pictures.add(model(folder / "photo.png").plot().tobytes())
    assert len(pictures) == 2


def test_plot_survives_wild_coordinates(found):
    results = found["pose"][:]
    results.boxes[0] = [np.nan, -np.inf, 1e30, np.inf]
    results.keypoints[0, 5, 0] = np.nan
    assert marked(results)(240, 70)


def test_plot_takes_any_frame_and_leaves_it_alone(found):
    results = found["boxes"]
    frame = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
    before, image = frame.copy(), Image.fromarray(frame)
    expected = np.asarray(results.plot(image))
    np.testing.assert_array_equal(expected[245:], frame[245:])
    np.testing.assert_array_equal(results.plot(frame, "rgb"), expected)
    np.testing.assert_array_equal(results.plot(frame[..., ::-1], "bgr"), expected)
    assert (frame == before).all() and (np.asarray(image) == before).all()
    nv12 = np.full((SIDE * 3 // 2, SIDE), 128, np.uint8)
    assert results.plot(nv12, "nv12", full_range=True).getpixel((5, 250)) == (128, 128, 128)
    with pytest.raises(amble.ArgumentError, match="format"):
        results.plot(frame)
    with pytest.raises(amble.ArgumentError, match="256x256, but the picture is 256x100"):
        results.plot(frame[:100], "rgb")


def test_results_keep_no_frame(folder):
    array, image = np.zeros((SIDE, SIDE, 3), np.uint8), Image.new("RGB", (SIDE, SIDE))
    frames = [weakref.ref(array), weakref.ref(image)]
    with open_model(folder, "boxes") as model:
        kept = [model(array, "rgb"), model(image), model.wait(model.submit(image, lend=True))[0]]
        del array, image
        gc.collect()
        assert [frame() for frame in frames] == [None, None]
    for results in kept:
        assert results.path is None and results._repr_jpeg_() is None
        with pytest.raises(amble.ArgumentError, match="give it again"):
            results.plot()


def test_a_photo_is_read_again_unless_it_has_changed(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (SIDE, SIDE)).save("snapshot.bmp")
    with open_model(folder, "boxes") as model:
        results = model("snapshot.bmp")
    monkeypatch.chdir(folder)
    assert results.path == "snapshot.bmp"
    assert Image.open(io.BytesIO(results._repr_jpeg_())).size == (SIDE, SIDE)
    os.utime(tmp_path / "snapshot.bmp", (1, 1))
    with pytest.raises(amble.Error, match="has changed"):
        results.plot()


def test_supervision_gets_every_field(found):
    import supervision as sv

    boxes = found["boxes"].to_supervision()
    assert boxes.xyxy.tolist() == BOXES.tolist() and boxes.class_id.tolist() == CLASSES
    assert boxes["class_name"].tolist() == ["dog", "cat", "dog"] and boxes.mask is None
    np.testing.assert_allclose(boxes.confidence, SCORES)
    assert not np.shares_memory(boxes.xyxy, found["boxes"].boxes)
    assert found["masks"].to_supervision().area.tolist() == [40 * 80, 100 * 30, 80 * 80]

    turned = found["oriented"].to_supervision()
    np.testing.assert_allclose(turned.xyxy[1], [160, 20, 220, 120], atol=1e-3)
    top_side = np.diff(turned["xyxyxyxy"][2, :2], axis=0)[0]
    np.testing.assert_allclose(top_side, 160 * np.array([np.cos(0.3), np.sin(0.3)]), atol=1e-3)

    points = sv.KeyPoints.from_detections(found["pose"].to_supervision())
    np.testing.assert_allclose(points.xy, KEYPOINTS[..., :2])
    np.testing.assert_allclose(points.keypoint_confidence, KEYPOINTS[..., 2])
    assert np.flatnonzero(points.visible).tolist() == [5, 7, 10]

    assert found["classify"].to_supervision().get_top_k(1)[0].tolist() == [1]
    regions = found["segment"].to_supervision()
    assert regions["class_name"].tolist() == ["cat", "sofa"]
    assert regions.area.tolist() == [192 * SIDE, 64 * SIDE]
    assert found["planes"].to_supervision().area.tolist() == [SIDE * SIDE, 64 * SIDE]
    for kind in ("boxes", "masks", "pose", "oriented"):
        both = [found[kind][[]].to_supervision(), found[kind].to_supervision()]
        assert len(sv.Detections.merge(both)) == 3


def test_a_missing_supervision_is_named(found, monkeypatch):
    monkeypatch.setitem(sys.modules, "supervision", None)
    monkeypatch.delitem(sys.modules, "amble._supervision", raising=False)
    with pytest.raises(amble.Error, match="pip install supervision"):
        found["boxes"].to_supervision()


def test_the_repr_says_what_was_found(found):
    assert repr(found["boxes"]) == "<Results of detect in 256x256: 2 dog, 1 cat>"
    assert repr(found["boxes"][1]).endswith(": cat 0.70 at [140.0, 40.0, 240.0, 100.0]>")
    assert repr(found["boxes"][[]]).endswith(": nothing>")
    assert repr(found["classify"]) == "<Results of classify: dog 0.70, sofa 0.20, cat 0.10>"
    assert repr(found["segment"]).endswith(": cat 75.0%, sofa 25.0%>")
    assert "boxes float32 (1, 3, 4)" in repr(found["raw"]) and "and 2 more" in repr(found["raw"])
