"""Shows `files` through `open` and `os`, wherever the object's own directories have nothing."""

from __future__ import annotations

import builtins
import errno
import functools
import io
import os
import stat
import sys
import tokenize
import zlib
from collections.abc import Callable
from typing import Any

from alongside._inside import files
from alongside._inside.directory_entries import Entries, Entry


def install() -> None:
    """Puts each function of this module behind the standard one of its name."""
    opener = _Fallback(io.open, "file", _open)
    for module in (builtins, io, sys.modules["_io"]):
        vars(module)["open"] = opener
    vars(tokenize)["_builtin_open"] = opener
    vars(io)["open_code"] = _Fallback(io.open_code, "path", lambda path: _open(path, "rb"))
    for name, second in _OF_OS.items():
        first = getattr(os, name)
        vars(os)[name] = vars(sys.modules["posix"])[name] = both = _Fallback(first, "path", second)
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if first in supported:
                supported.add(both)
    access = os.access

    def may_access(path: Any, mode: int, **options: Any) -> bool:
        readable = mode in (os.F_OK, os.R_OK)
        return access(path, mode, **options) or (readable and _holds(_absolute(path)))

    vars(os)["access"] = functools.wraps(access)(may_access)


class _Fallback:
    """A built-in function that tries `second` for a path that does not exist.

    It is not a function itself, since one of those becomes a method where a class holds it.
    """

    def __init__(self, first: Any, keyword: str, second: Callable[..., Any]) -> None:
        functools.update_wrapper(self, first)
        self._first, self._keyword, self._second = first, keyword, second

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._first(*args, **kwargs)
        except FileNotFoundError:
            path, *rest = args or (kwargs.pop(self._keyword, "."),)
            if kwargs.get("dir_fd") is not None or not _holds(_absolute(path)):
                raise
        return self._second(path, *rest, **kwargs)

    def __reduce__(self) -> str:
        return str(self._first.__name__)

    def __repr__(self) -> str:
        return repr(self._first)


class _Contents(io.BytesIO):
    name: Any
    mode = "rb"

    def writable(self) -> bool:
        return False


def _open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    path, given = _absolute(file), os.fspath(file)
    if set(mode) & set("wax+"):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), given)
    if (reason := files.read(path + files.LEFT_OUT)) is not None:
        raise OSError(errno.EIO, f"This file is not in the sandbox: {reason.decode()}", given)
    if (data := files.read(path)) is None:
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), given)
    contents: Any = _Contents(data)
    contents.name = given
    binary = io.BufferedReader(contents)
    if "b" in mode:
        return binary
    text = io.TextIOWrapper(binary, encoding, errors, newline)
    vars(text)["mode"] = mode
    return text


def _stat(path: Any, **_: Any) -> os.stat_result:
    path = _absolute(path)
    kind = stat.S_IFREG | 0o444 if files.listing(path) is None else stat.S_IFDIR | 0o555
    fields = (kind, zlib.crc32(os.fsencode(path)), 0, 1, 0, 0, files.size(path) or 0, 0, 0, 0)
    return os.stat_result(fields, dict.fromkeys(["st_atime_ns", "st_mtime_ns", "st_ctime_ns"], 0))


def _listdir(path: Any) -> list[Any]:
    names = files.listing(_absolute(path))
    if names is None:
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), os.fspath(path))
    return list(map(os.fsencode, names) if isinstance(path, bytes) else names)


def _scandir(path: Any) -> Entries:
    return Entries([Entry(path, name, _stat(os.path.join(path, name))) for name in _listdir(path)])


_OF_OS: dict[str, Callable[..., Any]] = {
    "stat": _stat,
    "lstat": _stat,
    "listdir": _listdir,
    "scandir": _scandir,
}


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path)) if path not in (None, "", b"") else ""


def _holds(path: str) -> bool:
    is_file = any(files.size(path + suffix) is not None for suffix in ("", files.LEFT_OUT))
    return is_file or files.listing(path) is not None
