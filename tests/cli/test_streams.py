"""`amble run` on addresses, cameras and pipes. Every server here is on the loopback."""

import itertools
import json
import os
import re
import signal
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from cameras import (
    PASSWORD,
    LiveRun,
    RtspServer,
    ffmpeg,
    free_port,
    http_server,
    probe,
    send_file,
    send_jpegs,
    tile_clip,
)
from soak_streams import soak
from tiles import box, found, picture, save, slow_device


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return tile_clip(tmp_path_factory.mktemp("streams") / "clip.mp4", 24)


@pytest.fixture(scope="module")
def server(clip):
    with RtspServer(clip, 2) as running:
        yield running


@pytest.fixture(scope="module")
def slow(amble, model, clip):
    """Flags for a device that is slower than the frames come, though it only takes 40 ms."""
    return slow_device(amble, model, save(clip.with_name("a.png"), picture(0)), 40)


@pytest.fixture(scope="module")
def recording(clip):
    """The clip, in a form that can be read in order, at 100 frames a second."""
    return ffmpeg("-itsscale 0.25 -i clip.mp4 -c copy -f mpegts -", cwd=clip.parent)


def assert_in_order(lines):
    """Each frame is run or counted as dropped, and time goes forward."""
    assert [line["frame"] - line["dropped"] for line in lines] == list(range(len(lines)))
    for before, after in itertools.pairwise(lines):
        assert before["time"] <= after["time"]
        assert before["clock"] <= after["clock"]


def assert_the_tiles_follow(lines):
    """The results are each frame's own, whichever tile the stream was joined at."""
    tiles = [[box(tile) for tile in range(6)].index(found(line)[0][0]) for line in lines]
    assert len({(tile - line["frame"]) % 6 for tile, line in zip(tiles, lines, strict=True)}) == 1


def test_rtsp_streams_run_side_by_side_until_ctrl_c(model, server, media, tmp_path):
    outputs = [
        "--draw",
        "out",
        "--coco",
        "found.json",
        "--trace",
        "trace.json",
        "--record",
        "raw.bin",
    ]
    addresses = [server.address(0), server.address(1) + f"?token={PASSWORD}"]
    started = time.time()
    with LiveRun(model, *addresses, *outputs, cwd=tmp_path) as run:
        run.wait_for(lambda: all(sum(e["stream"] == n for e in run.lines) > 7 for n in (0, 1)))
        assert PASSWORD not in Path(f"/proc/{run.process.pid}/cmdline").read_text()
        assert run.end(signal.SIGINT) == 0, run.log

    for number, ending in enumerate(["", "?***"]):
        lines = [line for line in run.lines if line["stream"] == number]
        shown = server.address(number).replace(f"admin:{PASSWORD}@", "") + ending
        assert {line["input"] for line in lines} == {shown}
        assert started < lines[0]["clock"] < time.time()
        assert lines[-1]["time"] == pytest.approx(lines[-1]["frame"] / 25, abs=0.1)
        assert_in_order(lines)
        assert_the_tiles_follow(lines)
        video = probe(tmp_path / f"out/stream-{number}.mp4")
        assert (video["codec_name"], video["pix_fmt"]) == ("h264", "yuv420p")
        assert int(video["nb_read_frames"]) == len(lines)
    assert len(json.loads((tmp_path / "found.json").read_text())) == len(run.lines)
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert PASSWORD not in run.log
    for path in tmp_path.rglob("*.*"):
        assert PASSWORD.encode() not in path.read_bytes() + bytes(path)


def test_four_streams_survive_a_restart_of_their_server(model, tmp_path):
    soak(model, tmp_path, seconds=0, restarts=1)


def test_a_stream_that_cannot_be_opened_says_why(amble, model, server, media, tmp_path):
    (tmp_path / "old.json").write_text("old")
    off = f"rtsp://admin:{PASSWORD}@127.0.0.1:{free_port()}/live"
    wrong = server.address(password=PASSWORD + "3")
    done = amble("run", model, off, wrong, "--coco", tmp_path / "old.json", status=1)
    assert re.search(r"cannot read stream 0 .*Connection refused.*camera is on", done.stderr)
    assert re.search(r"cannot read stream 1 .*401.*check the user and the password", done.stderr)
    assert PASSWORD not in done.stderr
    assert (tmp_path / "old.json").read_text() == "old"


