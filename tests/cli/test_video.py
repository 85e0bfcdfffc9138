"""Video files as cameras and phones save them, through the native module and through PyAV."""

import json
import os
import resource
import socket
import subprocess

import cv2
import numpy as np
import pytest
from cameras import ffmpeg, probe, tile_clip
from tiles import box, found, picture

# The pixel format, the matrix, the range and the codec.
ENCODINGS = [
    "yuv420p bt470bg tv ffv1",
    "yuv420p bt470bg pc ffv1",
    "yuv420p bt709 tv ffv1",
    "yuv420p bt709 pc libx264",
    "yuv420p bt2020nc tv ffv1",
    "yuvj422p bt470bg pc mjpeg",
    "yuv444p bt709 pc ffv1",
    "yuv420p10le bt709 tv ffv1",
    "nv12 bt709 tv rawvideo",
    "yuyv422 bt470bg tv rawvideo",
    "bgr0 bt709 pc ffv1",
]


def noisy_video(path, codec, frames):
    """Frame i has tile i % 6. The noise makes every frame large enough to be hit."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, (192, 128))
    random = np.random.default_rng(0)
    for index in range(frames):
        writer.write(picture(index % 6) | random.integers(0, 32, (128, 192, 3), np.uint8))
    writer.release()
    return path


def lines_of(done, path):
    return [
        line for line in map(json.loads, done.stdout.splitlines()) if line["input"] == str(path)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("videos")


@pytest.fixture(scope="module")
def encoded(folder):
    outputs = ""
    for number, encoding in enumerate(ENCODINGS):
        pixels, matrix, levels, codec = encoding.split()
        outputs += f" -vf scale=out_color_matrix={matrix}:out_range={levels} -pix_fmt {pixels}"
        outputs += f" -c:v {codec} {number}.mkv"
    frame = np.zeros((128, 192, 3), np.uint8)
    frame[64:, 64:128] = (30, 215, 20)
    ffmpeg(outputs, [frame], folder)
    return [folder / f"{number}.mkv" for number in range(len(ENCODINGS))]


def test_every_pixel_format_matrix_and_range_gives_the_same_colour(amble, model, encoded, media):
    """A tile's score is its mean level, which the wrong matrix or range moves by 0.02 or more."""
    for encoding, line in zip(ENCODINGS, amble.json("run", model, *encoded), strict=True):
        assert found(line) == [(box(4), 1)], encoding
        assert line["detections"][0]["score"] == pytest.approx(215 / 255, abs=0.012), encoding


@pytest.fixture(scope="module")
def turned(folder):
    """A video for each way that a phone can lie, with and without a mirror."""
    ffmpeg("-pix_fmt yuv420p wide.mp4", [picture(0)], folder)
    ffmpeg("-pix_fmt yuv420p tall.mp4", [np.rot90(picture(0))], folder)
    ways = [(turn, flip) for turn in (0, 90, 180, 270) for flip in ("", "-display_hflip")]
    inputs = [f"-display_rotation {t} {f} -i {'tall' if t % 180 else 'wide'}.mp4" for t, f in ways]
    videos = [f"-map {n} -c copy turned{n}.mp4 -map {n} turned{n}.png" for n in range(len(ways))]
    ffmpeg(" ".join(inputs + videos), cwd=folder)
    return [folder / f"turned{n}.mp4" for n in range(len(ways))]


def test_a_turned_video_is_read_as_ffmpeg_shows_it(amble, model, turned, media):
    boxes = []
    for path, line in zip(turned, amble.json("run", model, *turned), strict=True):
        shown = cv2.imread(str(path.with_suffix(".png")))[..., 1] > 128
        x, y, width, height = cv2.boundingRect(shown.astype(np.uint8))
        boxes.append((x, y))
        assert found(line) == [([x, y, x + width, y + height], 1)], path.name
    assert len(set(boxes)) == 4


def test_a_size_that_changes_is_followed_and_drawn(amble, model, media, tmp_path):
    small = ffmpeg("-c:v libx264 -pix_fmt yuv420p -f h264 -", [picture(1)] * 9)
    large = ffmpeg("-s 384x256 -c:v libx264 -pix_fmt yuv420p -f h264 -", [picture(5)] * 9)
    (tmp_path / "a.h264").write_bytes(small + large)
    lines = amble.json("run", model, tmp_path / "a.h264", "--draw", tmp_path)
    doubled = [2 * side for side in box(5)]
    assert list(map(found, lines)) == [[(box(1), 1)]] * 9 + [[(doubled, 1)]] * 9
    assert [(e["frame"], e["time"]) for e in lines] == [(n, n / 25) for n in range(18)]

    # What browsers need: 8-bit 4:2:0 H.264 in MP4, with the index first.
    video, content = probe(tmp_path / "a.mp4"), (tmp_path / "a.mp4").read_bytes()
    expected = {"codec_name": "h264", "profile": "High", "pix_fmt": "yuv420p", "width": 192}
    expected |= {"color_space": "bt709", "nb_read_frames": "18", "avg_frame_rate": "25/1"}
    assert {key: video[key] for key in expected} == expected
    assert content.index(b"moov") < content.index(b"mdat")
    pixels = ffmpeg("-i a.mp4 -f rawvideo -pix_fmt bgr24 -", cwd=tmp_path)
    frames = np.frombuffer(pixels, np.uint8).reshape(18, 128, 192, 3)
    np.testing.assert_allclose([frames[0, 45, 96], frames[17, 110, 160]], [[0, 255, 0]] * 2, atol=8)


