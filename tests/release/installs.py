"""Installs wheels for a Python that has nothing else, and runs programs with only that in reach."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from cases import overlap

ROOT = Path(__file__).resolve().parents[2]
# The compilers and Pythons that packaging/wheels.sh has installed.
TOOLS = ROOT / ".dev" / "release"
# For each ABI, a Python that did not build the wheels.
PYTHONS = {"cp311": Path("/usr/bin/python3"), "cp312": TOOLS / "python-3.13/bin/python"}


def wheel(name, abi="cp311", arch="x86_64"):
    found = list((ROOT / "dist").glob(f"{name}-*-{abi}-*_{arch}.whl"))
    assert len(found) == 1, f"dist/ must have one wheel of {name}; run the step that builds it"
    return found[0]


def pip(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-m", "pip", "--quiet", *map(str, arguments)]
    subprocess.run(command, check=True, env=environment | variables)


class Install:
    """A virtual environment in `folder`, which is also where its programs run."""

    def __init__(self, folder, abi, *requirements, **variables):
        self.folder = folder
        subprocess.run([PYTHONS[abi], "-m", "venv", "--without-pip", folder], check=True)
        self.python = folder / "bin" / "python"
        self.command = [folder / "bin" / "amble"]
        self.variables = {}
        self.pip("install", "--no-compile", *requirements, **variables)

    def pip(self, *arguments, **variables):
        pip("--python", self.python, *arguments, **variables)

    def run(self, *command, status=0):
        """Returns what the command prints: its results, or its error."""
        variables = {"PATH": f"{self.folder}/bin:/usr/bin:/bin", "ORT_DISABLE_TELEMETRY": "1"}
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=variables | self.variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    def script(self, source, *arguments, status=0):
        return self.run(self.python, "-c", source, *arguments, status=status)

    def json(self, *arguments):
        """The objects that `amble` prints with --json, one for each line."""
        printed = self.run(*self.command, *arguments, "--json")
        return [json.loads(line) for line in printed.splitlines()]


class ArmInstall(Install):
    """An arm64 Python under qemu, on a Cortex-A53 with the glibc 2.28 that the wheel is for.

    The kernel cannot start an Arm program, so qemu starts both Python and the wheel's command.
    """

    def __init__(self, folder, abi, *requirements):
        self.folder = folder
        version = f"3.{abi[3:]}"
        platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ["2014", "_2_27", "_2_28"]]
        only = ["--only-binary=:all:", f"--python-version={version}", *platforms]
        pip("install", "--no-compile", "--target", folder / "site", *only, *requirements)
        sysroot = TOOLS / "compilers/aarch64-conda-linux-gnu/sysroot"
        prefix = TOOLS / f"aarch64-python-{version}"
        # The sysroot has only glibc. Every system also has libgcc, which here is beside Python.
        qemu = f"qemu-aarch64 -cpu cortex-a53 -L {sysroot} -E LD_LIBRARY_PATH={prefix}/lib"
        self.python = folder / "python"
        self.python.write_text(f'#!/bin/sh\nexec {qemu} {prefix}/bin/python{version} "$@"\n')
        self.python.chmod(0o755)
        self.command = [*qemu.split(), folder / "site/amble_host/bin/amble"]
        self.variables = {"PYTHONPATH": str(folder / "site"), "AMBLE_PYTHON": str(self.python)}


def assert_finds_the_bear(line, photo):
    """`line` is the command's JSON for the fixture `photo`."""
    best = line["detections"][0]
    assert best["label"] == "bear"
    assert overlap(np.array(best["box"]), photo.box) > 0.8
