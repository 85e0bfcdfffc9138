"""Two types of one name in one namespace link without complaint, and then corrupt memory."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
LINE = re.compile(
    r"^(?:namespace ?(?P<opened>[\w:]*) \{$|(?P<closed>\}  // namespace)"
    r"|(?:struct|class|enum class) (?:AMBLE_\w+ )?(?P<type>\w+)(?: final)? [{:])",
    re.MULTILINE,
)


def types_in(source):
    """The full names of the types that other files could collide with."""
    namespaces = []
    for line in LINE.finditer(source):
        if line["opened"] is not None:
            namespaces.append(line["opened"])
        elif line["closed"]:
            namespaces.pop()
        elif "" not in namespaces:
            yield "::".join([*namespaces, line["type"]])


def test_no_two_files_define_a_type_of_one_name():
    files = defaultdict(set)
    for folder in ("include", "src", "cli", "python", "tests/support"):
        for path in [*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cc")]:
            for name in types_in(path.read_text()):
                files[name].add(str(path.relative_to(ROOT)))
    assert "amble::Model" in files
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
