"""Reads the table of layers that Rockchip's compiler prints when it is verbose."""

import contextlib
import ctypes
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A row has the layer's number, operator, type, place, shapes and costs, and ends in its name.
_LAYER = re.compile(r"\] \d+ +(\w+) +\w+ +(NPU|CPU|GPU) .*? \w+:(.*?) *$", re.MULTILINE)


def _flush() -> None:
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)


@contextlib.contextmanager
def capturing(path: Path) -> Iterator[None]:
    """Copies standard output to a file, since the table comes from C and reaches no logger."""
    _flush()
    before = os.dup(1)
    with path.open("wb") as file:
        os.dup2(file.fileno(), 1)
    try:
        yield
    finally:
        _flush()
        os.dup2(before, 1)
        with open(before, "wb") as output:
            output.write(path.read_bytes())


def cpu_layers(log: str) -> list[str] | None:
    """The layers that do not run on the NPU, as "name (operator)". None if there is no table."""
    rows = _LAYER.findall(log)
    if not rows:
        return None
    ends = ("InputOperator", "OutputOperator")
    return [f"{name} ({op})" for op, place, name in rows if place != "NPU" and op not in ends]
