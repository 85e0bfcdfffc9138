"""Tries the installed package: its command, its API, and living beside other wheels."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import cv2
import onnx
import onnxruntime
import toy

import amble

assert Path(amble.__file__).is_relative_to(sys.prefix)
assert Path(amble.__file__).with_name("_core.pyi").exists()
onnx.save(toy.model(), "toy.onnx")
Path("task.json").write_text(json.dumps(toy.TASK))
Path("photos").mkdir(exist_ok=True)
cv2.imwrite("photos/a.png", toy.frame()[..., ::-1])

command = "amble compile toy.onnx -o toy.amble --calibrate photos --task task.json"
subprocess.run(command.split(), check=True)
printed = subprocess.check_output(["amble", "run", "toy.amble", "photos/a.png", "--json"])
assert [found["label"] for found in json.loads(printed)["detections"]] == ["red", "green"]
onnxruntime.SessionOptions().register_custom_ops_library(amble.custom_op_library())

WORK = """
import toy
amble.compile("toy.onnx", "again.amble", "photos", task=toy.TASK)
toy.assert_finds_the_cells(amble.load("again.amble")(toy.frame(), "rgb"))
onnx.checker.check_model("toy.onnx", full_check=True)
onnxruntime.InferenceSession("toy.onnx")
"""
for order in itertools.permutations(["amble", "cv2", "onnx", "onnxruntime"]):
    subprocess.run([sys.executable, "-c", f"import {', '.join(order)}{WORK}"], check=True)
print("The command and the API work, in all 24 orders of import.")
