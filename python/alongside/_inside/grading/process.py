"""Makes the interpreter start and end for a solution as a process of its own would."""

from __future__ import annotations

import atexit
import decimal
import gc
import io
import logging
import operator
import os
import sys
from typing import Any, NoReturn

from alongside._inside.grading import forms, streams, watch
from alongside._inside.stdlib import temporary
from alongside._inside.stdlib.replacing import builtins_of
from alongside._inside.stdlib.threads import scheduler

_SCRATCH = "/tmp"
_RECURSION_LIMIT = 1000
# More than the frames below a solution's, with those that start a thread and that `watch` adds.
_OWN_FRAMES = 40

_get_limit, _set_limit = sys.getrecursionlimit, sys.setrecursionlimit
_USUAL_DECIMAL = decimal.DefaultContext.prec, decimal.DefaultContext.rounding


class Process:
    def __init__(self) -> None:
        self.ending: str | None = None
        """The reply's fields, if the solution has ended at once."""
        self._is_program = False
        self.streams = streams.Streams(self._overflow)
        if os.path.isdir(_SCRATCH):
            os.chdir(_SCRATCH)
            sys.path.append(_SCRATCH)
        sys.argv[:] = [forms.SOLUTION]
        # Most tasks are older than this limit, and no answer is wrong for having many digits.
        sys.set_int_max_str_digits(0)
        logging.root.setLevel(logging.WARNING)
        for module in (os, sys.modules["posix"]):
            builtins_of(module, _exit=self._exit, abort=self._abort)
        builtins_of(sys, getrecursionlimit=_getrecursionlimit, setrecursionlimit=_setrecursionlimit)
        atexit._clear()

    def start(self) -> None:
        """Undoes the settings that a guest takes from its controller."""
        _set_limit(_RECURSION_LIMIT + _OWN_FRAMES)
        context = decimal.getcontext()
        context.prec, context.rounding = _USUAL_DECIMAL
        if numpy := sys.modules.get("numpy"):
            numpy.seterr(divide="warn", over="warn", under="ignore", invalid="warn")

    def run_program(self, code: str, given: bytes, limit_bytes: int) -> str:
        """`finished`, or a `failure`."""
        self._is_program = True
        self.streams.connect(given, limit_bytes)
        fields = '"finished": true'
        try:
            forms.define(code, "__main__")
        except SystemExit as error:
            if forms.status_of(error):
                fields = f'"failure": {forms.encode(["error", forms.describe(error)])}'
        except BaseException as error:
            fields = forms.failure(error)
        if self.ending is None:
            try:
                self._finalize()
            except BaseException as error:
                watch.note(error)
                return forms.failure(error)
        return fields

    def stop(self) -> None:
        """No more of the solution runs, and what it has printed is complete."""
        scheduler.abandon()
        atexit._clear()
        self.streams.flush()
        self.streams.restore()

    def _finalize(self) -> None:
        """Programs print from threads, from `atexit`, from `__del__` and to files left open."""
        threading = sys.modules.get("threading")
        for end_pools in reversed(threading._threading_atexits) if threading else ():
            end_pools()
        scheduler.join_all()
        atexit._run_exitfuncs()
        self.streams.flush()
        scope = getattr(sys.modules.pop("__main__", None), "__dict__", {})
        # The collector might close a descriptor before the buffer above it.
        for name in list(scope):
            if issubclass(type(scope[name]), io.TextIOWrapper | io.BufferedWriter):
                streams.flush(scope[name])
        del scope
        for file in list(temporary.load().writers):
            streams.flush(file)
        self.streams.restore()
        gc.collect()

    def _exit(self, status: int) -> NoReturn:
        if not self._is_program:
            self._end("exit", "ended the interpreter")
        if operator.index(status) & 0xFF:
            self._end("error", f"exited with status {status}")
        self._end()

    def _abort(self) -> NoReturn:
        self._end("crash", "aborted")

    def _overflow(self) -> NoReturn:
        self._end("output", "printed far more than is expected")

    def _end(self, *failure: str) -> NoReturn:
        """What is still in a buffer is lost, as it is when a process ends at once."""
        if self.ending is None:
            self.ending = f'"failure": {forms.encode(failure)}' if failure else '"finished": true'
            self.streams.is_open = False
        scheduler.abandon()
        watch.leave_solution()


def _getrecursionlimit() -> int:
    return _get_limit() - _OWN_FRAMES


def _setrecursionlimit(limit: Any, /) -> None:
    """The limit counts from the solution's first frame, and not from the sandbox's."""
    limit = operator.index(limit)
    _set_limit(min(limit + _OWN_FRAMES, 2**31 - 1) if 0 < limit < 2**31 else limit)
