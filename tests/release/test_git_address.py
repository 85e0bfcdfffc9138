"""`pip install` of a git address, with the toolchain that the environment names."""

from full_package import assert_runs_and_compiles_a_detector
from installs import ROOT, Install


def test_it_runs_and_compiles_a_detector(tmp_path, shared, photo):
    # pip clones into TMPDIR, and ccache then sees the same relative paths as in the wheels' build.
    variables = {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)}
    install = Install(tmp_path / "venv", "cp312", f"git+{ROOT.as_uri()}", **variables)
    assert_runs_and_compiles_a_detector(install, shared, photo)
