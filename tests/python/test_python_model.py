"""compile, load, devices written in Python, and Postamble."""

import _thread
import json
import logging
import os
import subprocess
import sys
import threading
import zipfile

import cv2
import numpy as np
import pytest
import toy
from PIL import Image

import amble


def test_a_model_answers_in_the_frames_pixels(package):
    with amble.load(package) as model:
        toy.assert_finds_the_cells(model(toy.frame(), "rgb"))
        large = toy.frame().repeat(3, axis=0).repeat(3, axis=1)
        toy.assert_finds_the_cells(model(large[..., ::-1], "bgr"), zoom=3)
        values = toy.frame().transpose(2, 0, 1)[None] / np.float32(255)
        toy.assert_finds_the_cells(model(tensors=[values]))
        with pytest.raises(ValueError, match="not stated"):
            model(toy.frame())


def test_a_stream_keeps_its_order_and_may_be_left_early(package):
    model = amble.load(package, queue_depth=3)
    frames = [toy.frame(red=(1, column)) for column in range(1, 11)]
    lefts = [round(results.boxes[0, 0]) for results in model.stream(frames, "rgb")]
    assert lefts == [8 * column - 1 for column in range(1, 11)]
    stream = model.stream(frames, "rgb")
    next(stream)
    stream.close()
    assert model.in_flight == 0


def test_compile_reads_a_folder_and_logs_warnings(onnx_file, tmp_path, caplog):
    with pytest.raises(amble.Error, match="holds no photos"):
        amble.compile(onnx_file, tmp_path / "out.amble", tmp_path)
    cv2.imwrite(str(tmp_path / "é 1.PNG"), toy.frame()[..., ::-1])
    output = amble.compile(onnx_file, tmp_path / "out.amble", tmp_path, task=toy.TASK)
    toy.assert_finds_the_cells(amble.load(output)(toy.frame(), "rgb"))
    with caplog.at_level(logging.WARNING, "amble"):
        amble.compile(onnx_file, output, tmp_path, task=toy.TASK, std=1e4)
    assert "--std" in caplog.text


def test_compile_reads_photos_as_people_save_them(onnx_file, package, tmp_path):
    """Each calibrates to the same package as the frame itself."""
    orientation = Image.Exif()
    orientation[0x112] = 6
    rgb = Image.fromarray(toy.frame())
    cv2.imwrite(str(tmp_path / "16-bit.png"), toy.frame()[..., ::-1].astype(np.uint16) * 257)
    rgb.convert("RGBA").save(tmp_path / os.fsdecode(b"caf\xe9.png"))
    rgb.convert("CMYK").save(tmp_path / "cmyk.TIF")
    rgb.convert("P").save(tmp_path / "palette.gif")
    rgb.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=orientation)
    for photo in sorted(tmp_path.iterdir()):
        output = amble.compile(onnx_file, tmp_path / "out.amble", photo, task=toy.TASK)
        assert output.read_bytes() == package.read_bytes(), photo
    rgb.save(tmp_path / "half.jpg")
    os.truncate(tmp_path / "half.jpg", (tmp_path / "half.jpg").stat().st_size - 100)
    with pytest.raises(amble.Error, match="half.jpg' is not a photo"):
        amble.compile(onnx_file, output, tmp_path, task=toy.TASK)


def test_compile_never_replaces_an_input(onnx_file, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), toy.frame())
    (tmp_path / "names.txt").write_text("red\ngreen\n")
    task = tmp_path / "task.json"
    task.write_text(json.dumps(toy.TASK | {"labels": "names.txt"}), "utf-8-sig")
    for output in [onnx_file, *tmp_path.iterdir()]:
        before = output.read_bytes()
        with pytest.raises(amble.Error, match="also an input|would be replaced by"):
            amble.compile(onnx_file, output, tmp_path, task=task)
        assert output.read_bytes() == before


def test_a_wrong_keyword_is_named(onnx_file, package, tmp_path):
    with pytest.raises(amble.ArgumentError, match="no option 'conf'; see amble.LoadOptions"):
        amble.load(package, conf=0.5)
    for options, message in [
        ({"colour": "bgr"}, "no option 'colour'"),
        ({"std": [1, 2]}, "std is"),
    ]:
        with pytest.raises(amble.ArgumentError, match=message):
            amble.compile(onnx_file, tmp_path / "out.amble", **options)


def test_ctrl_c_stops_compile_and_leaves_no_file(onnx_file, tmp_path):
    class Photos(list):
        def __getitem__(self, index):
            _thread.interrupt_main()
            return toy.frame()

    with pytest.raises(KeyboardInterrupt):
        amble.compile(onnx_file, tmp_path / "out", Photos([0] * 9), format="rgb", task=toy.TASK)
    assert not list(tmp_path.iterdir())


def test_a_function_is_a_device(package, buffers):
    seen = []

    def device(inputs):
        seen.extend(inputs)
        return buffers

    toy.assert_finds_the_cells(amble.load(package, device)(toy.frame(), "rgb"))
    np.testing.assert_array_equal(seen, [amble.Preprocessor(package)(toy.frame(), "rgb")])


