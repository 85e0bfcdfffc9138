"""The two distributions in one environment."""

import itertools

import pytest
from installs import Install, wheel

FOLDER = "import amble, pathlib; print(pathlib.Path(amble._core.__file__).parent.name)"


@pytest.mark.parametrize(("first", "second"), itertools.permutations(["amble", "amble_host"]))
def test_the_full_one_wins_and_either_can_be_removed(first, second, tmp_path):
    install = Install(tmp_path, "cp311", wheel(first))
    install.pip("install", wheel(second))
    assert install.script(FOLDER) == "amble\n"
    assert "--calibrate" in install.run("amble", "compile", "--help")

    install.pip("uninstall", "--yes", first)
    assert install.script(FOLDER) == f"{second}\n"
    assert install.run(install.python, "-m", "amble", "--version").startswith("amble ")
