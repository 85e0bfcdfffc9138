"""Running an ONNX model as it is, the trial of a task, and preprocessing by evidence."""

import json
import re

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from patches import HEIGHT, PATCHES, ROWS, WIDTH, photo, save_finder, save_photo

import amble as package

FORMATS = {
    "xyxy": "x0, y0, x1, y1",
    "cxcywh": "cx, cy, w, h",
    "xywh": "x0, y0, w, h",
    "yxyx": "y0, x0, y1, x1",
}
BOXES = f"float[1,{ROWS},4] boxes"
CORNERS = "boxes = Concat<axis = 2>(x0, y0, x1, y1)"
LOGITS = "rest = Sub(one, scores) odds = Div(scores, rest) logits = Log(odds)"
TASK = {"task": "detect", "boxes": "boxes[0, *, :]", "box_format": "xyxy"}


@pytest.fixture
def picture(tmp_path):
    return save_photo(tmp_path / "patches.png")


def assert_finds_patches(frames):
    (frame,) = frames
    found = sorted(frame["detections"], key=lambda detection: detection["class"])
    assert [detection["class"] for detection in found] == [0, 1]
    np.testing.assert_allclose([detection["box"] for detection in found], PATCHES, atol=0.1)
    np.testing.assert_allclose([detection["score"] for detection in found], 0.9, atol=0.01)


def save_task(folder, task):
    (folder / "task.json").write_text(json.dumps(task))
    return folder / "task.json"


def save_pair(folder, ending=CORNERS, second="scores"):
    outputs = f"{BOXES}, float[1,{ROWS},?] {second}"
    return save_finder(folder / "model.onnx", outputs, ending)


@pytest.mark.parametrize("units", ["pixels", "fraction"])
@pytest.mark.parametrize("box_format", FORMATS)
def test_every_form_of_box_is_found(amble, tmp_path, picture, box_format, units):
    sides = [HEIGHT, WIDTH] if box_format == "yxyx" else [WIDTH, HEIGHT]
    model = save_finder(
        tmp_path / "model.onnx",
        f"float[1,{ROWS},6] out",
        f"""box = Concat<axis = 2>({FORMATS[box_format]}) scaled = Div(box, unit)
            out = Concat<axis = 2>(scaled, score, label)""",
        unit=sides * 2 if units == "fraction" else 1,
    )
    assert_finds_patches(amble.json("run", model, picture))


@pytest.mark.parametrize(
    ("outputs", "ending"),
    [
        (f"{BOXES}, float[1,{ROWS},2] logits", f"{CORNERS} {LOGITS}"),
        (
            f"float[1,{ROWS},3] logits, {BOXES}",
            f"{CORNERS} rest = Sub(one, score) all = Concat<axis = 2>(scores, rest)"
            " small = Log(all) logits = Add(small, one)",
        ),
        (
            f"{BOXES}, float[1,{ROWS},3] all",
            f"{CORNERS} rest = Sub(one, score) all = Concat<axis = 2>(rest, scores)",
        ),
        (
            f"float[1,6,{ROWS}] out",
            "rows = Concat<axis = 2>(cx, cy, w, h, scores) out = Transpose<perm = [0, 2, 1]>(rows)",
        ),
        (
            f"float[{ROWS},7] out",
            "index = Mul(w, zero) rows = Concat<axis = 2>(index, x0, y0, x1, y1, label, score)"
            " out = Flatten<axis = 2>(rows)",
        ),
    ],
    ids=["sigmoid logits", "background last", "background first", "transposed", "no batch axis"],
)
def test_every_form_of_scores_is_found(amble, tmp_path, picture, outputs, ending):
    model = save_finder(tmp_path / "model.onnx", outputs, ending)
    assert_finds_patches(amble.json("run", model, picture))


def test_keypoints_in_other_units_than_their_boxes(amble, tmp_path, picture):
    model = save_finder(
        tmp_path / "model.onnx",
        f"float[1,{ROWS},10] out",
        """points = Concat<axis = 2>(cx, cy, x1, y1) small = Div(points, unit)
           out = Concat<axis = 2>(x0, y0, x1, y1, score, label, small)""",
        unit=[WIDTH, HEIGHT] * 2,
    )
    (frame,) = amble.json("run", model, picture)
    red = min(frame["detections"], key=lambda detection: detection["class"])
    np.testing.assert_allclose(np.ravel(red["keypoints"]), [40, 24, 64, 40], atol=0.1)


