"""Holds a target's profile to its toolchain: ./dev python scripts/probe_target.py TOOLCHAIN

Each probe is compiled by the real toolchain. It counts as running on the NPU if it builds, leaves
no layer on the CPU, and gives the right values on the toolchain's simulator. The script lists the
probes on which the profile says otherwise, and fails if there are any.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from probes import Probe, all_probes

from amble.toolchains.environments import own_interpreter

SCRIPTS = Path(__file__).resolve().parent
# Of the output's spread. Rounding to 8 bits stays well below it, and a misread operator above.
MOST_ERROR = 0.3


def amble(*arguments: object) -> str:
    done = subprocess.run(["amble", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


class Prober:
    def __init__(self, toolchain: str, target: str, folder: Path) -> None:
        name, _, argument = toolchain.partition(":")
        python = own_interpreter(name) or sys.executable
        self.folder = folder
        self.builder = subprocess.Popen(
            [python, "-I", SCRIPTS / "probe_builder.py", name, *([argument] if argument else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"},
            text=True,
        )
        path = target or SCRIPTS.parent / "targets" / f"{self.answer()}.json"
        # With transfers free, only the profile's conditions keep a node on the host.
        self.profile = json.loads(Path(path).read_text()) | {"byte_cost": 0, "call_cost": 0}
        self.write("profile.json", self.profile)
        self.write("task.json", {"task": "raw"})

    def write(self, name: str, value: object) -> Path:
        (self.folder / name).write_text(json.dumps(value))
        return self.folder / name

    def answer(self) -> str:
        assert self.builder.stdout
        return str(self.builder.stdout.readline()).strip() or sys.exit(
            "the toolchain did not start"
        )

    def profile_refusal(self, model: Path) -> str:
        report = amble("inspect", model, "--target", self.folder / "profile.json", "--json")
        nodes = json.loads(report)["host_nodes"]
        return "; ".join(dict.fromkeys(node["reason"] for node in nodes))

    def toolchain_refusal(self, model: Path, probe: Probe) -> str:
        x = np.random.default_rng(1).uniform(0, 1, (1, 8, *probe.shape[1:])).astype(np.float32)
        np.save(self.folder / "x.npy", x)
        # Amble spells some layers in other ways than the probe does.
        ops = {node.op_type for node in onnx.load(model).graph.node}
        ops |= {op for entry in self.profile["operators"] for op in entry["ops"]}
        anything = self.write("any.json", self.profile | {"operators": [{"ops": sorted(ops)}]})
        parts = Path(tempfile.mkdtemp(dir=self.folder))
        flags = "--target", anything, "--task", self.folder / "task.json", "--qdq"
        amble(
            "convert",
            model,
            "--to",
            "parts",
            *flags,
            "--calibrate",
            self.folder / "x.npy",
            "-o",
            parts,
        )
        print(parts, file=self.builder.stdin, flush=True)
        if refusal := json.loads(self.answer()):
            return str(refusal)
        expected = onnxruntime.InferenceSession(parts / "core.onnx").run(None, {"x": x})[0]
        found = np.load(parts / "simulated.npy")
        error = np.abs(found - expected).mean() / expected.std()
        return "" if error <= MOST_ERROR else f"its values are off by {error:.2f} of their spread"

    def agrees(self, probe: Probe, quiet: bool) -> bool:
        model = self.folder / "probe.onnx"
        onnx.save(probe.model(), model)
        by_profile = self.profile_refusal(model)
        by_toolchain = self.toolchain_refusal(model, probe)
        agrees = bool(by_profile) == bool(by_toolchain)
        if not agrees:
            print(f"DIFFERS {probe.name}: profile: {by_profile or 'NPU'}; ", end="")
            print(f"toolchain: {by_toolchain or 'NPU'}", flush=True)
        elif not quiet:
            print(f"agrees  {probe.name}: {by_toolchain or 'NPU'}", flush=True)
        return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolchain", help="as for --toolchain, such as rknn:rk3566")
    parser.add_argument("names", nargs="*", help="run only the probes whose names start so")
    parser.add_argument("--target", default="", help="a profile's path (the toolchain's own)")
    parser.add_argument("--quiet", action="store_true", help="list only the differences")
    arguments = parser.parse_intermixed_args()
    probes = [p for p in all_probes() if p.name.startswith(tuple(arguments.names or [""]))]
    with tempfile.TemporaryDirectory() as folder:
        prober = Prober(arguments.toolchain, arguments.target, Path(folder))
        with prober.builder:
            agreeing = sum(prober.agrees(probe, arguments.quiet) for probe in probes)
    print(f"the profile agrees with the toolchain on {agreeing} of {len(probes)} probes")
    return 0 if probes and agreeing == len(probes) else 1


if __name__ == "__main__":
    sys.exit(main())
