"""Install programs from conda-forge, with no conda on the machine.

    python scripts/conda_install.py SPECS FOLDER

SPECS is a file with one package and its version on each line.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(specs: list[str], folder: Path) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder.absolute(), execute_link_scripts=False, show_progress=False)


if __name__ == "__main__":
    specs, folder = map(Path, sys.argv[1:])
    asyncio.run(install(specs.read_text().split(), folder))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