@pytest.mark.parametrize("order", ["[0, 1, 0, 1]", "[1, 0, 1, 0]"])
def test_an_input_for_the_size_of_the_photo_is_filled(amble, tmp_path, picture, order):
    model = save_finder(
        tmp_path / "model.onnx",
        f"{BOXES}, float[1,{ROWS},2] scores",
        f"""box = Concat<axis = 2>(x0, y0, x1, y1) small = Div(box, unit)
            order = Constant<value_ints = {order}>() real = Cast<to = 1>(size)
            sides = Gather<axis = 1>(real, order) boxes = Mul(small, sides)""",
        inputs=", int64[1,2] size",
        unit=[WIDTH, HEIGHT] * 2,
    )
    assert_finds_patches(amble.json("run", model, picture))


@pytest.mark.parametrize(
    ("slip", "evidence"),
    [
        ({"box_format": "cxcywh"}, "do not follow their objects"),
        ({"box_format": "yxyx"}, "do not follow their objects"),
        ({"box_units": "fraction"}, "lie far outside the picture"),
    ],
)
def test_a_wrong_task_is_refused_with_one_that_passes(amble, tmp_path, picture, slip, evidence):
    model = save_pair(tmp_path)
    task = save_task(tmp_path, TASK | {"scores": "scores[0, *, :]"} | slip)
    output = tmp_path / "model.amble"
    error = amble.error("compile", model, "--task", task, "--calibrate", picture, "-o", output)
    assert evidence in error
    assert not output.exists()
    amble("run", model, picture, "--task", task, "--no-trial")
    task.write_text(re.search(r"this task passes: (\{.*\})", error)[1])
    assert_finds_patches(amble.json("run", model, picture, "--task", task))


def test_logits_are_not_scores(amble, tmp_path, picture):
    model = save_pair(tmp_path, f"{CORNERS} {LOGITS}", "logits")
    task = save_task(tmp_path, TASK | {"scores": "logits[0, *, :]"})
    error = amble.error("run", model, picture, "--task", task)
    assert "not probabilities" in error
    assert '"activation": "sigmoid"' in error


def test_a_detection_in_every_row_is_refused(amble, tmp_path, picture):
    corners = np.random.default_rng(0).uniform(0, 90, (1, 400, 2))
    model = save_finder(
        tmp_path / "model.onnx",
        "float[1,400,4] boxes, float[1,400,1] half_sure",
        """best = ReduceMax(score) nil = Mul(best, zero) boxes = Add(fixed, nil)
           flat = Add(nothing, nil) half_sure = Sigmoid(flat)""",
        fixed=np.concatenate([corners, corners + 3], axis=2),
        nothing=np.zeros((1, 400, 1)),
    )
    task = save_task(tmp_path, TASK | {"scores": "half_sure[0, *, :]"})
    error = amble.error("run", model, picture, "--task", task)
    assert "300 or more detections on every photo" in error
    assert "this task passes" not in error


def test_an_empty_photo_is_no_evidence(amble, tmp_path):
    model, empty = save_pair(tmp_path), save_photo(tmp_path / "empty.png", [])
    task = save_task(tmp_path, TASK | {"scores": "scores[0, *, :]"})
    assert amble.json("run", model, empty, "--task", task)[0]["detections"] == []
    error = amble.error("run", model, empty, "--std", "255")
    assert "photos that show what the model looks for" in error


def test_python_tries_the_first_frames_or_given_photos(tmp_path, picture):
    path = save_pair(tmp_path)
    with package.load(path, labels=["red", "green"], std=255) as model:
        with pytest.raises(package.Error, match="cannot tell the task"):
            model(photo([]), "bgr")
        results = model(photo(), "bgr")
    assert sorted(results.labels) == ["green", "red"]
    np.testing.assert_allclose(sorted(results.boxes.tolist()), PATCHES, atol=0.1)
    with package.load(path, photos=picture) as model:
        assert len(model(photo([]), "bgr").boxes) == 0


def test_a_model_runs_as_onnx_runtime_runs_it(amble, shared, tmp_path):
    path = shared / "models" / "yolo11n-320.onnx"
    pixels = cv2.resize(cv2.imread(str(shared / "photos/free/astronaut.png")), (320, 320))
    cv2.imwrite(str(tmp_path / "photo.png"), pixels)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    x = np.float32(pixels[None, ..., ::-1].transpose(0, 3, 1, 2)) / 255
    rows = onnxruntime.InferenceSession(path, options).run(None, {"images": x})[0][0].T
    row = rows[rows[:, 4:].max(axis=1).argmax()]
    best = amble.json("run", path, tmp_path / "photo.png")[0]["detections"][0]
    corners = np.clip([*(row[:2] - row[2:4] / 2), *(row[:2] + row[2:4] / 2)], 0, 320)
    np.testing.assert_allclose(best["box"], corners, atol=0.05)
    assert best["score"] == pytest.approx(row[4:].max(), abs=1e-3)


