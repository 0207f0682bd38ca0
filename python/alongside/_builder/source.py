"""The text of a class or a function, from a file or a notebook's cell."""

from __future__ import annotations
import __future__

import ast
import contextlib
import enum
import functools
import inspect
import linecache
import os
import re
import tokenize
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from alongside._builder.errors import BuildError
from alongside._builder.warning import warn
from alongside._colocated import IMPORTED_AT
from alongside._inside.functions import Code


def functions_of(definition: Any) -> list[Any]:
    """The plain functions that were written in a class, or a function without its decorators."""
    members = vars(definition).values() if inspect.isclass(definition) else [definition]
    inner: list[Any] = [it.fget if isinstance(it, property) else it for it in members]
    plain = [inspect.unwrap(it) for it in inner if callable(it) or isinstance(it, classmethod)]
    name = getattr(definition, "__qualname__", "")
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
    if made := _factory_call(definition):
        return Source(f"{name} = {made}\n", f"<{name}>", 1)
    raise _not_found(name)


def _factory_call(cls: Any) -> str | None:
    """The call that makes a named tuple or an enum which no `class` statement made."""
    bases, name = list(getattr(cls, "__bases__", ())), cls.__name__
    if bases == [tuple] and hasattr(cls, "_fields"):
        module, factory = "collections", "namedtuple"
        arguments = cls._fields, list(cls._field_defaults.values())
        pattern = "{!r}, defaults={!r}, rename=True"
    elif len(bases) == 1 and bases[0].__module__ == "enum" and issubclass(cls, enum.Enum):
        module, factory = "enum", bases[0].__name__
        arguments = list(cls.__members__), [member.value for member in cls.__members__.values()]
        pattern = "dict(zip({!r}, {!r}))"
    else:
        return None
    try:
        ast.literal_eval(repr(arguments))
    except (ValueError, SyntaxError):
        return None
    return f"__import__({module!r}).{factory}({name!r}, {pattern.format(*arguments)})"


def _not_found(name: str) -> BuildError:
    return BuildError(
        f"the source of `{name}` cannot be found", "write it in a file or a notebook's cell"
    )


def warn_if_edited(definition: Any) -> None:
    """A file's present text is all that there is to send, but the program may run an older one."""
    for function in functions_of(definition):
        code = function.__code__
        with contextlib.suppress(OSError, SyntaxError):
            if os.path.getmtime(code.co_filename) < IMPORTED_AT:
                continue
            if _outline(code) not in _outlines("".join(linecache.getlines(code.co_filename))):
                message = f"`{function.__qualname__}` has been edited, and guests get the new text"
                warn(f"{message}; run the program again to use it here too")


@functools.lru_cache(maxsize=16)
def _outlines(text: str) -> set[Any]:
    pending, found = [compile(text, "", "exec", dont_inherit=True)], set()
    while pending:
        found.add(_outline(code := pending.pop()))
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
    return found


def _outline(code: CodeType) -> Any:
    constants = [repr(each) for each in code.co_consts if not isinstance(each, CodeType)]
    return code.co_name, code.co_code, code.co_names, *constants


def makes_again(text: str, function: Any) -> bool:
    """Whether running a `def` again gives this function, and is the way to its decorators."""
    node: Any = ast.parse(text).body[0]
    node = node.body[0] if isinstance(node, ast.If) else node
    is_wrapped = hasattr(function, "__wrapped__")
    if node.decorator_list and (is_wrapped or not function.__closure__):
        return True
    defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
    is_simple = all(isinstance(default, ast.Constant) for default in defaults)
    return is_simple and not is_wrapped and "<locals>" not in function.__qualname__


def code_of(code: CodeType, qualname: str) -> Code:
    """A function's own text, without its decorators."""
    return _code_of(code, code.co_filename, getattr(code, "co_qualname", qualname))


@functools.lru_cache(maxsize=1024)
def _code_of(code: CodeType, filename: str, qualname: str) -> Code:
    lines = linecache.getlines(filename)
    found: list[Any] = [
        node
        for node in _functions_in("".join(lines))
        if getattr(node, "name", "<lambda>") == code.co_name
        and (getattr(node, "decorator_list", None) or [node])[0].lineno == code.co_firstlineno
    ]
    if not found or (len(found) > 1 and not hasattr(code, "co_positions")):
        raise _not_found(qualname)
    owners = re.findall(r"(?:^|(?<=\.))(\w+)\.(?!<locals>)", qualname)
    owner = owners[-1] if owners else ""
    node = found[0] if len(found) == 1 else max(found, key=functools.partial(_fit, code))
    if isinstance(node, ast.Lambda):
        text = f"({ast.get_source_segment(''.join(lines), node)})"
        return Code(text, filename, node.lineno, code.co_freevars, owner)
    opening = "if True:\n" if node.col_offset else ""
    text = opening + "".join(lines[node.lineno - 1 : node.end_lineno])
    return Code(text, filename, node.lineno - bool(opening), code.co_freevars, owner)


@functools.lru_cache(maxsize=16)
def _functions_in(text: str) -> list[ast.AST]:
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]
    except SyntaxError:
        return []


def enclosing_names(filename: str, line: int, own: str) -> set[str]:
    """The parameters and variables of the functions around the definition `own` at this line."""
    names: set[str] = set()
    for node in _functions_in("".join(linecache.getlines(filename))):
        is_around = isinstance(node, ast.FunctionDef) and node.name != own
        if is_around and node.lineno < line <= node.end_lineno:  # type: ignore[attr-defined]
            outer = compiled(ast.unparse(node).replace("nonlocal ", "del ")).co_consts
            code = next(each for each in reversed(outer) if isinstance(each, CodeType))
            names |= {*code.co_varnames, *code.co_cellvars}
    return names


def _fit(code: Any, node: Any) -> tuple[int, tuple[int, int]]:
    """Is greatest for the innermost lambda whose body holds the code's instructions."""
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [span for span in code.co_positions() if None not in span]
    return sum(start <= (a, c) and (b, d) <= end for a, b, c, d in spans), start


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


def compiled(text: str) -> CodeType:
    try:
        code: CodeType = compile(text, "<guest>", "exec", __future__.annotations.compiler_flag)
        return code
    except SyntaxError as error:
        raise BuildError(f"{error.msg}", "keep state in the class, or in a global") from None
