"""An exception as the text that its caller is shown."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from typing import Any

from alongside._inside import files

# A host cuts a message at 4,000 characters, and it is the end of a traceback that says what failed.
_MAX_CHARACTERS = 3900
_MAX_FRAMES = 200

_OURS = (os.path.dirname(__file__), "<frozen importlib")


def report(error: BaseException) -> str:
    """The traceback, with the frames of the user's code and of libraries, and none of ours."""
    whole = traceback.TracebackException.from_exception(error, limit=-_MAX_FRAMES)
    part: traceback.TracebackException | None = whole
    while part:
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(_OURS)]
        part = part.__cause__ or part.__context__
    text = "".join(whole.format()).rstrip() + _advice(error)
    text = text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    half = _MAX_CHARACTERS // 2
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"


def remember_lines(source: str, filename: str, line: int) -> None:
    """Gives tracebacks these lines of the script, whose other lines stay outside the sandbox."""
    known: Any = linecache.cache.get(filename)
    lines = list(known[2]) if known and len(known) == 4 else []
    lines += ["\n"] * (line - 1 - len(lines))
    added = source.splitlines(keepends=True)
    if added[0] == "if True:\n":  # It only stands for the block that the definition is in.
        added[0] = lines[line - 1] if line <= len(lines) else "\n"
    lines[line - 1 : line - 1 + len(added)] = added
    linecache.cache[filename] = (0, None, lines, filename)


def _advice(error: BaseException | None) -> str:
    """What to do about a file or a module that the sandbox lacks, if that is the cause."""
    if isinstance(error, FileNotFoundError):
        return "\n  help: a sandbox has only the directories in its `read_dirs` and `write_dirs`"
    missing, seen = None, set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, ImportError) and isinstance(error.name, str):
            member = getattr(error, "name_from", None)
            if reason := _why_left_out(f"{error.name}.{member}" if member else error.name):
                return f"\n  help: {reason}"
            if isinstance(error, ModuleNotFoundError) and "." not in error.name:
                missing = error.name
        error = error.__cause__ or error.__context__
    if missing is None or missing in sys.stdlib_module_names:
        return ""
    return (
        "\n  help: a sandbox has the packages that its class imports; for others, "
        f'write `@alongside.colocated(packages=["{missing}"])`'
    )


def _why_left_out(module: str) -> str | None:
    paths = (f"{root}/{module.replace('.', '/')}.so{files.LEFT_OUT}" for root in sys.path)
    return next((reason.decode() for reason in map(files.read, paths) if reason), None)