IMAGENET = "--color rgb --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375"
CENTRED = "--color rgb --mean 127.5 --std 127.5"


@pytest.mark.parametrize(
    ("name", "photo_name", "flags"),
    [
        ("yunet-320", "astronaut", "--color bgr --mean 0 --std 1"),
        ("picodet-s-320", "astronaut", IMAGENET),
        ("ultraface-rfb-320", "astronaut", CENTRED),
        ("ultraface-rfb-320", "coffee", CENTRED),  # It shows no face.
    ],
)
def test_preprocessing_is_found_from_one_photo(amble, shared, name, photo_name, flags):
    picture = shared / "photos/free" / f"{photo_name}.png"
    assert f"chose {flags} " in amble("run", shared / "models" / f"{name}.onnx", picture).stderr


def test_a_blank_first_frame_does_not_settle_a_wrong_scaling(shared):
    with package.load(shared / "models/ultraface-rfb-320.onnx") as model:
        model(np.zeros((240, 320, 3), np.uint8), "bgr")
        assert [*model.preprocessing.mean, *model.preprocessing.std] == [127.5] * 6


@pytest.mark.parametrize("name", ["ultraface-rfb-320", "blazeface"])
@pytest.mark.parametrize("divisor", [10, 40])
def test_frames_taken_in_the_dark_do_not_settle_a_wrong_scaling(shared, name, divisor):
    files = sorted((shared / "photos/calibration").glob("*.jpg"))[:4]
    frames = [cv2.imread(str(file)) // divisor for file in files]
    with package.load(shared / f"models/{name}.onnx", photos=frames, format="bgr") as model:
        assert [*model.preprocessing.mean, *model.preprocessing.std] == [127.5] * 6


def test_blank_frames_do_not_decide_between_level_scalings(amble, shared, tmp_path):
    for number in range(12):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((64, 64, 3), 20 * number, np.uint8))
    assert "a dozen photos" in amble.error("run", shared / "models/pan-skin.onnx", tmp_path)


def test_the_scaling_is_found_with_no_photos(amble, shared, tmp_path):
    model = shared / "models/ultraface-rfb-320.onnx"
    done = amble("convert", model, "--to", "parts", "-o", tmp_path / "parts")
    assert f"chose {CENTRED} " in done.stderr


def add_nodes(graph, place, text, **constants):
    for name, value in constants.items():
        graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    for offset, node in enumerate(onnx.parser.parse_graph(f"g () => () {{ {text} }}").node):
        graph.node.insert(place + offset, node)


@pytest.mark.parametrize("gain", [1, 16, 100])
@pytest.mark.parametrize(("color", "order"), [("rgb", [0, 1, 2]), ("bgr", [2, 1, 0])])
def test_a_graph_that_normalises_its_pixels_gets_them_plain(shared, tmp_path, color, order, gain):
    """With the larger gains, the first layer's weights look like those for pixels of 0 to 1."""
    model = onnx.load(shared / "models/ultraface-rfb-320.onnx")
    graph = model.graph
    place, conv = next((i, n) for i, n in enumerate(graph.node) if n.op_type == "Conv")
    pixels, sums = conv.input[0], conv.output[0]
    conv.input[0], conv.output[0] = "normal", "amplified"
    for tensor in graph.initializer:
        if tensor.name in conv.input[1:]:
            values = onnx.numpy_helper.to_array(tensor) * gain
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    add_nodes(graph, place + 1, "sums = Div(amplified, gain)", gain=np.float32(gain))
    graph.node[place + 1].output[0] = sums
    text = f"rgb = Gather<axis = 1>({pixels}, order) c = Sub(rgb, half) normal = Div(c, half)"
    add_nodes(graph, place, text, order=np.int64(order), half=np.float32(127.5))
    onnx.save(model, tmp_path / "plain.onnx")
    with package.load(tmp_path / "plain.onnx", photos=shared / "photos/free/coffee.png") as loaded:
        settings = loaded.preprocessing
    assert (settings.color, [*settings.mean], [*settings.std]) == (color, [0] * 3, [1] * 3)


