"""Solutions and their tests, from JSON Lines."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """A file of solutions, or a limit, is not as the README describes it."""


@dataclass(frozen=True)
class Test:
    args: list[Any]
    expected: Any


@dataclass(frozen=True)
class Solution:
    id: str | int
    code: str
    function: str
    tests: list[Test]
    tolerance: float = 0.0

    def request(self) -> tuple[str, str, str]:
        """All that a sandbox is told, which leaves out what is expected."""
        return self.code, self.function, json.dumps([it.args for it in self.tests])


def read_solutions(path: Path) -> list[Solution]:
    """All of a file's solutions, so that a bad line is found before any time is spent."""
    data = path.read_bytes()
    try:
        # Only a newline ends a line: `splitlines` would also cut at U+2028 inside a string.
        text = data.decode(json.detect_encoding(data))
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}:{number}: this is not {error.encoding}; save it as UTF-8"
        ) from None
    solutions = []
    for number, line in enumerate(lines, 1):
        # Files that were joined have a byte-order mark wherever one of them began.
        if (line := line.removeprefix("\ufeff")).strip():
            try:
                solutions.append(_solution(json.loads(line), number))
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{path}:{number}:{error.colno}: {error.msg}; each line must be one JSON object"
                ) from None
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}:{number}: {error}") from None
    if not solutions:
        raise InputError(f"{path} holds no solutions")
    return solutions


def _solution(fields: Any, number: int) -> Solution:
    code, function = _field(fields, "code", str), _field(fields, "function", str)
    if not function.isidentifier():
        raise ValueError(f"`function` must be a Python name, not {function!r:.60}")
    tests = [
        Test(_field(it, "args", list, f"test {nth}"), _field(it, "expected", object, f"test {nth}"))
        for nth, it in enumerate(_field(fields, "tests", list), 1)
    ]
    if not tests:
        raise ValueError("`tests` is empty, so any code would pass")
    name, tolerance = fields.get("id"), fields.get("tolerance") or 0.0
    if name is not None and type(name) not in (str, int):
        raise ValueError(f"`id` must be a string or an integer, not {name!r:.60}")
    if type(tolerance) not in (int, float) or not 0 <= tolerance < math.inf:
        raise ValueError(
            f"`tolerance` must be a number that is not negative, not {tolerance!r:.60}"
        )
    return Solution(number if name is None else name, code, function, tests, tolerance)


def _field(fields: Any, name: str, kind: type, owner: str = "the line") -> Any:
    if not isinstance(fields, dict):
        raise ValueError(f"{owner} must be a JSON object, not {json.dumps(fields):.60}")
    if name not in fields:
        raise ValueError(f"{owner} has no `{name}`, only {list(fields)!r:.200}")
    if not isinstance(fields[name], kind):
        wanted = "a string" if kind is str else "an array"
        raise ValueError(
            f"`{name}` of {owner} must be {wanted}, not {json.dumps(fields[name]):.60}"
        )
    return fields[name]