def test_a_devices_fault_reaches_the_caller(package, buffers):
    for device, message in [
        (lambda _: 1 / 0, "raised ZeroDivisionError"),
        (lambda _: buffers[1:], f"has {len(buffers)} outputs"),
        (lambda _: [raw.astype(np.float32) for raw in buffers], "must be int8"),
    ]:
        with pytest.raises(amble.Error, match=message):
            amble.load(package, device)(toy.frame(), "rgb")


def test_waiting_can_time_out_or_be_interrupted(package, buffers):
    go = threading.Event()
    model = amble.load(package, lambda _: go.wait(30) and buffers)
    job = model.submit(toy.frame(), "rgb")
    with pytest.raises(TimeoutError):
        model.wait(job, timeout=0.01)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        model.wait(job)
    go.set()
    toy.assert_finds_the_cells(model.wait(job)[0])


@pytest.mark.parametrize("when_full", ["block", "drop_oldest"])
def test_ctrl_c_interrupts_a_submit_that_waits_for_room(package, buffers, when_full):
    started = threading.Event()
    go = threading.Event()

    def device(_):
        started.set()
        go.wait(30)
        return buffers

    model = amble.load(package, device, queue_depth=1, when_full=when_full)
    job = model.submit(toy.frame(), "rgb")
    assert started.wait(30)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        model.submit(toy.frame(), "rgb")
    assert model.in_flight == 1
    go.set()
    assert model.submit(toy.frame(), "rgb") == job + 1
    toy.assert_finds_the_cells(model.wait(job)[0])


def test_python_exits_cleanly_with_jobs_in_flight(package):
    script = """
import sys, time, amble, numpy
model = amble.load(sys.argv[1], lambda inputs: time.sleep(0.1))
for _ in range(3):
    model.submit(numpy.zeros((8, 8), "uint8"), "grey")
"""
    done = subprocess.run([sys.executable, "-c", script, package], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_postamble_is_plain_data():
    given = amble.Postamble(kernel=toy.FloatKernel, shift=2)
    assert given.as_spec() == {"kernel": "toy:FloatKernel", "shift": 2}
    assert amble.Postamble.from_spec(given.as_spec()) == given
    assert amble.Postamble().as_spec() == {}
    assert not hasattr(amble.Postamble, "__bool__") and amble.Postamble()


def test_a_postamble_refuses_what_it_cannot_name():
    class Local:
        pass

    in_main = type("Kernel", (), {"__module__": "__main__"})
    for arguments, message in [
        ({"kernel": "A", "fused_kernel": "B"}, "not both"),
        ({"num_classes": 3}, "no kernel to go to"),
        ({"kernel": Local}, "cannot be imported by name"),
        ({"fused_kernel": in_main}, "cannot be imported by name"),
    ]:
        with pytest.raises(ValueError, match=message):
            amble.Postamble(**arguments)


@pytest.mark.parametrize("slot", [{"kernel": toy.FloatKernel}, {"fused_kernel": "toy:RawKernel"}])
def test_a_kernel_takes_the_graphs_place(package, slot):
    toy.assert_finds_the_cells(
        amble.load(package, using_postamble=amble.Postamble(**slot))(toy.frame(), "rgb")
    )
    moved = amble.load(package, using_postamble=amble.Postamble(**slot, shift=5))
    assert round(moved.optimized()(toy.frame(), "rgb").boxes[0, 0]) == 76


def test_a_kernel_that_does_not_fit_is_an_error(package):
    for arguments, message in [
        ({"kernel": toy.RawKernel}, "is a fused_kernel"),
        ({"kernel": "toy:Missing"}, "cannot be imported"),
        ({"kernel": toy.FloatKernel, "colour": 1}, "unexpected keyword"),
        ({"kernel": "ClassificationPostamble", "num_classes": 2}, "needs one output"),
    ]:
        with pytest.raises(amble.Error, match=message):
            amble.Decoder(package, using_postamble=amble.Postamble(**arguments))


def test_empty_means_onnx_runtime_and_optimized_respects_it(package):
    assert amble.Decoder(package).fused
    assert not amble.Decoder(package, using_postamble=amble.Postamble()).fused
    chosen = amble.load(package, engine="onnxruntime", using_postamble=amble.Postamble())
    assert chosen.optimized() is chosen
    dense = amble.load(package, engine="onnxruntime")
    assert dense.optimized() is not dense


def test_a_packages_kernel_is_imported_only_when_allowed(package, buffers, tmp_path, monkeypatch):
    (tmp_path / "named_by_package.py").write_text("from toy import FloatKernel")
    monkeypatch.syspath_prepend(tmp_path)
    named = tmp_path / "named.amble"
    with zipfile.ZipFile(package) as old, zipfile.ZipFile(named, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "amble.json":
                spec = {"kernel": "named_by_package:FloatKernel", "shift": 5}
                content = json.dumps(json.loads(content) | {"postamble": spec})
            new.writestr(name, content)
    with pytest.raises(amble.Error, match="allow_import=True"):
        amble.load(named)
    assert "named_by_package" not in sys.modules
    assert round(amble.Decoder(named, allow_import=True)(buffers).boxes[0, 0]) == 76
