"""Lets other threads run during a `while` loop that only they can end, or that has a timeout."""

from __future__ import annotations

import dis
import functools
import sys
from math import inf
from types import CodeType
from typing import Any

from alongside._inside.stdlib.threads import scheduler

_monitoring: Any = vars(sys)["monitoring"]
_TOOL = 3
_ITERATIONS_FOR_EACH_CHECK = 256

_iterations = 0
# Whether a loop was let go that would be watched under a wait with a deadline.
_any_let_go = False


@functools.cache
def watch() -> None:
    _monitoring.use_tool_id(_TOOL, "alongside loops")
    _monitoring.register_callback(_TOOL, _monitoring.events.JUMP, _on_jump)
    _monitoring.set_events(_TOOL, _monitoring.events.JUMP)


def note_wait(wait: scheduler.Wait) -> None:
    """Another thread is about to run during this wait."""
    global _any_let_go
    if _any_let_go and wait.deadline < inf and not wait.is_sleep:
        _any_let_go = False
        _monitoring.restart_events()


def _on_jump(code: CodeType, source: int, target: int) -> object:
    global _iterations, _any_let_go
    kind = _kind(code, source, target) if target <= source else None
    if kind is None or code.co_filename.startswith(_FOLDER):
        return _monitoring.DISABLE
    if kind != "idle" and not any(
        lower.wait.deadline < inf and (kind == "flag" or not lower.wait.is_sleep)
        for lower in scheduler.stack[:-1]
    ):
        _any_let_go = True
        return _monitoring.DISABLE
    _iterations += 1
    if _iterations % _ITERATIONS_FOR_EACH_CHECK == 0 and scheduler.is_polling():
        # Events are off inside a callback, and the other threads need them.
        sys.call_tracing(functools.partial(scheduler.wait, is_sleep=True), (scheduler.never, 0))
    return None


_FOLDER = _on_jump.__code__.co_filename.rpartition("/")[0]
_kinds: dict[tuple[int, int], tuple[CodeType, str | None]] = {}


def _kind(code: CodeType, source: int, target: int) -> str | None:
    """`idle` if the loop changes nothing, `flag` if it tests only shared state, else `busy`."""
    if code.co_code[target] == dis.opmap["FOR_ITER"]:
        return None
    key = id(code), source
    if key not in _kinds:
        if len(_kinds) > 256:
            _kinds.clear()
        opcodes = code.co_code[target : source + 1 : 2]
        names = [dis.opname[opcode] for opcode in opcodes]
        test = " ".join(names).partition("POP_JUMP")[0]
        changes = ("CALL", "STORE", "DELETE", "FOR_ITER", "YIELD")
        kind: str | None = "busy"
        if "FOR_ITER" in names[:2] or "YIELD_VALUE" in names[:4]:
            kind = None
        elif not any(name.startswith(changes) for name in names):
            kind = "idle"
        elif "CALL" not in test and any(word in test for word in ("GLOBAL", "DEREF", "ATTR")):
            kind = "flag"
        _kinds[key] = code, kind
    return _kinds[key][1]
