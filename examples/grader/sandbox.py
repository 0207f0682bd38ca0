"""The guest. The sandbox keeps a solution in; the tripwires here only tell that it tried."""

import importlib.machinery
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import runner

import alongside

FILE_EVENTS = frozenset(
    [
        "open",
        "os.chdir",
        "os.chmod",
        "os.link",
        "os.listdir",
        "os.mkdir",
        "os.remove",
        "os.rename",
        "os.rmdir",
        "os.scandir",
        "os.stat",
        "os.symlink",
        "os.truncate",
        "os.utime",
    ]
)
# These look for the source of the standard library, for imports, tracebacks and warnings.
SOURCE_SEEKERS = frozenset(["importlib._bootstrap", "inspect", "linecache"])


@alongside.colocated
def run(code: str, function: str, inputs: str) -> str:
    """Calls a solution's `function` with each list of arguments in the JSON `inputs`."""
    # The standard library is in memory, and a missing module must not look like a search for files.
    sys.meta_path.remove(importlib.machinery.PathFinder)
    for name in ("access", "lstat", "readlink", "stat"):
        for module in (os, sys.modules["posix"]):
            setattr(module, name, audited(getattr(module, name)))
    sys.addaudithook(on_audit)
    monitoring = vars(sys)["monitoring"]
    monitoring.use_tool_id(4, "grader")
    monitoring.register_callback(4, monitoring.events.RAISE, on_raise)
    monitoring.set_events(4, monitoring.events.RAISE)
    return runner.call_all(code, function, inputs)


def audited(function: Callable[..., Any]) -> Callable[..., Any]:
    """Python has no audit event for a mere look at a path."""

    def look(path: Any, *arguments: Any, **options: Any) -> Any:
        sys.audit("os.stat", path)
        return function(path, *arguments, **options)

    return look


def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    # This is how the compiler, in `eval` too, looks for the line of a syntax error.
    if event == "open" and arguments[1:] == ("rb", 0):
        return
    # A number is a descriptor, and the only ones are the standard streams.
    if event in FILE_EVENTS and type(arguments[0]) is not int and not seeks_source():
        stop("files", f"tried {event}({arguments[0]!a:.200})")


def on_raise(code: object, offset: int, error: BaseException) -> None:
    if isinstance(error, MemoryError):
        stop("memory", "")


def seeks_source() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename != runner.FILENAME:
        if frame.f_globals.get("__name__") in SOURCE_SEEKERS:
            return True
        frame = frame.f_back
    return False


def stop(verdict: str, reason: str, write: Any = os.write, abort: Any = os.abort) -> None:
    """Ends the sandbox, which no `except` can undo. The trap quotes the last line on stderr.

    After an abort, unlike an exit, the host tells whose limit refused memory: ours or its own.
    """
    try:
        write(2, f"\ntripwire {verdict}: {reason}\n".encode())
    finally:
        abort()