def test_a_camera_that_is_off_at_first_joins_the_others(model):
    def answer(handler):
        if handler.path == "/late" and next(tries) == 0:
            return handler.send_error(503)
        send_jpegs(handler)

    tries = itertools.count()
    with http_server(answer) as address, LiveRun(model, address, f"{address}/late") as run:
        run.wait_for(lambda: {line["stream"] for line in run.lines} == {0, 1})
        assert run.end(signal.SIGHUP) == 0, run.log
    assert re.search("cannot open stream 1 .* yet", run.log)


def test_a_stalled_stream_is_opened_again(model, media, tmp_path):
    with http_server(lambda handler: send_jpegs(handler, 18)) as address:
        flags = "--stall-timeout", "1", "--every-frame", "--draw", tmp_path
        with LiveRun(model, address, *flags) as run:
            run.wait_for(lambda: len(run.lines) > 18)
            # `timeout` sends its signal twice.
            assert run.end(signal.SIGTERM, signal.SIGINT) == 0, run.log
    assert "no frame came for 1 s" in run.log
    assert_in_order(run.lines)
    assert run.lines[-1]["time"] > 1
    video = probe(tmp_path / "stream-0.mp4")
    assert int(video["nb_read_frames"]) == len(run.lines)
    assert float(video["duration"]) == pytest.approx(run.lines[-1]["time"], abs=0.2)


def test_a_slow_model_drops_the_oldest_frames_and_counts_them(model, slow):
    with http_server(send_jpegs) as address, LiveRun(model, address, *slow) as run:
        run.wait_for(lambda: run.lines and run.lines[-1]["dropped"] > 9)
        assert run.end(signal.SIGINT) == 0
    assert_in_order(run.lines)
    ran, dropped = map(int, re.search(r"(\d+) frames run, (\d+) dropped", run.log).groups())
    assert ran == len(run.lines)
    assert dropped >= run.lines[-1]["dropped"]


