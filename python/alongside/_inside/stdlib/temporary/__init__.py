"""Gives `tempfile` a folder in memory when the object has none to write to, and gives `os.devnull`.

The folder exists only once `tempfile` has asked for it. Until then, writing to `/tmp` fails, so
that nobody takes it for the host's.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import io
import os
import sys
from typing import Any

from alongside._inside.stdlib.replacing import builtins_of, replaces

_FUNCTIONS = """
    access chdir chmod close fdatasync fstat fsync ftruncate getcwd listdir lseek lstat mkdir open
    pread read remove rename replace rmdir scandir stat truncate unlink utime write
"""

_disk: Any = None


def install() -> None:
    """Comes before the first file, because modules keep these functions as they are imported."""
    posix = sys.modules["posix"]
    for name in _FUNCTIONS.split():
        real = getattr(posix, name)
        builtins_of(posix, **{name: functools.partial(_call, name, real)})
        setattr(os, name, ours := getattr(posix, name))
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if real in supported:
                supported.add(ours)
    builtins_of(sys.modules["_io"], open=functools.partial(_call, "open_file", io.open))
    vars(builtins)["open"] = vars(io)["open"] = sys.modules["_io"].open


def patch_tempfile(tempfile: Any) -> None:
    find_folder = tempfile._get_default_tempdir

    @replaces(tempfile)
    def _get_default_tempdir() -> str:
        try:
            return str(find_folder())
        except FileNotFoundError:
            # The other one opens each folder, which cannot be done here.
            tempfile._shutil._rmtree_impl = tempfile._shutil._rmtree_unsafe
            return str(_load().make_root())


def _load() -> Any:
    global _disk
    if _disk is None:
        from alongside._inside.stdlib.temporary.disk import Disk

        _disk = Disk()
    return _disk


def _call(name: str, real: Any, /, *arguments: Any, **keywords: Any) -> Any:
    subject = arguments[0] if arguments else keywords.get("path", keywords.get("file", "."))
    if _disk is not None or (isinstance(subject, str | os.PathLike) and _is_null(subject)):
        is_relative_to_a_descriptor = keywords.get("dir_fd") is not None
        if not is_relative_to_a_descriptor and _load().holds(subject):
            return getattr(_disk, name)(*arguments, **keywords)
        if name == "chdir":
            target = subject if isinstance(subject, int) else os.path.abspath(subject)
            # A guest starts in `/`, although it may not have that directory.
            with contextlib.suppress(*[FileNotFoundError] * (target == "/")):
                real(target)
            return _disk.leave()
        if name in ("rename", "replace") and arguments[1:] and _disk.holds(arguments[1]):
            return _disk.rename(*arguments)
    return real(*arguments, **keywords)


def _is_null(path: Any) -> bool:
    return bool(os.fspath(path) == os.devnull)
