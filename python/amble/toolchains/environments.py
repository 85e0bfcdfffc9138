"""Finding and making the Python environment that a toolchain runs in."""

import importlib.metadata
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from amble.toolchains.interface import Refusal

_FOLDER = Path(__file__).parent


def toolchain_names() -> list[str]:
    return sorted(path.parent.name for path in _FOLDER.glob("*/toolchain.py"))


def _requirements(name: str) -> Path:
    if name not in toolchain_names():
        raise Refusal(
            f"there is no such toolchain; use one of {', '.join(toolchain_names())}, or the path "
            "of a .py file"
        )
    return _FOLDER / name / "requirements.txt"


def _interpreter(name: str) -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    folder = os.environ.get("AMBLE_TOOLCHAINS") or Path(data, "amble", "toolchains")
    return Path(folder, name, "bin", "python").absolute()


def install_command(name: str) -> str:
    command = shlex.join([sys.executable, "-m", "amble.toolchains", name])
    return f"run `{command}`, or in a checkout `./dev toolchain {name}`"


def own_interpreter(name: str) -> Path | None:
    """That of the toolchain's environment. None if it has none, and this one has its packages."""
    packages = re.findall(r"^\w[\w.-]*", _requirements(name).read_text(), re.MULTILINE)
    if _interpreter(name).exists():
        return _interpreter(name)
    for package in packages:
        if not any(importlib.metadata.distributions(name=package)):
            raise Refusal(f"it is not installed; {install_command(name)}")
    return None


def install(name: str) -> Path:
    """Makes or completes the environment, with pip. Returns its folder."""
    requirements, python = _requirements(name), _interpreter(name)
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    pip = ["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([python, *pip, "--requirement", requirements], check=True)
    return python.parents[1]