@pytest.fixture(scope="module")
def damaged(folder):
    """Videos with a block of zeros near the start, and then near the end."""
    paths = []
    for name, codec in [("a.mp4", "mp4v"), ("a.mkv", "MJPG"), ("a.avi", "MJPG")]:
        sound = noisy_video(folder / name, codec, 200).read_bytes()
        for place in (0.2, 0.93):
            start, length = int(len(sound) * place), len(sound) // 30
            paths.append(folder / f"{place}{name}")
            paths[-1].write_bytes(sound[:start] + bytes(length) + sound[start + length :])
    return paths


def test_a_damaged_block_loses_only_its_frames(amble, model, damaged, media, tmp_path):
    done = amble("run", model, *damaged, "--json", "--coco", tmp_path / "found.json", status=1)
    assert (tmp_path / "found.json").exists()
    for path in damaged:
        assert f"{path.name}' is damaged" in done.stderr
        assert 170 <= len(lines_of(done, path)) < 200
    for path in damaged[::2]:
        last = lines_of(done, path)[-1]
        assert found(last) == [(box(199 % 6), 1)]
        # The frames of an AVI carry no times, so the lost ones cannot be counted.
        assert path.suffix == ".avi" or last["frame"] == 199


def test_a_title_that_is_not_utf_8_does_no_harm(amble, model, media, tmp_path):
    clip = tile_clip(tmp_path / "clip.mkv", 3)
    titled = ["-c", "copy", "-metadata", b"title=caf\xe9", tmp_path / "titled.mkv"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", clip, *titled], check=True)
    assert len(amble.json("run", model, tmp_path / "titled.mkv")) == 3


def test_a_sound_video_is_not_called_damaged(amble, model, media, tmp_path):
    paths = [noisy_video(tmp_path / f"a.{e}", "mp4v", 30) for e in ("mp4", "mkv", "avi", "ts")]
    joined = tmp_path / "joined.ts"
    joined.write_bytes(paths[-1].read_bytes() * 2)
    done = amble("run", model, *paths, joined, "--json")
    assert not done.stderr
    assert [line["time"] for line in lines_of(done, joined)] == [n / 25 for n in range(60)]
    for path in paths:
        places = [(line["frame"], line["time"]) for line in lines_of(done, path)]
        assert places == [(index, index / 25) for index in range(30)], path.name


def test_a_playlist_in_a_file_cannot_open_the_network(amble, model, media, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlists = {
            "hls": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n",
            "concat": f"ffconcat version 1.0\nfile {address}\n",
            "dash": '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" type="static">'
            '<Period><AdaptationSet mimeType="video/mp4"><Representation id="0">'
            f"<BaseURL>{address}</BaseURL></Representation></AdaptationSet></Period></MPD>",
        }
        for name, content in playlists.items():
            (tmp_path / f"{name}.mp4").write_text(content)
        paths = sorted(tmp_path.iterdir())
        assert "3 of 3" in amble.error("run", model, *paths)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("media", ["python"], indirect=True)
def test_a_missing_library_is_named(amble, model, media, monkeypatch, tmp_path):
    (tmp_path / "av.py").write_text("raise ImportError('no av')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), os.pathsep)
    (tmp_path / "a.mp4").touch()
    assert "pip install av" in amble.error("run", model, tmp_path / "a.mp4")


# test_writes.py has this for the native module.
@pytest.mark.parametrize("media", ["python"], indirect=True)
def test_a_full_disk_leaves_the_old_video(model, media, tmp_path):
    clip = tile_clip(tmp_path / "clip.mkv", 12)
    (tmp_path / "clip.mp4").write_text("old")
    done = subprocess.run(
        ["amble", "run", model, clip, "--draw", tmp_path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    (line,) = done.stderr.splitlines()
    assert "error: cannot write the video" in line
    assert (tmp_path / "clip.mp4").read_text() == "old"
