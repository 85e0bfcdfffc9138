"""Installs a toolchain into an environment of its own."""

import argparse
import subprocess
import sys

from amble.toolchains.environments import install, toolchain_names


def main() -> None:
    parser = argparse.ArgumentParser("python -m amble.toolchains", description=__doc__)
    parser.add_argument("name", choices=toolchain_names())
    name = parser.parse_args().name
    print(f"installing the toolchain {name}", file=sys.stderr)
    try:
        print(f"installed it into {install(name)}", file=sys.stderr)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"amble: error: the toolchain {name} could not be installed: {error}")


if __name__ == "__main__":
    main()
