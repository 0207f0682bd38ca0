"""Notes the errors that a solution meets because of the sandbox, even those that it catches.

An error that a library catches by itself never reaches the solution's code, and does not count.
"""

from __future__ import annotations

import dis
import errno
import os
import re
import sys
from types import CodeType, ModuleType
from typing import Any, NoReturn

from alongside._inside.grading import forms
from alongside._inside.stdlib.temporary.raw import RealFile

_monitoring: Any = vars(sys)["monitoring"]
_TOOL = 5  # Threads have 3 and 4, and the lower ones are for debuggers and profilers.
_FILES = (forms.SOLUTION, forms.CHECK)
_MOST_NOTES, _MOST_FRAMES = 16, 20
_BINARY_OP = dis.opmap["BINARY_OP"]
_ORDINARY = {StopIteration, KeyError, IndexError, AssertionError, TypeError, ZeroDivisionError}
# What CPython says of a number that a 64-bit machine would take.
_TOO_WIDE = re.compile("index-sized|C s?size_t|C long|signed long|repetition number")
_OUT_OF_RANGE = re.compile(r"<= sys.maxsize|MAX_PREC]|MAX_EMAX]|\[MIN_EMIN|^size not valid")
# libc gives the last two for any write that the host refuses.
_OVER_THE_QUOTA = errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EPIPE

_abort = os.abort

notes: list[list[str]] = []
"""Each is a kind, a subject and the error's description. `grading._limits` reads them."""


class Ended(SystemExit):
    """Leaves a solution that has ended at once."""


def install() -> None:
    _monitoring.use_tool_id(_TOOL, "alongside grading")
    _monitoring.register_callback(_TOOL, _monitoring.events.RAISE, _on_raise)
    _monitoring.set_events(_TOOL, _monitoring.events.RAISE)


def leave_solution() -> NoReturn:
    """Raises an error that the solution cannot catch, as no more of its lines can start."""
    _monitoring.register_callback(_TOOL, _monitoring.events.LINE, _on_line)
    _monitoring.set_events(_TOOL, _monitoring.events.LINE)
    raise Ended


def _on_line(code: CodeType, line: int) -> object:
    if code.co_filename in _FILES:
        raise Ended
    return _monitoring.DISABLE


def _on_raise(code: CodeType, offset: int, error: BaseException) -> None:
    kind = type(error)
    # Some solutions raise in their inner loops, so this is quick.
    if kind in _ORDINARY or (kind is ValueError and not _OUT_OF_RANGE.search(_text(error))):
        return
    if issubclass(kind, MemoryError):
        # After an abort, the host tells whose limit refused memory: the solution's or its own.
        try:
            RealFile(2, "w", closefd=False).write(b"\nout of memory\n")
        finally:
            _abort()
    if code.co_filename in _FILES:
        try:  # noqa: SIM105 (that would take more stack)
            note(error, kind is OverflowError and _opcode(code, offset) == _BINARY_OP)
        except RecursionError:  # The next frame down has more room.
            pass


def _text(error: BaseException) -> str:
    """Unlike `str`, this runs none of the solution's code."""
    return error.args[-1] if error.args and type(error.args[-1]) is str else ""


def _opcode(code: CodeType, offset: int) -> int:
    """The offset may be that of the instruction's cache, which reads as zeros."""
    return code.co_code[: offset + 1 : 2].rstrip(b"\0")[-1]


def note(error: BaseException, is_in_an_operator: bool = False) -> None:
    found = _classify(error, is_in_an_operator)
    if found and len(notes) < _MOST_NOTES and all(each[:2] != found for each in notes):
        notes.append([*found, forms.describe(error)])
        if found[0] == "stack":  # A thread would take seconds to print all of its frames.
            sys.tracebacklimit = _MOST_FRAMES


def _classify(error: Any, is_in_an_operator: bool) -> list[str] | None:
    kind, text = type(error), _text(error)
    if kind is RecursionError:
        return ["stack", ""] if text.startswith("Stack overflow") else None
    if kind is OverflowError:
        # As in `[0] * 10**10`, which fits no memory limit on any machine.
        if "index-sized" in text and is_in_an_operator:
            return ["memory", ""]
        return ["word", ""] if _TOO_WIDE.search(text) else None
    if kind is ValueError:
        return ["word", ""] if _OUT_OF_RANGE.search(text) else None
    if issubclass(kind, ImportError) and type(error.name) is str:
        member = getattr(error, "name_from", None)
        return ["attribute", f"{error.name}.{member}"] if member else ["module", error.name]
    if kind is AttributeError:
        is_of_module = type(error.obj) is ModuleType
        return ["attribute", f"{error.obj.__name__}.{error.name}"] if is_of_module else None
    if kind is FileNotFoundError and isinstance(error.filename, str | bytes | os.PathLike):
        return ["file", os.fsdecode(error.filename)[:200]]
    if issubclass(kind, OSError) and error.errno in (errno.ENOTSUP, errno.ENOSYS):
        return ["refusal", ""]
    if issubclass(kind, OSError) and error.errno in _OVER_THE_QUOTA:
        return ["full", ""]
    if kind in (RuntimeError, NotImplementedError) and "a sandbox" in text:
        return ["refusal", ""]
    return None
