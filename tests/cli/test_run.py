"""`amble run` and `amble bench`, on a model that finds red, green and blue tiles."""

import itertools
import json
import os
import pty
import signal
import struct
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import Image

OPENVINO = Path(__file__).parents[2] / "build/default/lib/libamble_device_openvino.so"

# Each of six tiles is a box, scored by its mean of each colour.
MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
tiles (float[BATCH,3,32,48] image) => (float[BATCH,7,6] rows, float[BATCH,3,2,3] means)
    <int64[3] flat = {BATCH, 3, 6}, float[BATCH,4,6] boxes = {BOXES},
     float[3,3,16,16] weights = {WEIGHTS}> {
  means = Conv<strides = [16, 16]>(image, weights)
  scores = Reshape(means, flat)
  rows = Concat<axis = 1>(boxes, scores)
}
"""
BOXES = np.array([[x, y, x + 16, y + 16] for y in (0, 16) for x in (0, 16, 32)]).T
TASK = {
    "task": "detect",
    "boxes": "rows[0, 0:4, *]",
    "box_format": "xyxy",
    "scores": "rows[0, 4:7, *]",
    "labels": ["red", 'gr"een <é>', "blue"],
}


def picture(tile, color=1):
    """A black 192 x 128 photo in BGR with one tile in the RGB channel `color`."""
    pixels = np.zeros((128, 192, 3), np.uint8)
    x0, y0, x1, y1 = box(tile)
    pixels[y0:y1, x0:x1, 2 - color] = 255
    return pixels


def box(tile):
    return (BOXES[:, tile] * 4).tolist()


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def save_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (192, 128))
    for index in range(frames):
        writer.write(picture(index % 6))
    writer.release()
    return path


def found(line):
    return [(detection["box"], detection["class"]) for detection in line["detections"]]


def compile_tiles(amble, folder, batch):
    text = MODEL.replace("BATCH", str(batch))
    weights = np.eye(3)[:, :, None] * np.full(256, 1 / 256)
    for name, values in (("BOXES", np.tile(BOXES.ravel(), batch)), ("WEIGHTS", weights.ravel())):
        text = text.replace(name, ",".join(map(str, values)))
    onnx.save(onnx.parser.parse_model(text), folder / "tiles.onnx")
    (folder / "task.json").write_text(json.dumps(TASK))
    for color in range(3):
        save(folder / "calibration" / f"{color}.png", picture(color, color))
    arguments = ["tiles.onnx", "--calibrate", "calibration", "--task", "task.json"]
    amble("compile", *arguments, "-o", "tiles.amble", cwd=folder)
    return folder / "tiles.amble"


@pytest.fixture(scope="module")
def model(amble, tmp_path_factory):
    return compile_tiles(amble, tmp_path_factory.mktemp("tiles"), batch=1)


def test_a_folder_runs_in_order_without_its_stray_files(amble, model, tmp_path):
    folder = tmp_path / "vacances d'été"
    names = ["0.PNG", "1.JPG", "2.bmp", "3.tiff", "4.webp", "5 é.jpeg"]
    for tile, name in enumerate(names):
        save(folder / name, picture(tile, tile % 3))
    for stray in ("notes.txt", "Thumbs.db", "._0.PNG"):
        (folder / stray).write_text("stray")
    (folder / "more.jpg").mkdir()
    lines = amble.json("run", model, folder)
    assert [line["input"] for line in lines] == [str(folder / name) for name in names]
    assert [found(line) for line in lines] == [[(box(tile), tile % 3)] for tile in range(6)]
    assert lines[1]["detections"][0]["label"] == TASK["labels"][1]


def test_a_batch_may_be_partial(amble, tmp_path):
    model = compile_tiles(amble, tmp_path, batch=2)
    photos = [save(tmp_path / f"{tile}.png", picture(tile)) for tile in range(5)]
    lines = amble.json("run", model, *photos)
    assert [found(line) for line in lines] == [[(box(tile), 1)] for tile in range(5)]


def test_photos_as_people_save_them(amble, model, tmp_path):
    upright = picture(2)
    save(tmp_path / "16-bit.png", upright.astype(np.uint16) * 257)
    save(tmp_path / "alpha.png", cv2.cvtColor(upright, cv2.COLOR_BGR2BGRA))
    jpeg = cv2.imencode(".jpg", cv2.rotate(upright, cv2.ROTATE_90_COUNTERCLOCKWISE))[1].tobytes()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    (tmp_path / "rotated.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    Image.fromarray(upright[..., ::-1]).convert("CMYK").save(tmp_path / "cmyk.jpg")
    assert [found(line) for line in amble.json("run", model, tmp_path)] == [[(box(2), 1)]] * 4

    grey = save(tmp_path / "grey.png", upright[..., 1])
    assert [box for box, _ in found(*amble.json("run", model, grey))] == [box(2)]


def test_a_bad_photo_is_reported_and_the_rest_run(amble, model, tmp_path):
    good = save(tmp_path / "d.png", picture(4))
    (tmp_path / "a.jpg").write_text("not a photo")
    (tmp_path / "b.png").write_bytes(good.read_bytes()[:200])
    (tmp_path / "c.jpg").write_bytes(cv2.imencode(".jpg", picture(4))[1].tobytes()[:-300])
    (tmp_path / "e.png").touch()
    done = amble("run", model, tmp_path, "--json", status=1)
    assert found(json.loads(done.stdout)) == [(box(4), 1)]
    *warnings, error = done.stderr.splitlines()
    for name, warning in zip(("a.jpg", "b.png", "c.jpg", "e.png"), warnings, strict=True):
        assert name in warning
    assert "4 of 5" in error


def test_bad_input_gives_one_line(amble, model, tmp_path):
    assert "holds no photos" in amble.error("run", model, tmp_path)
    assert "gone.jpg" in amble.error("run", model, tmp_path / "gone.jpg")
    for name, kind in (("bad.png", "photo"), ("bad.mp4", "video")):
        (tmp_path / name).write_text("\x89PNG")
        (line,) = amble("run", model, tmp_path / name, status=1).stderr.splitlines()
        assert f"is not a {kind}" in line
    photo = save(tmp_path / "a.png", picture(0))
    assert "no device 'npu'" in amble.error("run", model, photo, "--device", "npu")
    assert "--instances" in amble.error("run", model, photo, "--instances", "0", status=2)
    assert "--save" in amble.error("run", model, photo, "--save", tmp_path, status=2)


def test_pictures_of_equal_names_are_all_kept(amble, model, tmp_path):
    names = ["left/a.png", "right/a.png", "right/a-2.png"]
    photos = [save(tmp_path / name, picture(tile)) for tile, name in enumerate(names)]
    amble("run", model, *photos, "--draw", tmp_path / "out")
    for tile, name in enumerate(["a.png", "a-3.png", "a-2.png"]):
        changed = (cv2.imread(str(tmp_path / "out" / name)) != picture(tile)).any(axis=2)
        x0, _, x1, y1 = box(tile)
        assert changed[y1, x0:x1].all()
        assert not changed[y1 + 5 :].any()


def run_task(amble, model, folder, task, *flags):
    """Runs another task on a photo whose second tile is green. Returns what the drawing changed."""
    (folder / "task.json").write_text(json.dumps(task))
    photo = save(folder / "5.png", picture(1))
    amble("run", model, photo, "--task", folder / "task.json", "--draw", folder / "out", *flags)
    return (cv2.imread(str(folder / "out" / "5.png")) != picture(1)).any(axis=2)


def test_an_oriented_box_is_drawn_turned(amble, model, tmp_path):
    changed = run_task(amble, model, tmp_path, TASK | {"angle": "rows[0, 5, *]"})
    # The corner that lay 32 right of the centre and 32 below it, after one radian.
    x, y = 96 + 32 * (np.cos(1) - np.sin(1)), 32 + 32 * (np.sin(1) + np.cos(1))
    assert changed[round(y), round(x)]
    assert not changed[64, 128]


def test_keypoints_and_masks_are_drawn_and_written(amble, model, tmp_path):
    extras = {"keypoints": "rows[0, 2:4, *]", "keypoint_size": 2}
    extras |= {"mask_coefficients": "rows[0, 4:7, *]", "mask_prototypes": "means"}
    changed = run_task(amble, model, tmp_path, TASK | extras, "--coco", tmp_path / "found.json")
    assert changed[66, 130]
    assert changed[25:64, 64:128].all()
    assert not changed[70:].any()
    (entry,) = json.loads((tmp_path / "found.json").read_text())
    assert entry["keypoints"] == [128, 64, 1]
    assert sum(entry["segmentation"]["counts"][1::2]) == 64 * 64


def test_classes_and_regions_are_drawn(amble, model, tmp_path):
    changed = run_task(amble, model, tmp_path, {"task": "classify", "scores": "rows[0, 5, :]"})
    assert changed[:80, 0].all()
    assert not changed[80:].any()
    assert run_task(amble, model, tmp_path, {"task": "segment", "scores": "means"})[40:].all()
    drawn = cv2.imread(str(tmp_path / "out" / "5.png"))
    # The photo has no red, so all of it is the tint of a class.
    assert drawn[40, 96, 2] != drawn[40, 180, 2] == drawn[120, 96, 2]


def test_raw_tensors_are_saved(amble, model, tmp_path):
    (tmp_path / "task.json").write_text('{"task": "raw"}')
    photo = save(tmp_path / "a.png", picture(4, color=2))
    amble("run", model, photo, "--task", tmp_path / "task.json", "--save", tmp_path)
    expected = np.zeros((1, 3, 2, 3))
    expected[0, 2, 1, 1] = 1
    np.testing.assert_allclose(np.load(tmp_path / "a-0-means.npy"), expected, atol=0.01)


def test_an_output_never_replaces_an_input(amble, model, tmp_path):
    photo = save(tmp_path / "a.png", picture(0))
    before = photo.read_bytes(), model.read_bytes()
    for flags in (["--draw", tmp_path], ["--coco", photo], ["--record", model]):
        assert "input" in amble.error("run", model, photo, *flags)
    assert (photo.read_bytes(), model.read_bytes()) == before


def test_video_in_and_out(amble, model, tmp_path):
    clip = save_video(tmp_path / "clip.AVI", 9)
    lines = amble.json("run", model, clip, "--draw", tmp_path / "out")
    assert [(line["frame"], found(line)) for line in lines] == [
        (index, [(box(index % 6), 1)]) for index in range(9)
    ]
    assert os.listdir(tmp_path / "out") == ["clip.mp4"]
    written = cv2.VideoCapture(str(tmp_path / "out" / "clip.mp4"))
    assert (written.get(cv2.CAP_PROP_FRAME_COUNT), written.get(cv2.CAP_PROP_FPS)) == (9, 10)


def test_pycocotools_scores_the_coco_file(amble, model, tmp_path):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    photos = [save(tmp_path / f"00{7 + tile}.png", picture(tile, tile)) for tile in range(3)]
    amble("run", model, *photos, "--coco", tmp_path / "found.json", "--coco-ids")
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": 7 + tile} for tile in range(3)],
        "categories": [{"id": 1 + tile} for tile in range(3)],
        "annotations": [
            {"id": 1 + tile, "image_id": 7 + tile, "category_id": 1 + tile, "iscrowd": 0}
            | {"bbox": [64 * tile, 0, 64, 64], "area": 64 * 64}
            for tile in range(3)
        ],
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(str(tmp_path / "found.json")), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("device", ["emulator", "openvino:CPU"])
def test_a_recording_decodes_and_replays(amble, model, tmp_path, device):
    photos = [save(tmp_path / f"{tile}.png", picture(tile)) for tile in range(3)]
    frames = tmp_path / "frames.bin"
    if device != "emulator" and not OPENVINO.exists():
        pytest.skip("needs the plug-in that `./dev openvino` builds")
    live = amble.json("run", model, *photos, "--record", frames, "--device", device)
    decoded = amble.json("decode", model, frames)
    assert [found(line) for line in decoded] == [[(BOXES[:, t].tolist(), 1)] for t in range(3)]
    replayed = amble.json("run", model, *photos, "--device", f"replay:{frames}")
    assert list(map(found, replayed)) == list(map(found, live))


def test_the_trace_has_each_stage_of_each_job(amble, model, tmp_path):
    photo = save(tmp_path / "a.png", picture(0))
    amble("run", model, photo, photo, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    for job in (0, 1):
        spans = [e for e in events if e["ph"] == "X" and e["args"]["job"] == job]
        assert [tracks[span["tid"]] for span in spans] == ["caller", "device 0", "host 0"]
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(spans))


def slow_device(amble, model, photo, latency):
    frames = photo.with_suffix(".bin")
    amble("run", model, photo, "--record", frames)
    return ["--device", f"replay:{frames},latency={latency}"]


def test_a_hung_device_ends_the_command(amble, model, tmp_path):
    photo = save(tmp_path / "a.png", picture(0))
    device = slow_device(amble, model, photo, 3_000_000)
    assert "not answered" in amble.error("run", model, photo, photo, *device, "--timeout", "0.05")


def test_an_interrupt_leaves_the_old_file_and_no_partial_one(amble, model, tmp_path):
    photo = save(tmp_path / "a.png", picture(0))
    out = tmp_path / "out"
    out.mkdir()
    (out / "found.json").write_text("old")
    flags = [*slow_device(amble, model, photo, 50), "--coco", out / "found.json"]
    with subprocess.Popen(["amble", "run", model, *[photo] * 2000, *flags]) as process:
        while len(os.listdir(out)) == 1 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 1
    assert [path.read_text() for path in out.iterdir()] == ["old"]


def test_a_terminal_shows_progress(model, tmp_path):
    photo = save(tmp_path / "a.png", picture(0))
    ours, theirs = pty.openpty()
    subprocess.run(["amble", "run", model, photo, photo], stderr=theirs, check=True)
    assert b"] 2/2" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_bench_reports_each_stage_and_the_devices_share(amble, model, tmp_path):
    device = slow_device(amble, model, save(tmp_path / "a.png", picture(0)), 5)
    (report,) = amble.json("bench", model, *device, "--frames", "12", "--size", "64x48")
    assert report["frames"] == 12
    assert [stage["on_device"] for stage in report["stages"]] == [False, True, False]
    on_device = report["stages"][1]
    assert 5 <= on_device["p50_ms"] <= on_device["p99_ms"] <= report["latency"]["p99_ms"]
    assert report["frames_per_second"] * 0.005 <= report["device_busy"] <= 1
    assert "was busy" in amble("bench", model, "--frames", "3").stdout
