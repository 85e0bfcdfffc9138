"""Prints the units of a build that compile the given source files, largest first.

usage: units_of.py BUILD_FOLDER FILE...

A unit is a file of the project, or one that CMake made to include all the files of a folder.
"""

import json
import re
import sys
from pathlib import Path


def sources_of(unit: Path) -> set[Path]:
    """Returns the project's files whose code the unit compiles, apart from headers."""
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name).resolve() for name in re.findall(r'#include "(.*)"', unit.read_text())}


def main() -> None:
    build, *files = sys.argv[1:]
    wanted = {Path(file).resolve() for file in files}
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    units = {unit: sources_of(unit) for unit in (Path(entry["file"]) for entry in commands)}
    needed = [unit for unit, sources in units.items() if sources & wanted]
    needed.sort(key=lambda unit: -sum(source.stat().st_size for source in units[unit]))
    # clang-tidy checks a file that the build lacks with the flags of its neighbours.
    for unit in [*needed, *sorted(wanted.difference(*units.values()))]:
        print(unit)


if __name__ == "__main__":
    main()
