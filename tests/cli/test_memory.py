"""What `verify` takes in memory, and what is said when it runs out."""

import os
import resource
import subprocess

import numpy as np
import onnx

HEADER = '<ir_version: 9, opset_import: ["": 18]> g '


def peak_memory(*arguments):
    process = subprocess.Popen(["amble", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_maxrss


def compile_arguments(folder, model, x):
    onnx.save(model, folder / "m.onnx")
    np.save(folder / "x.npy", x)
    (folder / "task.json").write_text('{"task": "raw"}')
    flags = ["--task", folder / "task.json", "--calibrate", folder / "x.npy"]
    return ["compile", folder / "m.onnx", *flags, "-o", folder / "m.amble"]


def test_verifying_takes_about_as_much_memory_as_compiling(tmp_path):
    layers = " ".join(f"v{i + 1} = Conv<pads = [1, 1, 1, 1]>(v{i}, w{i})" for i in range(8))
    model = onnx.parser.parse_model(
        HEADER + f"(float[1,512,4,4] v0) => (float[] v8) {{ {layers} }}"
    )
    random = np.random.default_rng(0)
    for i in range(8):
        weights = random.standard_normal((512, 512, 3, 3), np.float32) / 64
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{i}"))
    x = random.standard_normal((1, 512, 4, 4), np.float32)
    compiling = peak_memory(*compile_arguments(tmp_path, model, x))
    against = ["--against", tmp_path / "m.onnx"]
    verifying = peak_memory("verify", tmp_path / "m.amble", tmp_path / "x.npy", *against)
    # The allocator keeps some freed blocks of this size, which makes either peak vary.
    assert verifying < 1.15 * compiling


def test_running_out_of_memory_is_not_blamed_on_the_model(tmp_path):
    # Two values of 2 GB each, of a type that calibration leaves inside ONNX Runtime.
    model = onnx.parser.parse_model(
        HEADER
        + """(float[1,1] x) => (float[] y) <int64[2] size = {16384, 16384}> {
          wide = Cast<to = 11>(x)  many = Expand(wide, size)  more = Sin(many)
          sum = ReduceSum(more)  y = Cast<to = 1>(sum) }"""
    )
    arguments = compile_arguments(tmp_path, model, np.ones((1, 1), np.float32))
    done = subprocess.run(
        ["amble", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )
    assert done.returncode == 1
    assert "memory ran out" in done.stderr and "operators" not in done.stderr
