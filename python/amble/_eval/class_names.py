"""Finds the file that names the classes of a folder of labels."""

import json
import os
from pathlib import Path
from typing import Any

from amble import _core
from amble._errors import logger
from amble._eval.truth import quoted

YAML = (".yaml", ".yml")
NAME_FILES = (
    "data.yaml",
    "data.yml",
    "dataset.yaml",
    "classes.txt",
    "classes.names",
    "obj.names",
    "_darknet.labels",
    "labels.txt",
)


def settings_in(path: Path | None) -> dict[str, Any]:
    """The keys of a data set's YAML file. Any other file has none."""
    if path is None or path.suffix.lower() not in YAML:
        return {}
    settings = json.loads(_core.yaml_as_json(path))
    return settings if isinstance(settings, dict) else {}


def find_name_file(labels: Path) -> Path | None:
    """Looks in the folder, and then above it as far as the top of a data set."""
    folder = Path(os.path.abspath(labels))
    in_split = "labels" in folder.parts[-2:] or "masks" in folder.parts[-2:]
    for place in [folder, *folder.parents[: 2 if in_split else 1]]:
        files = [place / name for name in NAME_FILES if (place / name).is_file()]
        others = [file for suffix in YAML for file in place.glob(f"[!.]*{suffix}")]
        if not files and len(others) == 1 and b"names:" in _core.read_bytes(others[0]):
            files = others
        if files:
            logger.info(f"took the names of the truth's classes from {quoted(files[0])}")
            return files[0]
    return None


def names_in(path: Path | None) -> dict[int, str]:
    return {} if path is None else dict(enumerate(_core.read_labels(path).names))
