"""Files in memory: `os.devnull`, a folder for `tempfile`, and a graded solution's standard streams.

The folder exists only once `tempfile` has found no other to write to. Until then, writing to `/tmp`
fails, so that nobody takes it for the host's.
"""

from __future__ import annotations

import builtins
import contextlib
import errno
import functools
import io
import os
import sys
from typing import Any

from alongside._inside.stdlib.replacing import builtins_of, replaces

_FUNCTIONS = """
    access chdir chmod close fdatasync fstat fsync ftruncate getcwd isatty link listdir lseek lstat
    mkdir open pread pwrite read readinto readlink remove rename replace rmdir scandir stat symlink
    truncate unlink utime write
"""
_TWO_PATHS = ("link", "rename", "replace", "symlink")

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
            return str(load().make_root())


def load() -> Any:
    """The `Disk`, which is made when it is first needed."""
    global _disk
    if _disk is None:
        from alongside._inside.stdlib.temporary.disk import Disk

        _disk = Disk()
    return _disk


def _call(name: str, real: Any, /, *arguments: Any, **keywords: Any) -> Any:
    subject = arguments[0] if arguments else keywords.get("path", keywords.get("file", "."))
    if _disk is not None or (isinstance(subject, str | os.PathLike) and _is_null(subject)):
        if name in _TWO_PATHS:
            paths = [*arguments, *(keywords.get(key) for key in ("src", "dst")[len(arguments) :])]
            folders = [keywords.get(key) for key in ("src_dir_fd", "dst_dir_fd")]
            paths = list(map(load().below, folders, paths))
            if any(path is not None and _disk.holds(path) for path in paths):
                return getattr(_disk, name)(*paths)
        elif (folder := keywords.get("dir_fd")) is not None:
            if path := load().below(folder, subject):
                del keywords["dir_fd"]
                keywords.pop("path", None)
                return _call(name, real, path, *arguments[1:], **keywords)
        elif load().holds(subject):
            return getattr(_disk, name)(*arguments, **keywords)
        if name == "chdir":
            target = subject if isinstance(subject, int) else os.path.abspath(subject)
            # A guest starts in `/`, although it may not have that directory.
            with contextlib.suppress(*[FileNotFoundError] * (target == "/")):
                real(target)
            return _disk.leave()
    if arguments and isinstance(subject, str | os.PathLike) and keywords.get("dir_fd") is None:
        return _call_by_path(name, real, *arguments, **keywords)
    return real(*arguments, **keywords)


def _call_by_path(name: str, real: Any, path: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """libc takes an empty path for the working directory, and cannot leave that one by `..`."""
    if path == "" and name != "access":
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    try:
        return path != "" and real(path, *arguments, **keywords)
    except PermissionError:
        if not os.fsdecode(path).startswith("../") or name in _TWO_PATHS:
            raise
    try:
        return real(os.path.abspath(path), *arguments, **keywords)
    except OSError as error:
        error.filename = os.fspath(path)
        raise


def _is_null(path: Any) -> bool:
    return bool(os.fspath(path) == os.devnull)