def test_recordings_drop_nothing_and_end(model, clip, recording, slow, media, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with http_server(lambda handler: send_file(handler, recording)) as address, clip.open() as file:
        inputs = [address, tmp_path / "pipe", "-", clip]
        with LiveRun(model, *inputs, *slow, "--instances", "4", stdin=file) as run:
            (tmp_path / "pipe").write_bytes(recording)
            assert run.end() == 0, run.log
    for stream in (0, 1, 2, None):
        frames = [line["frame"] for line in run.lines if line.get("stream") == stream]
        assert frames == list(range(24))


def test_a_long_recording_in_a_pipe_drops_nothing(amble, model, recording, slow):
    # Empty packets of MPEG-TS make it more than a pipe can hold.
    content = recording + (b"\x47\x1f\xff\x10" + bytes(184)) * 12_000
    command = ["amble", "run", model, "-", *slow]
    done = subprocess.run(command, input=content, capture_output=True, check=True)
    assert b"24 frames run, 0 dropped" in done.stderr
    assert b"stream 0 (-) at 0.23 s, frame 23: 1 detection" in done.stdout


def test_a_live_pipe_drops_frames_and_can_be_stopped_while_silent(model, clip, slow, media):
    cycle = ffmpeg("-i clip.mp4 -frames 6 -c copy -f h264 -", cwd=clip.parent)

    def send_until_some_are_dropped():
        os.write(run.process.stdin.fileno(), cycle)
        return run.lines and run.lines[-1]["dropped"] > 0

    with LiveRun(model, "-", *slow, stdin=subprocess.PIPE) as run, run.process.stdin:
        run.wait_for(send_until_some_are_dropped)
        assert run.end(signal.SIGINT) == 0, run.log
    assert_in_order(run.lines)


def test_a_recording_that_breaks_off_is_an_error(amble, model, recording):
    def answer(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", str(2 * len(recording)))
        handler.end_headers()
        handler.wfile.write(recording)

    with http_server(answer) as address:
        assert "cut short" in amble.error("run", model, address)


def test_a_servers_playlist_cannot_open_a_file(amble, model, recording, tmp_path):
    (tmp_path / "private.ts").write_bytes(recording)
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    files = {
        "/public.ts": recording,
        "/public.m3u8": playlist.format("public.ts").encode(),
        "/private.m3u8": playlist.format((tmp_path / "private.ts").as_uri()).encode(),
    }
    with http_server(lambda handler: send_file(handler, files[handler.path])) as address:
        assert len(amble.json("run", model, f"{address}/public.m3u8")) == 24
        assert "cannot read" in amble.error("run", model, f"{address}/private.m3u8")


def test_a_live_run_keeps_its_files_whatever_ends_it(model, tmp_path):
    with http_server(send_jpegs) as address:
        command = ["amble", "run", model, address, "--draw", tmp_path, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            for _ in range(3):
                process.stdout.readline()
    assert process.returncode == 1
    assert int(probe(tmp_path / "stream-0.mp4")["nb_read_frames"]) >= 3


def test_a_server_must_prove_who_it_is(amble, model, recording, media, tmp_path):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=camera -keyout key -out cert"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with http_server(lambda handler: send_file(handler, recording), tls) as address:
        assert "--any-certificate" in amble.error("run", model, address)
        assert len(amble.json("run", model, address, "--any-certificate")) == 24


def test_a_v4l2_camera_is_read_and_plugged_in_again(model, media, tmp_path):
    """FFmpeg's own V4L2 code runs, on a stand-in for the kernel's driver."""
    source, library = Path(__file__).with_name("fake_camera.c"), tmp_path / "camera.so"
    subprocess.run([os.environ["CC"], "-shared", "-fPIC", source, "-o", library], check=True)
    environment = os.environ | {"LD_PRELOAD": str(library)}
    flags = "--camera-size", "192x128", "--every-frame", "--lend"
    with LiveRun(model, "/dev/zero", *flags, env=environment) as run:
        run.wait_for(lambda: len(run.lines) > 36)
        assert run.end(signal.SIGINT) == 0, run.log
    assert "lost stream 0 (/dev/zero): No such device" in run.log
    assert_in_order(run.lines)
    assert_the_tiles_follow(run.lines)


def test_wrong_streams_and_flags_get_one_line(amble, model, clip):
    assert "no camera" in amble.error("run", model, "/dev/video999")
    assert "check that it is a camera" in amble.error("run", model, "/dev/null")
    for arguments, words in [
        (["ftp://127.0.0.1/a.mp4"], "must start with rtsp://"),
        (["-", "-"], "only once"),
        ([clip, "--duration", "1"], "--duration needs"),
        ([clip, "--camera-size", "8x8"], "need a camera"),
        ([clip, "--stall-timeout", "0"], "more than 0"),
    ]:
        assert words in amble.error("run", model, *arguments, status=2)


def test_no_message_shows_a_secret(amble, model):
    """None of these is opened, since an address is refused as an output."""
    for address, shown in {
        "rtsp://me:hunter2@cam:554/Streaming/101": "rtsp://cam:554/Streaming/101",
        "RTSP://me:a@hunter2==@[::1]/h264Preview_01_main": "RTSP://[::1]/h264Preview_01_main",
        "rtsp://me:a/hunter2@cam/live": "rtsp://cam/live",
        "rtsp://me:a?hunter2@cam/live": "rtsp://***",
        "http://cam/video.cgi?user=me&pwd=hunter2": "http://cam/video.cgi?***",
        "http://cam/video?pwd=a@hunter2": "http://***",
        "http://cam/video#hunter2": "http://cam/video?***",
        "rtsp://cam/user=me_password=hunter2_channel=1.sdp": "rtsp://cam/***",
        "rtsp://cam/user=me&password=a@hunter2": "rtsp://***",
        "rtsps://cam:7441/hunter2AbCdEfGhI?enableSrtp": "rtsps://cam:7441/***",
    }.items():
        line = amble.error("run", model, "a.png", f"--draw={address}", status=2)
        assert f"'{shown}' is an address" in line
    for arguments, status in [
        (["run", "rtsp://me:hunter2@127.0.0.1/live", model], 1),
        (["run", model, "me:hunter2@127.0.0.1/live"], 1),
        (["run", model, "rtsp:/me:hunter2@127.0.0.1/live"], 1),
        (["run", model, "rtsp://127.0.0.1:a/hunter2@127.0.0.1/live"], 2),
        (["bench", model, "rtsp://me:hunter2@127.0.0.1/live"], 2),
        (["rtsp://me:hunter2@127.0.0.1/live"], 2),
    ]:
        assert "hunter2" not in amble(*arguments, status=status).stderr
