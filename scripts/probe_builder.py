"""The half of probe_target.py that runs in the toolchain's environment.

It prints the toolchain's target. Then, for each folder of parts that it reads on standard input, it
prints why the core does not run wholly on the NPU, as a JSON string. That is empty if it does, and
the folder then has the simulator's first output in simulated.npy.
"""

import importlib
import json
import os
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np


def simulate(simulator: Any, values: Any) -> Any:
    source, result = simulator.inputs[0], simulator.outputs[0]
    if source.channels_last:
        values = values.transpose(0, 2, 3, 1)
    if source.scale:
        codes = np.iinfo(source.type)
        values = np.clip(np.rint(values / source.scale) + source.zero_point, codes.min, codes.max)
    found = simulator.run([np.ascontiguousarray(values, source.type)])[0].reshape(result.shape)
    found = (found.astype(np.float32) - result.zero_point) * (result.scale or 1)
    return found.transpose(0, 3, 1, 2) if result.channels_last else found


def refusal(toolchain: Any, parts: Path) -> str:
    os.chdir(parts)
    try:
        build = toolchain.build(parts)
        if build.cpu_layers:
            return f"the CPU runs {', '.join(build.cpu_layers)}"
        np.save("simulated.npy", simulate(build.simulator, np.load("calibration.npz")["arr_0"]))
    except Exception as error:
        return f"it fails: {error}"
    return ""


def main() -> None:
    # An empty stand-in for the package lets its modules be imported without its extension module.
    package = sys.modules["amble"] = types.ModuleType("amble")
    package.__path__ = [str(Path(__file__).resolve().parents[1] / "python" / "amble")]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    with open(os.environ.get("AMBLE_TOOLCHAIN_LOG") or os.devnull, "ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    module = importlib.import_module(f"amble.toolchains.{sys.argv[1]}.toolchain")
    toolchain = module.Toolchain(*sys.argv[2:])
    print(toolchain.target, file=answers)
    for line in sys.stdin:
        # A process for each probe survives a compiler that crashes, and imports it only once.
        if os.fork() == 0:
            print(json.dumps(refusal(toolchain, Path(line.strip()))), file=answers)
            os._exit(0)
        if os.wait()[1] != 0:
            print(json.dumps("it crashes"), file=answers)


if __name__ == "__main__":
    main()