INTEGER_LAYERS = {
    "QLinearConv": """q = QuantizeLinear(x, x_step, middle)
        codes = QLinearConv(q, x_step, middle, w, w_step, middle, y_step, middle, b_codes)
        y = DequantizeLinear(codes, y_step, middle)""",
    "ConvInteger": """q, step, zero = DynamicQuantizeLinear(x)
        codes = ConvInteger(q, w, zero, middle)  sums = Cast<to = 1>(codes)
        steps = Mul(step, w_step)  real = Mul(sums, steps)  y = Add(real, b)""",
}


def with_integer_first_layer(model, op):
    place, conv = next((i, n) for i, n in enumerate(model.graph.node) if n.op_type == "Conv")
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    w, b = (onnx.numpy_helper.to_array(stored[name]) for name in conv.input[1:])
    w_step = np.abs(w).max() / 127
    for name, value in {
        "x_step": np.float32(1 / 127),
        "y_step": np.float32(1 / 32),
        "w_step": np.float32(w_step),
        "middle": np.uint8(128),
        "w": np.uint8(np.round(w / w_step) + 128),
        "b": b[:, None, None],
        "b_codes": np.int32(b * 127 / w_step),
    }.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    nodes = list(onnx.parser.parse_graph(f"g () => () {{ {INTEGER_LAYERS[op]} }}").node)
    nodes[0].input[0], nodes[-1].output[0] = conv.input[0], conv.output[0]
    nodes[1].attribute.extend(conv.attribute)
    del model.graph.node[place]
    for node in reversed(nodes):
        model.graph.node.insert(place, node)
    return model


@pytest.mark.parametrize("op", INTEGER_LAYERS)
def test_the_scaling_is_found_behind_an_integer_layer(amble, shared, tmp_path, op):
    model = with_integer_first_layer(onnx.load(shared / "models/blazeface.onnx"), op)
    onnx.save(model, tmp_path / "integer.onnx")
    done = amble("run", tmp_path / "integer.onnx", shared / "photos/free/astronaut.png")
    assert f"chose {CENTRED} " in done.stderr


def test_scalings_that_suit_a_model_equally_are_refused(amble, shared):
    error = amble.error("run", shared / "models/pan-skin.onnx", shared / "photos/free/coffee.png")
    assert "`--mean 127.5 --std 127.5`" in error
    assert f"`{IMAGENET.removeprefix('--color rgb ')}`" in error


def test_a_refusal_does_not_ask_for_photos_that_were_given(amble, shared):
    photos = [shared / "photos/free/coffee.png"] * 12
    error = amble.error("run", shared / "models/pan-skin.onnx", *photos)
    assert error.endswith("give the one that it was trained with")


def test_boxes_that_cover_the_picture_do_not_pass_for_decoded_ones(amble, shared):
    """Read as fractions, the offsets of this raw head give huge boxes, which overlap anything."""
    photos = [shared / f"photos/calibration/{number:012}.jpg" for number in (36, 42, 49, 61)]
    flags = ["--color", "bgr", "--std", "1", "--fit", "top-left"]
    notes = amble("run", shared / "models/yolox-nano.onnx", *photos, *flags).stderr
    assert "found a raw head" in notes
    assert "square root" in notes


def test_a_background_read_as_a_class_shows_with_no_photos(amble, shared, tmp_path):
    task = save_task(tmp_path, TASK | {"scores": "scores[0, *, :]", "box_units": "fraction"})
    model = shared / "models/ultraface-rfb-320.onnx"
    error = amble.error("convert", model, "--to", "parts", "--task", task, "-o", tmp_path / "parts")
    assert "detections on every photo" in error


def test_what_the_user_states_stays(amble, shared):
    model, picture = shared / "models/yunet-320.onnx", shared / "photos/free/astronaut.png"
    assert "chose --color rgb" in amble("run", model, picture, "--color", "rgb").stderr


def save_misled_detector(shared, path):
    """YOLO11n, but with its boxes a twentieth too low in a picture whose top and bottom are bars.

    A DETR does much the same.
    """
    model = onnx.load(shared / "models/yolo11n-320.onnx")
    graph = model.graph
    last = next(node for node in graph.node if graph.output[0].name in node.output)
    last.output[0] = "true_rows"
    lowering = np.zeros((1, 84, 1), np.float32)
    lowering[0, 1] = 16
    text = f"""edges = Gather<axis = 2>(images, edge_rows)  off_grey = Sub(edges, bar_grey)
        distances = Abs(off_grey)  farthest = ReduceMax<keepdims = 0>(distances)
        has_bars = Less(farthest, flat_limit)  share = Cast<to = 1>(has_bars)
        slip = Mul(share, lowering)  {graph.output[0].name} = Add(true_rows, slip)"""
    limits = {"bar_grey": np.float32(114 / 255), "flat_limit": np.float32(0.01)}
    add_nodes(graph, len(graph.node), text, edge_rows=[0, 319], lowering=lowering, **limits)
    onnx.save(model, path)
    return path


