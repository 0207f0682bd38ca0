"""The text of a class or a function, from a file or a notebook's cell, and the names it uses."""

from __future__ import annotations
import __future__

import ast
import dis
import inspect
import linecache
import re
import tokenize
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from alongside._builder.errors import BuildError

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_OF_EVERY_MODULE = ("__name__", "__doc__", "__annotations__", "__builtins__", "__spec__")


def functions_of(definition: Any) -> list[Any]:
    """The plain functions that were written in a class, or a function without its decorators."""
    members = vars(definition).values() if inspect.isclass(definition) else [definition]
    inner: list[Any] = [it.fget if isinstance(it, property) else it for it in members]
    plain = [inspect.unwrap(it) for it in inner if callable(it) or isinstance(it, classmethod)]
    name = definition.__qualname__
    return [it for it in plain if inspect.isfunction(it) and it.__qualname__.startswith(name)]


class Source(NamedTuple):
    text: str
    filename: str
    line: int
    """Where the text starts in its file."""


def find(definition: Any, filename: str, namespace: dict[str, Any]) -> Source:
    """The statement that made `definition`, which is near `filename` if it has no code itself."""
    name = definition.__name__
    keyword = "class" if inspect.isclass(definition) else r"(?:async\s+)?def"
    heading = re.compile(rf"\s*{keyword}\s+{re.escape(name)}\b")
    for file, lines, line in _places(definition, filename, namespace):
        starts = [nth for nth, text in enumerate(lines) if heading.match(text)]
        if inspect.isclass(definition):
            starts = [it for it in reversed(starts) if line is None or it < line]
        else:
            starts = [it for it in starts if line is not None and it >= line - 1]
        if starts and (found := _statement(lines, starts[0])):
            return Source(found[0], file, found[1])
    raise BuildError(
        f"the source of `{name}` cannot be found",
        "write it with `def` or `class`, in a file or a notebook's cell",
    )


def _places(
    definition: Any, filename: str, namespace: dict[str, Any]
) -> Iterator[tuple[str, list[str], int | None]]:
    """Files that may hold the definition, with their text, and a line in it if one is known."""
    for function in functions_of(definition):
        code = function.__code__
        yield code.co_filename, linecache.getlines(code.co_filename, namespace), code.co_firstlineno
    if inspect.isclass(definition):
        # IPython keeps its cells in `_ih`. The latest to define the class is the one in force.
        for nth, cell in reversed(list(enumerate(namespace.get("_ih", [])))):
            yield f"<cell {nth}>", cell.splitlines(keepends=True), None
        line = vars(definition).get("__firstlineno__")
        lines = linecache.getlines(filename, namespace)
        if line is not None:
            yield filename, lines, line + _count_decorators(lines[line - 1 :])
        else:  # Before Python 3.13, a class does not know its line.
            yield filename, lines, _only_line(lines, definition.__qualname__)


def _only_line(lines: list[str], qualname: str) -> int | None:
    """Where the one class with that qualified name is written."""

    def walk(node: ast.AST, prefix: str) -> Iterator[int]:
        if isinstance(node, ast.ClassDef):
            if prefix + node.name == qualname:
                yield node.lineno
            prefix += f"{node.name}."
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            prefix += f"{node.name}.<locals>."
        for child in ast.iter_child_nodes(node):
            yield from walk(child, prefix)

    try:
        found = list(walk(ast.parse("".join(lines)), ""))
    except SyntaxError:
        return None
    if len(found) > 1:
        raise BuildError(f"`{qualname}` is defined on each of the lines {found}", "keep only one")
    return found[0] if found else None


def _count_decorators(lines: list[str]) -> int:
    return next((nth for nth, it in enumerate(lines) if it.lstrip().startswith("class ")), 0)


def _statement(lines: list[str], heading: int) -> tuple[str, int] | None:
    """The definition whose heading is at that line, with its decorators, and its first line."""
    indent = lines[heading][: -len(lines[heading].lstrip())]
    # Taking the indent away would change strings of several lines.
    opening = "if True:\n" if indent else ""
    try:
        source = "".join(inspect.getblock(lines[heading:])).rstrip() + "\n"
    except (SyntaxError, tokenize.TokenError):
        return None
    above = heading
    for start in reversed(range(heading)):
        if lines[start].startswith(f"{indent}@"):
            longer = "".join(lines[start:above]) + source
            if not _is_one_statement(opening + longer):
                break
            source, above = longer, start
    text = opening + source
    return (text, above + 1 - bool(opening)) if _is_one_statement(text) else None


def _is_one_statement(source: str) -> bool:
    try:
        body = ast.parse(source).body
    except SyntaxError:
        return False
    return len(body) == 1 and (not isinstance(body[0], ast.If) or len(body[0].body) == 1)


def global_names(source: str) -> Iterator[tuple[str, bool]]:
    """Each global that `source` reads, and whether the statement itself does, before any call."""

    def walk(code: CodeType, at_once: bool) -> Iterator[tuple[str, bool]]:
        stored = set()
        for it in dis.get_instructions(code):
            if it.opname == "STORE_NAME":
                stored.add(it.argval)
            elif it.opname in _LOADS and it.argval not in {*stored, *_OF_EVERY_MODULE}:
                yield it.argval, at_once
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                is_called = inner.co_flags & inspect.CO_OPTIMIZED and inner.co_name[0] != "<"
                yield from walk(inner, at_once and not is_called)

    try:
        code = compile(source, "<guest>", "exec", __future__.annotations.compiler_flag)
    except SyntaxError as error:
        raise BuildError(f"{error.msg}", "keep state in the class, or in a global") from None
    return walk(code, True)
