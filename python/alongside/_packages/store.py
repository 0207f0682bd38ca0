"""The packages that have been added. Every load of a class reads this, so it imports little.

Each is a folder `NAME-VERSION-DIGEST` that never changes, and a link `NAME` to it. Replacing the
link is the one step that changes what is installed, so a reader needs no lock.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from alongside._packages.cache import default_cache


class Package(NamedTuple):
    """An unpacked WASI wheel."""

    name: str
    version: str
    folder: Path
    """Laid out as `site-packages` is."""
    digest: str
    """Changes whenever the content does."""


def normalize(name: str) -> str:
    """A distribution's name as PEP 503 compares it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def location() -> Path | None:
    """The store's folder, unless the cache is turned off."""
    cache = default_cache()
    return cache and cache.absolute() / "packages" / "store"


def installed() -> dict[str, Package]:
    """The packages by their normalized names. One whose folder is gone counts as not added."""
    store = location()
    if store is None:
        return {}
    try:
        names = sorted(os.listdir(store))
    except OSError:
        return {}
    packages = {}
    for name in names:
        try:
            folder = store / os.readlink(store / name)
            _, version, digest = folder.name.rsplit("-", 2)
        except (OSError, ValueError):  # It is not such a link, or has just been removed.
            continue
        if name == normalize(name) and folder.is_dir():
            packages[name] = Package(name, version, folder, digest)
    return packages
