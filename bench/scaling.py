"""Measures how CPU time and peak memory grow with nodes, rows, classes and photos, and what
it takes to refuse a model past a limit.

./dev python bench/scaling.py [nodes] [tails] [photos] [limits] [--nodes N...] [--graph NAME...]

It generates everything that it measures. docs/reference/limits.md has the figures.
"""

import argparse
import multiprocessing
import os
import random
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# This keeps the benchmark to a few minutes.
MOST_NODES_TO_COMPILE = 30_000

HEADER = """<ir_version: 8, opset_import: ["": {opset}]>
g (float[1,3,{side},{side}] x) => (float[] y) <float[8,3,1,1] stem = {stem},
                                               float[8,8,1,1] w = {weights}> {{
v0 = Conv(x, stem)
"""


def chain(index: int) -> str:
    return f"Conv(v{index - 1}, w)" if index % 2 else f"Relu(v{index - 1})"


def branchy(index: int) -> str:
    """Every third node joins its neighbour with any of the fifty values before it."""
    other = random.randrange(max(index - 50, 0), index)
    return f"Max(v{index - 1}, v{other})" if index % 3 == 0 else chain(index)


def blocked(index: int) -> str:
    """The device lacks one node in ten, which gives about as many regions."""
    return f"Sin(v{index - 1})" if random.random() < 0.1 else chain(index)


# By name: the node at each index, and the opset.
GRAPHS: dict[str, tuple[Callable[[int], str], int]] = {
    "chain": (chain, 18),
    "branchy": (branchy, 18),
    "blocked": (blocked, 18),
    "opset-11": (chain, 11),
}

# Calls are free, so that even small regions pay.
TARGET = """{"name": "bench", "quantization": {"type": "int8"}, "inputs": [], "outputs": [],
  "byte_cost": 1, "call_cost": 0, "operators": [{"ops": ["Conv", "Relu", "Max"]}]}"""

TAIL = """g (float[1,64,{side},{side}] box, float[1,{classes},{side},{side}] logits) => (float[] y)
<int64[4] bins = {{1,4,16,-1}}, int64[3] rows = {{1,{classes},-1}},
 float[16] ramp = {{0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15}}, float stride = {{8}}> {{
  split = Reshape(box, bins)
  last = Transpose<perm=[0,1,3,2]>(split)
  shares = Softmax(last)
  mean = MatMul(shares, ramp)
  near, far = Split<axis=1, num_outputs=2>(mean)
  cell, unused = amble.Grid<strides=[1], size={side}, offset=0.5>()
  centre = Transpose(cell)
  low = Sub(centre, near)
  high = Add(centre, far)
  corners = Concat<axis=1>(low, high)
  boxes = Mul(corners, stride)
  flat = Reshape(logits, rows)
  scores = Sigmoid(flat)
  y = Concat<axis=1>(boxes, scores)
}}"""


def write_model(path: Path, graph: str, nodes: int, side: int) -> None:
    node, opset = GRAPHS[graph]
    random.seed(0)
    stem = ",".join(f"{random.uniform(0, 1):.2f}" for _ in range(24))
    # Each layer keeps its input's size, so that no depth overflows.
    weights = ",".join("0.125" for _ in range(64))
    with path.open("w") as file:
        file.write(
            HEADER.format(opset=opset, side=side, stem=f"{{{stem}}}", weights=f"{{{weights}}}")
        )
        file.writelines(f"v{index} = {node(index)}\n" for index in range(1, nodes - 1))
        file.write(f"y = Conv(v{nodes - 2}, w) }}")


def write_photos(folder: Path, count: int, side: int) -> Path:
    folder.mkdir(exist_ok=True)
    for index in range(count):
        header = f"P6 {side} {side} 255\n".encode()
        (folder / f"{index}.ppm").write_bytes(header + random.randbytes(side * side * 3))
    return folder


