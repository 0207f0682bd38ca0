"""A solution with its tests, in any of the four forms."""

from __future__ import annotations

import ast
import functools
import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from alongside.grading._values import as_json, shown

# Code that runs tests without naming them has one of these words.
_MAY_RUN_TESTS = re.compile("assert|raise|main|test|run|exit|globals|locals|vars|exec|eval", re.I)


class InputError(ValueError):
    """A solution's line, its file, or a limit is not as docs/reference/grading.md describes it."""


class Test(NamedTuple):
    given: Any
    """A function's arguments, or a program's input."""
    expected: Any


@dataclass(frozen=True)
class Solution:
    """Code and its tests, checked. Make one with `read_solutions` or `Solution.of`.

    The constructor, and the fields that are not listed here, are private to the grader.

    Attributes:
        id: What its grade is called.
        task: What pass@k groups it by: its `task_id`, or else an `id` that was given.
        code: The text that is graded.
    """

    id: str | int
    task: str | int | None
    code: str
    form: Literal["function", "program", "check"]
    function: str = ""
    tests: tuple[Test, ...] = ()
    check: str = ""
    tolerance: float = 0.0

    @staticmethod
    def of(fields: Mapping[str, Any]) -> Solution:
        """The solution that a line with these fields describes. If they name none, its id is 1.

        Raises:
            InputError: If they are in none of the four forms.
        """
        return from_mapping(fields, 1)


def from_mapping(fields: Mapping[str, Any], default_id: str | int) -> Solution:
    """As `parse`, for fields that may hold tuples or NumPy's values."""
    try:
        line = as_json(fields)
    except (TypeError, RecursionError) as error:
        raise InputError(f"a solution must hold only what JSON can: {error}") from None
    return parse(line, default_id)


def parse(line: Any, default_id: str | int) -> Solution:
    """`line` holds only what `json.loads` gives."""
    if not isinstance(line, dict):
        raise InputError(f"the line must be a JSON object, not {shown(line)}")
    # A table that was exported has every column in every line.
    fields = {key: value for key, value in line.items() if value is not None}
    name, task = _name(fields, "id"), _name(fields, "task_id")
    task = name if task is None else task
    name = name if name is not None else task if task is not None else default_id

    if {"completion", "entry_point"} & fields.keys() and not {"tests", "check"} & fields.keys():
        is_whole = "code" in fields and "completion" not in fields
        parts = ["code"] if is_whole else ["prompt", "completion"]
        code = "".join(_field(line, part, str) for part in parts)
        entry_point = _python_name(line, "entry_point")
        check = f"{_field(line, 'test', str)}\ncheck({entry_point})\n"
        return Solution(name, task, code, "check", check=check)
    code = _field(line, "code", str)
    if "check" in fields:
        if fields.get("tests"):
            raise InputError("the line has both `check` and `tests`; give each a line of its own")
        if _runs_nothing(check := _field(line, "check", str)):
            raise InputError("`check` runs no test, so any code would pass; call what it defines")
        return Solution(name, task, code, "check", check=check)
    if "tests" not in line:
        raise InputError(f"the line has neither `tests` nor `check`, only {shown(list(line), 200)}")
    if not (tests := _field(line, "tests", list)):
        raise InputError("`tests` is empty, so any code would pass")
    tolerance = fields.get("tolerance") or 0.0
    if type(tolerance) not in (int, float) or not 0 <= tolerance < math.inf:
        raise InputError(
            f"`tolerance` must be a number that is not negative, not {shown(tolerance)}"
        )
    if "function" in fields or (isinstance(tests[0], dict) and "args" in tests[0]):
        function, made = _python_name(line, "function"), _tests(tests, args=list, expected=object)
        return Solution(name, task, code, "function", function, made, tolerance=tolerance)
    made = _tests(tests, stdin=str, stdout=str)
    return Solution(name, task, code, "program", tests=made, tolerance=tolerance)


def _tests(tests: list[Any], **kinds: type) -> tuple[Test, ...]:
    return tuple(
        Test(*(_field(test, name, kind, f"test {nth}") for name, kind in kinds.items()))
        for nth, test in enumerate(tests, 1)
    )


def _name(fields: dict[str, Any], key: str) -> str | int | None:
    name: str | int | None = fields.get(key)
    if name is not None and type(name) not in (str, int):
        raise InputError(f"`{key}` must be a string or an integer, not {shown(name)}")
    return name


def _python_name(fields: dict[str, Any], key: str) -> str:
    name: str = _field(fields, key, str)
    if not all(part.isidentifier() for part in name.replace("().", ".").split(".", 1)):
        raise InputError(f"`{key}` must be a `name` or a `Class.method`, not {shown(name)}")
    return name if key == "entry_point" else name.replace("().", ".")


def _field(fields: Any, name: str, kind: type, owner: str = "the line") -> Any:
    if not isinstance(fields, dict):
        raise InputError(f"{owner} must be a JSON object, not {shown(fields)}")
    if name not in fields:
        raise InputError(f"{owner} has no `{name}`, only {shown(list(fields), 200)}")
    if not isinstance(fields[name], kind):
        wanted = "a string" if kind is str else "an array"
        raise InputError(f"`{name}` of {owner} must be {wanted}, not {shown(fields[name])}")
    return fields[name]


@functools.lru_cache(maxsize=256)
def _runs_nothing(check: str) -> bool:
    """Whether it only imports, defines and prepares, and leaves its tests uncalled."""
    if check.startswith("assert "):
        return False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(check).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # A guest's Python is newer.
        return False
    defining = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    definitions = [each for each in statements if isinstance(each, defining)]
    rest = [it for it in statements if not isinstance(it, defining | ast.Import | ast.ImportFrom)]
    nodes = [node for statement in rest for node in ast.walk(statement)]
    if not any(isinstance(node, ast.Call | ast.Assert | ast.Raise) for node in nodes):
        return True
    names = {each.name for each in definitions}
    return (
        any(name == "check" or name.lower().startswith("test") for name in names)
        and not any(isinstance(node, ast.Name) and node.id in names for node in nodes)
        and not any(_MAY_RUN_TESTS.search(ast.get_source_segment(check, it) or "") for it in rest)
    )
