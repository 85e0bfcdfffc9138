"""The Ray example, on the full wheel."""

import shutil

from installs import ROOT, Install, wheel

SCRIPTS = ["tests/python/toy.py", "examples/python/ray_photos.py", "tests/release/check_ray.py"]


def test_the_example_survives_a_killed_actor(tmp_path):
    others = ["onnx", "opencv-python-headless", "ray[data]"]
    install = Install(tmp_path, "cp311", wheel("amble"), *others)
    for script in SCRIPTS:
        shutil.copy(ROOT / script, tmp_path)
    install.run(install.python, "check_ray.py")
