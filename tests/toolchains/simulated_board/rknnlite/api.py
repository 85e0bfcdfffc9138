"""Stands in for Rockchip's runtime for boards, by passing each call to Rockchip's simulator.

The simulator cannot load an exported program, and its libraries clash with Amble's. So a process in
the toolkit's environment builds the folder of parts that SIMULATED_PARTS names once more.
"""

import os
import subprocess
import sys
import types
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path


class RKNNLite:
    NPU_CORE_AUTO, NPU_CORE_0, NPU_CORE_1, NPU_CORE_2 = 0, 1, 2, 4
    NPU_CORE_0_1, NPU_CORE_ALL = 3, 0xFFFF
    _process = None

    def load_rknn(self, path):
        return 0 if Path(path).read_bytes().startswith(b"RKNN") else -1

    def init_runtime(self, core_mask):
        self._pipe, theirs = Pipe()
        python = Path(os.environ["AMBLE_TOOLCHAINS"], "rknn/bin/python")
        self._process = subprocess.Popen(
            [python, "-I", __file__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            cwd=os.environ["SIMULATED_PARTS"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        theirs.close()
        return self._pipe.recv()

    def inference(self, inputs, data_format):
        self._pipe.send((inputs, data_format))
        return self._pipe.recv()

    def release(self):
        if self._process:
            self._process.kill()
            self._process.wait()


def simulate(pipe):
    package = sys.modules["amble"] = types.ModuleType("amble")
    package.__path__ = [str(Path(__file__).resolve().parents[4] / "python/amble")]
    from amble.toolchains.rknn import toolchain

    made = []
    toolkit_class = toolchain.RKNN
    toolchain.RKNN = lambda **options: made.append(toolkit_class(**options)) or made[-1]
    toolchain.Toolchain().build(Path.cwd())
    pipe.send(0)
    while True:
        inputs, data_format = pipe.recv()
        pipe.send(made[-1].inference(inputs, data_format=data_format))


if __name__ == "__main__":
    simulate(Connection(int(sys.argv[1])))
