"""What the full distribution must do, however it was installed."""

from installs import assert_finds_the_bear


def assert_runs_and_compiles_a_detector(install, shared, photo):
    model = shared / "models" / "yolo11n-320.onnx"
    assert_finds_the_bear(install.json("run", model, photo.path)[0], photo)
    calibration = sorted((shared / "photos" / "calibration").iterdir())[:4]
    flags = [word for path in calibration for word in ["--calibrate", path]]
    install.run(*install.command, "compile", model, "-o", "yolo.amble", *flags)
    assert_finds_the_bear(install.json("run", "yolo.amble", photo.path)[0], photo)