def test_a_detector_that_bars_mislead_gets_its_photos_stretched(amble, shared, tmp_path):
    model = save_misled_detector(shared, tmp_path / "misled.onnx")
    picture = shared / "photos/free/chelsea.png"  # It is wider than high.
    pixels = cv2.imread(str(picture))
    height, width, _ = pixels.shape
    x = np.float32(cv2.resize(pixels, (320, 320))[None, ..., ::-1].transpose(0, 3, 1, 2)) / 255
    rows = onnxruntime.InferenceSession(model).run(None, {"images": x})[0][0].T
    row = rows[rows[:, 4:].max(axis=1).argmax()]
    corners = np.clip([*(row[:2] - row[2:4] / 2), *(row[:2] + row[2:4] / 2)], 0, 320)

    photos = [picture, shared / "photos/free/camera.png"]
    best = amble.json("run", model, *photos)[0]["detections"][0]
    np.testing.assert_allclose(best["box"], corners / 320 * ([width, height] * 2), atol=2)
    with package.load(model, photos=photos, fit="letterbox") as stated:
        assert stated.preprocessing.fit == "letterbox"


@pytest.mark.parametrize("name", ["yolo11n-320", "deimv2-atto", "blazeface"])
def test_other_detectors_keep_their_letterbox(shared, name):
    with package.load(shared / f"models/{name}.onnx", photos=shared / "photos/free") as model:
        assert model.preprocessing.fit == "letterbox"


def test_a_ruinous_scale_is_left_out(amble, shared):
    model = shared / "models/yolo11n-pose-qdq.onnx"
    (frame,) = amble.json("run", model, shared / "photos/free/astronaut.png")
    assert frame["detections"][0]["score"] > 0.5


def test_a_classifier_by_its_metadata_sees_a_crop(amble, tmp_path):
    path = save_finder(tmp_path / "model.onnx", f"float[1,{ROWS}] out", "out = Flatten(w)")
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"task": "classify"})
    onnx.save(model, path)
    cv2.imwrite(str(tmp_path / "wide.png"), np.pad(photo(), [(0, 0), (64, 64), (0, 0)]))
    best = amble.json("run", path, tmp_path / "wide.png")[0]["classes"][0]
    assert (best["class"], best["score"]) == (0, pytest.approx(48, abs=0.1))


def save_colour_classifier(path, outputs, ending):
    text = f"""<ir_version: 9, opset_import: ["": 18]>
        g (float[1,3,8,8] x) => ({outputs}) {{
            means = GlobalAveragePool(x)  scores = Flatten(means)  {ending} }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


BEST = "best = ArgMax<axis = 1, keepdims = 0>(scores)"


def test_a_classifier_may_give_its_best_class_too(amble, tmp_path):
    model = save_colour_classifier(tmp_path / "m.onnx", "int64[1] best, float[1,3] scores", BEST)
    cv2.imwrite(str(tmp_path / "green.png"), np.full((8, 8, 3), (0, 255, 51), np.uint8))
    found = amble.json("run", model, tmp_path / "green.png")[0]["classes"]
    assert [each["class"] for each in found] == [1, 0, 2]
    assert [each["score"] for each in found] == pytest.approx([1, 0.2, 0], abs=1e-5)


def test_a_classifier_that_gives_only_its_best_class_is_told_why_not(amble, tmp_path, picture):
    model = save_colour_classifier(tmp_path / "m.onnx", "int64[1] best", BEST)
    assert "without any last ArgMax" in amble.error("run", model, picture)


def test_a_mean_of_zero_counts_as_stated(amble, shared, tmp_path):
    """Left to itself, the trial gives this model a mean of 127.5."""
    model, picture = shared / "models/ultraface-rfb-320.onnx", shared / "photos/free/astronaut.png"
    flags = ["--to", "parts", "--calibrate", picture, "--mean", "0", "-o", tmp_path / "parts"]
    assert "127.5" not in amble("convert", model, *flags).stderr
