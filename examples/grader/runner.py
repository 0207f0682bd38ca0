"""Calls a solution's function. It shares an interpreter with the solution, so it decides nothing.

As a script, it does the same for a trusted solution in a process of its own.
"""

import contextlib
import io
import json
import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

FILENAME = "solution.py"
PRINTED_BYTES = 4096
ERROR_CHARACTERS = 300


class Tail(io.RawIOBase):
    """Keeps the end of what is written to it, so that a flood costs no memory."""

    kept = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.kept = (self.kept + data)[-PRINTED_BYTES:]
        return len(data)


def call_all(code: str, function: str, inputs: str) -> str:
    """JSON with `printed`, and either `results`, one for each list of arguments, or a `failure`."""
    cases, tail = json.loads(inputs), Tail()
    # An honest solution may change the `json` module, but not what has been taken from it.
    encode = json.JSONEncoder().encode
    printed = io.TextIOWrapper(io.BufferedWriter(tail), "utf-8", "backslashreplace")
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            solve = define(code, function)
            body = f'"results": [{",".join([attempt(solve, it, encode) for it in cases])}]'
        except SystemExit as error:
            body = f'"failure": {encode(["exit", describe(error)])}'
        except MemoryError:
            body = '"failure": ["memory", "MemoryError"]'
        except BaseException as error:
            body = f'"failure": {encode(["error", describe(error)])}'
    with contextlib.suppress(ValueError):  # The solution may have closed it.
        printed.flush()
    return f'{{{body}, "printed": {encode(tail.kept.decode(errors="replace"))}}}'


def define(code: str, function: str) -> Any:
    # Not `__main__`, so that a solution's own demonstration stays out of it.
    module = sys.modules["solution"] = types.ModuleType("solution")
    linecache.cache[FILENAME] = (len(code), None, code.splitlines(True), FILENAME)
    exec(compile(code.removeprefix("\ufeff"), FILENAME, "exec", dont_inherit=True), vars(module))
    if function not in vars(module):
        raise NameError(f"the solution does not define `{function}`")
    return vars(module)[function]


def attempt(solve: Any, arguments: list[Any], encode: Callable[[Any], str]) -> str:
    try:
        return f'{{"value": {encode(solve(*arguments))}}}'
    except MemoryError:
        raise
    except Exception as error:
        return f'{{"error": {encode(describe(error))}}}'


def describe(error: BaseException) -> str:
    text, frame, line = f"{type(error).__name__}: {error}", error.__traceback__, None
    while frame:
        if frame.tb_frame.f_code.co_filename == FILENAME:
            line = frame.tb_lineno
        frame = frame.tb_next
    return text.removesuffix(": ")[:ERROR_CHARACTERS] + (f" (line {line})" if line else "")


if __name__ == "__main__":
    sys.stdout.write(call_all(*json.load(sys.stdin)))
