"""The user's cache, and the locks by which processes share it."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path


def default_cache() -> Path | None:
    """The folder in which a host keeps compiled components, too."""
    if (chosen := os.environ.get("ALONGSIDE_CACHE_DIR")) is not None:
        return Path(chosen) if chosen else None
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "alongside"


def make_private(folder: Path) -> None:
    """Makes `folder` and its missing parents for this user alone, as a host asks of a cache."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


@contextlib.contextmanager
def locked(path: Path, on_wait: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Holds the lock file `path` against other processes and threads.

    `on_wait` is called if another holds it. The kernel frees the lock of a process that dies.
    """
    make_private(path.parent)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Closing is not enough, since a forked child may share the descriptor.
            fcntl.flock(file, fcntl.LOCK_UN)
