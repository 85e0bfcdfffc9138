"""What Python takes in plain forms, and the slips that it refuses."""

import cv2
import numpy as np
import pytest
import toy

import amble


def test_classes_go_by_name_or_number(package, buffers):
    decoder = amble.Decoder(package)
    for classes in ("green", ["Green"], 1, {1}, np.array([1]), "1"):
        assert decoder(buffers, classes=classes).labels == ["green"]
    for class_conf in ({0: 0.99}, {"red": 0.99}, {np.int64(0): np.float32(0.99)}, [0.99]):
        assert decoder(buffers, class_conf=class_conf).labels == ["green"]
    assert decoder(buffers, conf=0.99, class_conf={"green": 0.5}).labels == ["green"]
    with amble.load(package) as model:
        assert model(toy.frame(), "RGB", classes="red").labels == ["red"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"classes": "gren"}, "did you mean 'green'"),
        ({"classes": [2]}, "from 0 to 1"),
        ({"classes": [-1]}, "no class"),
        ({"class_conf": {5: 0.5}}, "from 0 to 1"),
        ({"class_conf": {0: "high"}}, "cannot be 'high'"),
        ({"conf": 25}, "0.25"),
    ],
)
def test_a_slip_in_the_options_is_refused(package, buffers, options, remedy):
    with pytest.raises(amble.Error, match=remedy):
        amble.Decoder(package)(buffers, **options)


def test_a_frame_that_is_none_is_explained(package):
    with amble.load(package) as model:
        for call in (model, model.submit, amble.Preprocessor(package)):
            with pytest.raises(amble.Error, match="the frame is None"):
                call(None, "bgr")


def test_a_mean_and_std_in_fractions_are_refused(onnx_file, tmp_path):
    with pytest.raises(amble.Error, match="127.5"):
        amble.compile(onnx_file, tmp_path / "a.amble", mean=0.5, std=0.5, task=toy.TASK)
    with pytest.raises(amble.Error, match="127.5"):
        amble.Preprocessing(mean=[0.5] * 3, std=[0.5] * 3)


def test_labels_as_a_file_a_list_or_a_dict(package, buffers, tmp_path):
    (tmp_path / "data.yaml").write_text("names: [r, g]")
    for labels in (tmp_path / "data.yaml", ["r", "g"], {1: "g", 0: "r"}):
        assert amble.Decoder(package, labels=labels)(buffers).labels == ["r", "g"]
    with pytest.raises(amble.Error, match="3 names, but the model has 2"):
        amble.Decoder(package, labels=["background", "r", "g"])


def test_calibration_reads_through_subfolders(onnx_file, tmp_path):
    (tmp_path / "photos/cells").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "photos/cells/a.png"), toy.frame()[..., ::-1])
    package = amble.compile(onnx_file, tmp_path / "a.amble", tmp_path / "photos", task=toy.TASK)
    with amble.load(package) as model:
        toy.assert_finds_the_cells(model(toy.frame(), "rgb"))
    with pytest.raises(amble.Error, match="is a photo"):
        amble.compile(onnx_file, tmp_path / "photos/cells/a.png", tmp_path / "photos")


def as_rgb(width, height):
    settings = amble.Preprocessing(std=[1, 1, 1], channels_last=True)
    return amble.Preprocessor(settings, amble.TensorSpec("x", "float32", [1, height, width, 3]))


def test_words_may_be_spelt_in_the_plain_ways():
    assert (as_rgb(2, 2)(np.full((2, 2), 7, np.uint8), "gray") == 7).all()
    layouts = [amble.make_layout("int8", (1, 2, 3, 4), order) for order in ("NHWC", "nhwc")]
    specs = [amble.TensorSpec("t", "int8", (1, 2, 3, 4), layout=layout) for layout in layouts]
    assert specs[0].buffer_shape == specs[1].buffer_shape == (1, 3, 4, 2)


def with_spare_bytes(plane):
    """A view of the plane in a larger buffer."""
    spare = [(0, 3), (0, 5)] + [(0, 0)] * (plane.ndim - 2)
    return np.pad(plane, spare, constant_values=255)[: plane.shape[0], : plane.shape[1]]


@pytest.mark.parametrize(("width", "height"), [(18, 10), (17, 9), (1, 1), (2, 3)])
def test_yuv_planes_with_spare_bytes_and_odd_sides(width, height):
    random = np.random.default_rng(2)
    u, v = random.integers(112, 144, (2, (height + 1) // 2, (width + 1) // 2), np.uint8)
    y = random.integers(60, 180, (2 * u.shape[0], 2 * u.shape[1]), np.uint8)
    uv = np.stack([u, v], axis=-1)
    expected = cv2.cvtColor(np.vstack([y, uv.reshape(len(u), -1)]), cv2.COLOR_YUV2RGB_NV12)
    y, expected = y[:height, :width], expected[:height, :width]
    frames = [
        ("nv12", (y, uv)),
        ("nv12", (y, uv.reshape(len(u), -1))),
        ("i420", (y, u, v)),
    ]
    for format, planes in frames:
        for frame in (planes, tuple(map(with_spare_bytes, planes))):
            np.testing.assert_allclose(as_rgb(width, height)(frame, format)[0], expected, atol=1.5)
    found = as_rgb(width, height)((y, uv[..., 0], uv[..., 1]), "i420")
    np.testing.assert_allclose(found[0], expected, atol=1.5)


def test_a_model_takes_planes(package):
    y, u, v = np.split(cv2.cvtColor(toy.frame(), cv2.COLOR_RGB2YUV_I420), [64, 80])
    with amble.load(package) as model:
        planes = y, u.reshape(32, 48), v.reshape(32, 48)
        assert model(planes, "i420").labels == ["red", "green"]


def test_planes_that_do_not_fit_are_refused():
    y = np.zeros((4, 6), np.uint8)
    for frame, format, cause in [
        ((y, y), "nv12", "plane 1 is uint8 4x6, but must be uint8 2x6"),
        ((y, y[:2, :3], y[:2, :2]), "i420", "plane 2"),
        ((y, y[:2]), "i420", "a tuple of 2"),
        ((y, y, y), "rgb", "a tuple of 3"),
    ]:
        with pytest.raises(amble.Error, match=cause):
            as_rgb(6, 4)(frame, format)
