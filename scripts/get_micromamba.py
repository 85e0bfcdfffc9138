"""Installs conda-forge's micromamba into the folder named by the first argument."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def install_micromamba(prefix: str) -> None:
    records = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_micromamba(sys.argv[1]))
