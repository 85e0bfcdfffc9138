"""Frames as cameras give them: YUV in each matrix and range, with an area and a turn."""

import subprocess
import weakref

import cv2
import numpy as np
import pytest
import toy

import amble


def as_levels(width, height):
    settings = amble.Preprocessing(fit="stretch", std=(1, 1, 1), channels_last=True)
    return amble.Preprocessor(settings, amble.TensorSpec("x", "uint8", (1, height, width, 3)))


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("matrix", "ffmpeg_name"), [("bt601", "bt470bg"), ("bt709", "bt709")])
def test_each_matrix_and_range_gives_the_colours_of_ffmpeg(matrix, ffmpeg_name, full_range):
    y, u, v = np.random.default_rng(3).integers(16, 236, (3, 32, 32), np.uint8)
    command = (
        f"ffmpeg -v error -f rawvideo -pix_fmt yuv444p -s 32x32 -colorspace {ffmpeg_name} "
        f"-color_range {'pc' if full_range else 'tv'} -i - -f rawvideo -pix_fmt rgb24 "
        "-sws_flags accurate_rnd+full_chroma_int -"
    )
    planes = np.stack([y, u, v]).tobytes()
    done = subprocess.run(command.split(), input=planes, capture_output=True, check=True)
    expected = np.frombuffer(done.stdout, np.uint8).reshape(32, 32, 3)
    luma = y.repeat(2, axis=0).repeat(2, axis=1)
    for format, frame in [("i420", (luma, u, v)), ("nv21", (luma, np.dstack([v, u])))]:
        found = as_levels(32, 32)(frame, format, matrix=matrix, full_range=full_range)[0]
        assert np.abs(found.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_an_area_is_cut_and_turned_as_numpy_does(turn):
    frame = np.random.default_rng(4).integers(0, 256, (300, 400, 3), np.uint8)
    shown = np.ascontiguousarray(np.rot90(frame[11:290, 33:370], -turn // 90))
    expected = cv2.resize(shown, (160, 130), interpolation=cv2.INTER_LINEAR)
    found = as_levels(160, 130)(frame, "rgb", area=(33, 11, 337, 279), turn=turn)[0]
    assert np.abs(found.astype(int) - expected).max() <= 1


def test_a_model_answers_in_the_pixels_of_the_stored_frame(package):
    frame = np.zeros((120, 100, 3), np.uint8)
    frame[10:106, 20:84] = np.rot90(toy.frame())
    with amble.load(package) as model:
        results = model(frame, "rgb", area=(20, 10, 64, 96), turn=90)
        assert results.labels == ["red", "green"]
        for color, box in enumerate(results.boxes):
            rows, columns = np.nonzero(frame[..., color])
            cell = [columns.min() - 1, rows.min() - 1, columns.max() + 2, rows.max() + 2]
            np.testing.assert_allclose(box, cell, atol=0.05)
        for options, cause in [
            ({"area": (90, 0, 20, 20)}, "outside the frame"),
            ({"area": (0.5, 0.5, 1, 1)}, "whole pixels"),
            ({"turn": 45}, "90, 180 or 270"),
            ({"matrix": "bt2020"}, "bt601"),
        ]:
            with pytest.raises(amble.ArgumentError, match=cause):
                model(frame, "rgb", **options)
    with pytest.raises(amble.ArgumentError, match="no option 'conf'"):
        as_levels(4, 4)(frame, "rgb", conf=0.5)


def test_a_lent_frame_lives_until_its_job_is_collected(package):
    with amble.load(package) as model:
        frame = toy.frame()
        alive = weakref.ref(frame)
        job = model.submit(frame, "rgb", lend=True)
        del frame
        assert alive() is not None
        toy.assert_finds_the_cells(model.wait(job)[0])
        assert alive() is None
        for results in model.stream((toy.frame() for _ in range(9)), "rgb", lend=True):
            toy.assert_finds_the_cells(results)
