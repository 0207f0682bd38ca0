"""Installs packages of conda-forge: `conda.py PREFIX CACHE SPEC...`."""

import asyncio
import os
import sys
from pathlib import Path

import rattler  # type: ignore[import-not-found]


async def install(prefix: str, cache: str, *specs: str) -> None:
    records = await rattler.solve(
        [os.environ.get("ALONGSIDE_CONDA_CHANNEL") or "conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=Path(cache, "indexes")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # The library's threads can crash an interpreter that shuts down under them.
    os._exit(0)
