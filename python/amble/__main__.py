"""Runs the `amble` command, which a wheel carries as a program of its own."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "amble"
    # The command finds devices written in Python in the environment that it was installed into.
    os.environ.setdefault("AMBLE_PYTHON", sys.executable)
    os.execv(program, ["amble", *sys.argv[1:]])


if __name__ == "__main__":
    main()