def cost_of(*arguments: object, refusal: str | None = None) -> str:
    """The CPU time and peak memory of one `amble` command, which succeeds or says `refusal`."""
    with tempfile.TemporaryFile("w+") as errors:
        command = ["amble", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        message = errors.read()
    expected = status == 0 if refusal is None else refusal in message
    if not expected:
        raise SystemExit(f"{command} ended with status {status}: {message}")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MB"


def compile_cost(folder: Path, model: Path, photos: Path) -> str:
    flags = ["--task", folder / "task.json", "--target", folder / "target.json"]
    return cost_of("compile", model, *flags, "--calibrate", photos, "-o", folder / "a.amble")


def measure_nodes(folder: Path, graphs: list[str], counts: list[int]) -> None:
    model = folder / "model.onnxtxt"
    photos = write_photos(folder / "one", 1, 4)
    for graph in graphs:
        for nodes in counts:
            write_model(model, graph, nodes, 4)
            inspect = cost_of("inspect", model, "--target", folder / "target.json")
            line = f"{graph}, {nodes} nodes: inspect {inspect}"
            if nodes <= MOST_NODES_TO_COMPILE:
                line += f"; compile {compile_cost(folder, model, photos)}"
                line += f"; run {cost_of('run', folder / 'a.amble', photos)}"
            print(line, flush=True)


def measure_photos(folder: Path) -> None:
    model = folder / "model.onnxtxt"
    write_model(model, "chain", 40, 128)
    for count in (32, 320):
        photos = write_photos(folder / "many", count, 128)
        print(f"{count} photos: compile {compile_cost(folder, model, photos)}", flush=True)


def measure_tail(path: Path, side: int, classes: int) -> None:
    """Runs in a process of its own, so that the peak is this decoder's."""
    import numpy as np

    import amble

    path.write_text(TAIL.format(side=side, classes=classes))
    generator = np.random.default_rng(0)
    box = generator.integers(-128, 128, side * side * 64, np.int8)
    logits = generator.integers(-128, -40, side * side * classes, np.int8)
    logits[:: 200 * classes] = 20
    tensors = []
    for name, depth in (("box", 64), ("logits", classes)):
        shape = [1, depth, side, side]
        layout = amble.make_layout("int8", shape, "nhwc")
        tensors.append(amble.TensorSpec(name, "int8", shape, scale=0.1, layout=layout))
    task = amble.Task(task="detect", boxes="y[0, 0:4, *]", box_format="xyxy", scores="y[0, 4:, *]")
    start = time.process_time()
    decoder = amble.Decoder(path, task, "fused", tensors=tensors, input_size=(8 * side, 8 * side))
    decoder([box, logits])
    opened = time.process_time()
    for _ in range(100):
        decoder([box, logits])
    decode = (time.process_time() - opened) / 100
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{side * side} rows, {classes} classes: open {1e3 * (opened - start):.0f} ms, "
        f"decode {1e6 * decode:.0f} us, {peak:.0f} MB",
        flush=True,
    )


def measure_tails(folder: Path) -> None:
    for side, classes in ((92, 80), (291, 80), (920, 80), (92, 800), (92, 8000)):
        process = multiprocessing.Process(
            target=measure_tail, args=(folder / "tail.onnxtxt", side, classes)
        )
        process.start()
        process.join()
        if process.exitcode != 0:
            raise SystemExit(1)


def measure_limits(folder: Path) -> None:
    path = folder / "large.onnx"

    def graph(nodes: str, size: int = 1) -> str:
        return f"g (float[{size}] x) => (float[] y) <int64[1] s = {{{size}}}> {{ {nodes} }}"

    constants = " ".join(f"c{index} = ConstantOfShape(s)" for index in range(99))
    models = {
        "tensor elements": graph("y = Neg(x)", 10**10),
        "nodes": graph("y = Neg(x) " * 400_000),
        "nesting": "g (" + "seq(" * 1_000_000,
        "one folded constant": graph("y = ConstantOfShape(s)", 400_000_000),
        "many folded constants": graph(constants + " y = Neg(x)", 4_000_000),
    }
    with path.open("wb") as file:
        file.truncate(3 << 30)
    print(f"file size: {cost_of('inspect', path, refusal='limit')}")
    for name, text in models.items():
        path.write_text(text)
        print(f"{name}: {cost_of('inspect', path, refusal='limit')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["nodes", "tails", "photos", "limits"], metavar="PART"
    )
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--graph", nargs="+", choices=list(GRAPHS), default=list(GRAPHS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "task.json").write_text('{"task": "raw"}')
        (folder / "target.json").write_text(TARGET)
        if "nodes" in arguments.parts:
            measure_nodes(folder, arguments.graph, arguments.nodes)
        if "tails" in arguments.parts:
            measure_tails(folder)
        if "photos" in arguments.parts:
            measure_photos(folder)
        if "limits" in arguments.parts:
            measure_limits(folder)


if __name__ == "__main__":
    main()
