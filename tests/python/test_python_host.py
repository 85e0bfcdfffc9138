"""Tensor descriptions, Preprocessor and Decoder."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import toy

import amble


def spec(shape, order, dtype="int8", **options):
    layout = amble.make_layout(dtype, shape, order, **options)
    return amble.TensorSpec("t", dtype, shape, scale=0.5, zero_point=-130, layout=layout)


def test_unpack_and_pack_agree_with_numpy():
    padded = spec((1, 5, 2, 3), "nhwc", padding=[(0, 0), (2, 1), (1, 0), (0, 1)])
    assert padded.buffer_shape == (1, 3, 4, 8)
    assert padded.buffer_padding == [(0, 0), (1, 0), (0, 1), (2, 1)]
    raw = np.random.default_rng(0).integers(-128, 128, padded.buffer_shape, np.int8)
    codes = raw[:, 1:, :3, 2:7].transpose(0, 3, 1, 2)
    values = (codes.astype(np.float32) + 130) * 0.5
    np.testing.assert_array_equal(amble.depad(padded, raw), codes, strict=True)
    np.testing.assert_array_equal(amble.unpack(padded, raw.tobytes()), values, strict=True)
    np.testing.assert_array_equal(amble.pack(padded, values)[:, 1:, :3, 2:7], raw[:, 1:, :3, 2:7])
    blocks = amble.convert(padded, raw, spec((1, 5, 2, 3), "nchwc", block=4))
    assert blocks.reshape(1, 2, 2, 3, 4)[0, 1, 1, 2, 0] == codes[0, 4, 1, 2]


def levels(width, height):
    tensor = amble.TensorSpec("x", np.uint8, (1, height, width, 3))
    settings = amble.Preprocessing(fit="stretch", std=(1, 1, 1), channels_last=True)
    return amble.Preprocessor(settings, tensor)


@pytest.mark.parametrize("size", [(1920, 1080), (1600, 900), (1280, 720), (334, 500), (18, 10)])
@pytest.mark.parametrize(
    ("format", "code"),
    [
        ("bgr", cv2.COLOR_BGR2RGB),
        ("rgba", cv2.COLOR_RGBA2RGB),
        ("grey", cv2.COLOR_GRAY2RGB),
        ("nv12", cv2.COLOR_YUV2RGB_NV12),
        ("nv21", cv2.COLOR_YUV2RGB_NV21),
        ("i420", cv2.COLOR_YUV2RGB_I420),
        ("yuyv", cv2.COLOR_YUV2RGB_YUYV),
    ],
)
def test_the_preprocessor_is_within_a_level_of_opencv(size, format, code):
    width, height = size
    rows = height * 3 // 2 if format in ("nv12", "nv21", "i420") else height
    depth = {"bgr": 3, "rgba": 4, "yuyv": 2}.get(format, 1)
    image = np.random.default_rng(1).integers(0, 256, (rows, width, depth), np.uint8)
    if format in ("nv12", "nv21", "i420", "yuyv"):
        # YUV is resized before it is converted, which is the same inside the RGB gamut. This
        # noise reaches the gamut's edges and stays within them.
        chroma = image[..., 1] if format == "yuyv" else image[height:]
        luma = image[..., 0] if format == "yuyv" else image[:height]
        chroma[:], luma[:] = 112 + chroma // 8, 44 + luma.astype(int) * 165 // 256
    expected = cv2.resize(cv2.cvtColor(image, code), (640, 360), interpolation=cv2.INTER_LINEAR)
    assert np.abs(levels(640, 360)(image, format)[0].astype(int) - expected).max() <= 1


def test_frames_may_be_strided_or_read_only():
    image = np.random.default_rng(2).integers(0, 256, (12, 20, 3), np.uint8)
    image.flags.writeable = False
    for view in (image[2:8, 5:15], image[::2, ::2], image[5::-1, :10], image[:6, :10, ::-1]):
        np.testing.assert_array_equal(levels(10, 6)(view, "rgb")[0], view)


def test_the_preprocessor_says_what_it_expected():
    preprocess = levels(4, 2)
    image = np.ones((2, 4, 3), np.uint8)
    out = np.zeros(24, np.uint8)
    assert preprocess(image, "rgb", out=out) is out and out.all()
    with pytest.raises(ValueError, match="format is 'not stated'; use one of rgb, bgr"):
        preprocess(image)
    with pytest.raises(ValueError, match="is float32 2x4x3, but rgb must be uint8 HxWx3"):
        preprocess(image.astype(np.float32), "rgb")
    with pytest.raises(ValueError, match="rgba must be uint8 HxWx4"):
        preprocess(image, "rgba")
    with pytest.raises(ValueError, match="this list is not"):
        amble.unpack(preprocess.tensor, [0] * 24)
    with pytest.raises(ValueError, match="writable"):
        preprocess(image, "rgb", out=bytes(24))


@pytest.mark.parametrize("engine", ["auto", "fused", "onnxruntime"])
def test_the_decoder_finds_the_cells(package, buffers, engine):
    decoder = amble.Decoder(package, engine=engine)
    assert decoder.fused == (engine != "onnxruntime")
    toy.assert_finds_the_cells(decoder(buffers))


def test_buffers_may_be_flat_strided_or_read_only(package, buffers):
    decoder = amble.Decoder(package)
    for change in (
        np.ravel,
        np.ndarray.tobytes,
        np.asfortranarray,
        lambda raw: bytearray(raw.tobytes() + b"spare"),
        lambda raw: np.broadcast_to(raw, raw.shape),
    ):
        toy.assert_finds_the_cells(decoder([change(raw) for raw in buffers]))


def test_wrong_buffers_and_options_say_what_was_expected(package, buffers):
    decoder = amble.Decoder(package)
    for change in (np.float32, np.transpose, lambda raw: raw.tobytes()[:-1]):
        with pytest.raises(ValueError, match=r"must be int8 1x8x12x\d+, or a flat buffer of"):
            decoder([change(raw) for raw in buffers])
    with pytest.raises(ValueError, match=f"a list of {len(buffers)} buffers"):
        decoder(buffers[1:])
    with pytest.raises(ValueError, match="no option 'threshold'"):
        decoder(buffers, threshold=0.5)
    with pytest.raises(ValueError, match="mauve"):
        decoder(buffers, classes="mauve")


def test_options_change_on_each_call_and_results_outlive_it(package, buffers):
    decoder = amble.Decoder(package)
    first = decoder(buffers)
    boxes = decoder(buffers, classes=[1]).boxes
    assert decoder(buffers, conf=0.9).labels == ["red"]
    assert decoder(buffers, 0.99).boxes.shape == (0, 4)
    toy.assert_finds_the_cells(decoder(buffers, source=(192, 128), fit="stretch"), zoom=2)
    del decoder
    toy.assert_finds_the_cells(first)
    np.testing.assert_array_equal(boxes, first.boxes[1:])


def test_threads_may_share_a_decoder(package, buffers):
    decoder = amble.Decoder(package)
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda conf: len(decoder(buffers, conf)), [0.25, 0.9, 0.99] * 200)
        assert list(counts) == [2, 1, 0] * 200


def test_a_task_is_an_object_a_mapping_or_a_file(package, buffers, tmp_path):
    task = amble.Task(**toy.TASK)
    assert pickle.loads(pickle.dumps(task)) == task == amble.Decoder(package).task
    saved = tmp_path / "tâche 1.JSON"
    saved.write_text(json.dumps(toy.TASK, indent=1), "utf-8-sig", newline="\r\n")
    for given in (task, toy.TASK, saved):
        toy.assert_finds_the_cells(amble.Decoder(package, given)(buffers))
    assert amble.Decoder(package, {"task": "raw"})(buffers).tensors["out"].shape == (1, 6, 96)


def test_errors_carry_their_code_through_pickling(tmp_path):
    with pytest.raises(amble.Error, match="missing.amble") as caught:
        amble.Decoder(tmp_path / "missing.amble")
    assert pickle.loads(pickle.dumps(caught.value)).code == "io"


def case_frames(decoder, case):
    calls = np.fromfile(case / "frames.bin", np.int8).reshape(-1, sum(decoder.buffer_sizes))
    return [np.split(call, np.cumsum(decoder.buffer_sizes)[:-1]) for call in calls]


@pytest.mark.parametrize("name", ["yolo11n-pose", "yolov8n-seg"])
def test_keypoints_and_masks_match_the_cases(shared, name):
    case = shared / "cases" / name
    run = json.loads((case / "expected.json").read_text())[0]
    decoder = amble.Decoder(case)
    results = decoder(case_frames(decoder, case)[2], run["conf"], run["iou"])
    assert len(results) == len(run["frames"][2]) > 0
    for expected in run["frames"][2]:
        index = np.abs(results.boxes - expected["box"]).sum(axis=1).argmin()
        if "keypoints" in expected:
            np.testing.assert_allclose(results.keypoints[index], expected["keypoints"], atol=0.02)
            continue
        counts = expected["mask"]["counts"]
        mask = np.repeat(np.arange(len(counts)) % 2, counts).reshape(results.size).T
        assert (results.mask(index) != mask).sum() <= 0.005 * mask.sum()
        assert results.mask_window(index)[1].sum() == results.mask(index).sum()
