"""Calls a solution's function, or runs assertions after its code.

Each gives the fields of a reply, as JSON without its braces. It uses only the standard library,
because it is also the script that times a trusted solution in a process of its own.
"""

from __future__ import annotations

import io
import json
import linecache
import marshal
import sys
import types
from collections.abc import Callable
from typing import Any

SOLUTION, CHECK = "solution.py", "check.py"
ERROR_CHARACTERS = 300

rewrite: Callable[[str, str, dict[str, Any]], Any] | None = None
"""Gives the tree to compile in the place of a text, given its file's name and its globals."""


def _plain(value: Any) -> Any:
    """NumPy's and SymPy's values, fractions and decimals, as the values that JSON has."""
    import decimal
    import numbers

    package = type(value).__module__.partition(".")[0]
    if package == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    if package == "sympy" and type(value).__name__ in ("BooleanTrue", "BooleanFalse"):
        return bool(value)
    is_real = package in ("sympy", "mpmath") and getattr(value, "is_Number", False)
    if is_real or isinstance(value, numbers.Real | decimal.Decimal):
        is_finite = value == value and value not in (float("inf"), float("-inf"))
        return int(value) if is_finite and value == int(value) else float(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, dict):
        is_own = (str, int, float, tuple, type(None))
        keys = [key if isinstance(key, is_own) else _plain(key) for key in value]
        return dict(zip(keys, map(_with_plain_keys, value.values()), strict=True))
    return list(map(_with_plain_keys, value)) if isinstance(value, list | tuple) else value


# An honest solution may change the `json` module, but not what has been taken from it.
encode = json.JSONEncoder(default=_plain).encode


def call(code: str, function: str, cases: list[list[Any]]) -> str:
    """`results`, one for each list of arguments, or a `failure`."""
    try:
        solve = _find(function, vars(define(code, "solution")))
        return f'"results": [{",".join([attempt(solve, arguments) for arguments in cases])}]'
    except BaseException as error:
        return failure(error)


def check(code: str, assertions: str) -> str:
    """`finished`, or a `failure`."""
    try:
        module = define(code, "solution")
        # Assertions may be under `if __name__ == "__main__"`, and must not be skipped.
        module.__name__ = "__main__"
        run(assertions, CHECK, module)
    except SystemExit as error:
        if not _is_raised_by_check(error):
            return failure(error)
        if status_of(error):
            return f'"failure": {encode(["assertion", describe(error)])}'
    except BaseException as error:
        return failure(error)
    return '"finished": true'


def define(code: str, name: str) -> types.ModuleType:
    """Under another name than `__main__`, a solution's own demonstration does not run."""
    module = sys.modules[name] = sys.modules["__main__"] = types.ModuleType(name)
    vars(module).update(__file__=SOLUTION, __builtins__=sys.modules["builtins"])
    run(code, SOLUTION, module)
    return module


def run(code: str, filename: str, module: types.ModuleType) -> None:
    code = code.removeprefix("\ufeff")
    linecache.cache[filename] = (len(code), None, io.StringIO(code, None).readlines(), filename)
    source = rewrite(code, filename, vars(module)) if rewrite else code
    exec(compile(source, filename, "exec", dont_inherit=True), vars(module))


def _find(function: str, scope: dict[str, Any]) -> Callable[..., Any]:
    name, _, method = function.partition(".")
    if name not in scope or (method and not hasattr(scope[name], method)):
        raise NameError(f"the solution does not define `{function}`")
    found: Callable[..., Any] = scope[name]
    if not method:
        return found
    classes = getattr(found, "__mro__", ())
    member = next((vars(cls)[method] for cls in classes if method in vars(cls)), None)
    if member is None or isinstance(member, staticmethod | classmethod):
        return getattr(found, method)  # type: ignore[no-any-return]
    return lambda *arguments: getattr(found(), method)(*arguments)


def attempt(solve: Callable[..., Any], arguments: list[Any]) -> str:
    try:
        value = solve(*arguments)
        try:
            return f'{{"value": {encode(value)}}}'
        except TypeError:
            return f'{{"value": {encode(_with_plain_keys(value))}}}'
    except MemoryError:
        raise
    except Exception as error:
        return f'{{"error": {encode(describe(error))}}}'


def status_of(error: SystemExit) -> int:
    """What a process would exit with."""
    return error.code & 0xFF if isinstance(error.code, int) else int(error.code is not None)


def _is_raised_by_check(error: SystemExit) -> bool:
    """Whether the assertions chose to exit, as `unittest.main` does once its tests have run."""
    places = _places(error)
    if not places or any(filename == SOLUTION for filename, _ in places):
        return False
    step: Any = error.__traceback__
    while step.tb_next:
        step = step.tb_next
    if step.tb_frame.f_globals.get("__name__") == "unittest.main":
        return True
    # A solution's function that is `sys.exit` itself has no frame.
    statement = linecache.getline(*places[-1]).strip()
    return statement.startswith(("sys.exit(", "exit(", "quit(", "raise SystemExit"))


def failure(error: BaseException) -> str:
    kind = "error"
    if isinstance(error, SystemExit):
        kind = "exit"
    elif isinstance(error, MemoryError):
        kind = "memory"
    elif isinstance(error, AssertionError) and [it for it, _ in _places(error)][-1:] == [CHECK]:
        kind = "assertion"
    return f'"failure": {encode([kind, describe(error)])}'


def describe(error: BaseException) -> str:
    try:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")[:ERROR_CHARACTERS]
    except BaseException:
        text = type(error).__name__
    if not (places := _places(error)):
        return text
    filename, line = places[-1]
    if filename == SOLUTION:
        return f"{text} (line {line})"
    statement = linecache.getline(filename, line).strip()[:ERROR_CHARACTERS]
    return f"{text} (line {line} of the tests: {statement})"


def _places(error: BaseException) -> list[tuple[str, int]]:
    """The lines of the solution and its assertions that an error has left, outermost first."""
    places, step = [], error.__traceback__
    while step:
        if (filename := step.tb_frame.f_code.co_filename) in (SOLUTION, CHECK):
            places.append((filename, step.tb_lineno))
        step = step.tb_next
    return places


FORMS: dict[str, Callable[..., str]] = {"function": call, "check": check}

if __name__ == "__main__":
    form, *arguments = marshal.load(sys.stdin.buffer)
    reply, sys.stdout = sys.stdout, sys.stderr
    getattr(sys, "set_int_max_str_digits", int)(0)
    reply.write(f'{{{FORMS[form](*arguments)}, "printed": ""}}')
