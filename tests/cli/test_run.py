"""`amble run` and `amble bench`, on a model that finds red, green and blue tiles."""

import itertools
import json
import os
import pty
import shutil
import struct
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from tiles import BOXES, TASK, box, compile_tiles, found, picture, save, save_video, slow_device

OPENVINO = Path(__file__).parents[2] / "build/default/lib/libamble_device_openvino.so"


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


def test_photos_as_people_save_them(amble, model, media, tmp_path):
    upright = picture(2)
    save(tmp_path / "16-bit.png", upright.astype(np.uint16) * 257)
    save(tmp_path / "alpha.png", cv2.cvtColor(upright, cv2.COLOR_BGR2BGRA))
    jpeg = cv2.imencode(".jpg", cv2.rotate(upright, cv2.ROTATE_90_COUNTERCLOCKWISE))[1].tobytes()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    (tmp_path / "rotated.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    Image.fromarray(upright[..., ::-1]).convert("CMYK").save(tmp_path / "cmyk.jpg")
    rgb = Image.fromarray(upright[..., ::-1])
    rgb.convert("CMYK").save(tmp_path / "cmyk.tif")
    rgb.convert("P").save(tmp_path / "palette.png", transparency=0)
    rgb.convert("P").save(tmp_path / "palette.gif")
    save(tmp_path / "16-bit.tif", upright.astype(np.uint16) * 257)
    orientation = Image.Exif()
    orientation[0x112] = 6
    for name in ("rotated.png", "rotated.webp", "rotated.tif"):
        rgb.transpose(Image.Transpose.ROTATE_90).save(tmp_path / name, exif=orientation)
    photos = sorted(map(str, tmp_path.iterdir()))
    assert {line["input"]: found(line) for line in amble.json("run", model, tmp_path)} == {
        photo: [(box(2), 1)] for photo in photos
    }

    grey = save(tmp_path / "grey.png", upright[..., 1])
    assert [box for box, _ in found(*amble.json("run", model, grey))] == [box(2)]


def test_a_bad_photo_is_reported_and_the_rest_run(amble, model, media, tmp_path):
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
    (tmp_path / "own.json").write_text('[{"type": "int8", "shape": [1, 3, 2, 3]}]')
    assert "leave out --tensors" in amble.error(
        "run", model, photo, "--tensors", tmp_path / "own.json"
    )
    assert "--instances" in amble.error("run", model, photo, "--instances", "0", status=2)
    assert "--save" in amble.error("run", model, photo, "--save", tmp_path, status=2)


def test_pictures_of_equal_names_are_all_kept(amble, model, media, tmp_path):
    names = ["left/a.png", "right/a.png", "right/a-2.png"]
    photos = [save(tmp_path / name, picture(tile)) for tile, name in enumerate(names)]
    amble("run", model, *photos, "--draw", tmp_path / "out")
    for tile, name in enumerate(["a.png", "a-3.png", "a-2.png"]):
        changed = (cv2.imread(str(tmp_path / "out" / name)) != picture(tile)).any(axis=2)
        x0, _, x1, y1 = box(tile)
        assert changed[y1, x0:x1].all()
        assert not changed[y1 + 5 :].any()


def test_tensors_of_equal_stems_are_all_kept(amble, model, tmp_path):
    (tmp_path / "task.json").write_text('{"task": "raw"}')
    names = ["left/a.png", "left/a.bmp", "right/A.png"]
    photos = [save(tmp_path / name, picture(tile)) for tile, name in enumerate(names)]
    amble("run", model, *photos, "--task", tmp_path / "task.json", "--save", tmp_path)
    saved = [np.load(tmp_path / f"{stem}-0-means.npy") for stem in ("a", "a-2", "A-3")]
    assert [means[0, 1].argmax() for means in saved] == [0, 1, 2]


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


def test_keypoints_and_masks_are_drawn_and_written(amble, model, media, tmp_path):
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


def test_video_in_and_out(amble, model, tmp_path):
    clip = save_video(tmp_path / "clip.AVI", 9)
    lines = amble.json("run", model, clip, "--draw", tmp_path / "out")
    assert [(line["frame"], found(line)) for line in lines] == [
        (index, [(box(index % 6), 1)]) for index in range(9)
    ]
    assert os.listdir(tmp_path / "out") == ["clip.mp4"]
    written = cv2.VideoCapture(str(tmp_path / "out" / "clip.mp4"))
    assert (written.get(cv2.CAP_PROP_FRAME_COUNT), written.get(cv2.CAP_PROP_FPS)) == (9, 10)


def test_a_build_without_video_or_python_says_so_and_reads_photos(model, tmp_path):
    """-DAMBLE_VIDEO=OFF only leaves out a module."""
    built = Path(shutil.which("amble"))
    command = shutil.copy(built, tmp_path)
    (tmp_path / "libamble_photos.so").symlink_to(built.parents[1] / "lib/libamble_photos.so")
    inputs = [save_video(tmp_path / "clip.avi", 1), save(tmp_path / "a.png", picture(3))]
    arguments = [command, "run", model, *inputs, "--json"]
    done = subprocess.run(arguments, capture_output=True, env=os.environ | {"AMBLE_PYTHON": "true"})
    assert (done.returncode, found(json.loads(done.stdout))) == (1, [(box(3), 1)])
    assert b"built without its module for video" in done.stderr


def test_a_flag_changes_only_its_own_part_of_the_preprocessing(amble, model, tmp_path):
    amble("convert", model, "--to", "amble", "--color", "bgr", "-o", tmp_path / "bgr.amble")
    red = save(tmp_path / "a.png", picture(1, color=0))
    (line,) = amble.json("run", tmp_path / "bgr.amble", red, "--fit", "stretch")
    assert found(line) == [(box(1), 2)]


def test_decode_knows_how_a_package_fits_its_frames(amble, model, tmp_path):
    amble("run", model, save(tmp_path / "a.png", picture(1)), "--record", tmp_path / "a.bin")
    amble("convert", model, "--to", "amble", "--fit", "stretch", "-o", tmp_path / "a.amble")
    (line,) = amble.json(
        "decode", tmp_path / "a.amble", tmp_path / "a.bin", "--frame-size", "96x96"
    )
    assert found(line) == [([32, 0, 64, 48], 1)]


def test_labels_stay_text(amble, model, tmp_path):
    label = 'a "b" \\ </script>\n\x1b[2J\0'
    (tmp_path / "task.json").write_text(json.dumps(TASK | {"labels": [label] * 3}))
    photo = save(tmp_path / os.fsdecode(b"caf\xe9.png"), picture(0, color=0))
    arguments = ["run", model, photo, "--task", tmp_path / "task.json"]
    (line,) = amble.json(*arguments, "--coco", tmp_path / "coco.json", "--draw", tmp_path / "out")
    assert line["detections"][0]["label"] == label
    assert json.loads((tmp_path / "coco.json").read_text())[0]["image_id"] == "caf\ufffd"
    assert os.listdir(tmp_path / "out") == [photo.name]
    _, printed = subprocess.check_output(["amble", *arguments]).splitlines()
    assert printed.startswith(b'  a "b" \\ </script>  [2J ')


def test_a_label_file_as_windows_saves_it(amble, model, tmp_path):
    (tmp_path / "task.json").write_text(json.dumps(TASK | {"labels": "my names.txt"}))
    photos = [save(tmp_path / f"{color}.png", picture(0, color)) for color in range(3)]
    arguments = ["run", model, *photos, "--task", tmp_path / "task.json"]
    assert "'my names.txt', which is missing" in amble.error(*arguments)
    names = "rouge\r\nvert pâle \r\nbleu\r\n\r\n"
    (tmp_path / "my names.txt").write_text(names, "utf-8-sig")
    labels = [line["detections"][0]["label"] for line in amble.json(*arguments)]
    assert labels == ["rouge", "vert pâle", "bleu"]
    (tmp_path / "my names.txt").write_text("\n")
    assert "is empty" in amble.error(*arguments)
    for encoding, line in (("cp1252", 2), ("utf-16", 1)):
        (tmp_path / "my names.txt").write_text(names, encoding)
        assert f"line {line} of" in amble.error(*arguments)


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


def test_a_hung_device_ends_the_command(amble, model, tmp_path):
    photo = save(tmp_path / "a.png", picture(0))
    device = slow_device(amble, model, photo, 3_000_000)
    assert "not answered" in amble.error("run", model, photo, photo, *device, "--timeout", "0.05")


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
