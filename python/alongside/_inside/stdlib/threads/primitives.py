"""`_thread` and `time.sleep`, which are loaded from the start."""

from __future__ import annotations

import _thread
import contextvars
import functools
import operator
import sys
import time
from collections.abc import Callable
from typing import Any

from alongside._inside.stdlib.replacing import builtins_of
from alongside._inside.stdlib.threads import scheduler
from alongside._inside.stdlib.threads.locks import Lock

_system_sleep = time.sleep


def install() -> None:
    builtins_of(time, sleep=sleep)
    builtins_of(_thread, get_ident=get_ident, get_native_id=get_ident)
    builtins_of(_thread, start_new_thread=_start_new_thread, start_new=_start_new_thread)
    vars(_thread).update(LockType=Lock, lock=Lock, allocate_lock=Lock, allocate=Lock)


def sleep(seconds: float, /) -> None:
    if not isinstance(seconds, float):
        seconds = operator.index(seconds)
    if not 0 <= seconds <= _thread.TIMEOUT_MAX:
        _system_sleep(seconds)  # It raises CPython's own error.
    # Code sleeps for no time to be fair, and need not pay for a switch each time.
    if seconds or scheduler.current is scheduler.main or scheduler.is_polling():
        scheduler.wait(scheduler.never, seconds, is_sleep=True, may_leave=True)


def get_ident() -> int:
    return scheduler.current.ident


class _Bare(scheduler.Runner):
    """A thread that `threading` does not know."""

    def __init__(self, body: Callable[[], object]) -> None:
        super().__init__("a thread of `_thread`", body, daemon=True)
        self._context = contextvars.Context()

    def enter(self) -> None:
        from alongside._inside.stdlib.threads.frames import Unwinding

        try:
            self._context.run(scheduler.call_body, self)
        except SystemExit:
            pass
        except Unwinding:
            raise
        except BaseException as error:
            print("Exception ignored in thread:", file=sys.stderr)
            sys.excepthook(type(error), error, error.__traceback__)


def _start_new_thread(
    function: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any] | None = None, /
) -> int:
    runner = _Bare(functools.partial(function, *args, **kwargs or {}))
    scheduler.start(runner)
    return runner.ident
