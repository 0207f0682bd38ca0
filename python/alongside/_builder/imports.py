"""What a text imports, and whether it can do without."""

from __future__ import annotations

import ast
import importlib.util
from collections.abc import Iterator
from typing import NamedTuple


class Import(NamedTuple):
    """One name that is imported. That of `from a import b` is `a.b`, and may be no module."""

    name: str
    needed: bool
    """Whether it always runs, and its failure is not caught."""
    deferred: bool
    """Whether it is in a function."""


def read(tree: ast.AST, package: str | None) -> Iterator[Import]:
    """The imports of a module in `package`. Without one, relative names stay as they are."""
    for found in _walk(tree, needed=True, deferred=False):
        if package is None or not found.name.startswith("."):
            yield found
        elif len(found.name) - len(found.name.lstrip(".")) <= len(package.split(".")) * bool(
            package
        ):
            yield found._replace(name=importlib.util.resolve_name(found.name, package))


def prefixes(name: str) -> list[str]:
    """The modules that importing `name` runs, in order."""
    parts = name.split(".")
    return [".".join(parts[: nth + 1]) for nth in range(len(parts))]


def _walk(node: ast.AST, *, needed: bool, deferred: bool) -> Iterator[Import]:
    children: list[ast.AST] = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import():
            yield from (Import(alias.name, needed, deferred) for alias in node.names)
        case ast.ImportFrom():
            module = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (Import(module + alias.name, needed, deferred) for alias in node.names)
        case ast.If(test=ast.Constant(value=True)):
            pass
        case ast.If() if _never_holds(node.test):
            children = [*node.orelse]
        case ast.Try() if all(isinstance(each.body[-1], ast.Raise) for each in node.handlers):
            for handler in node.handlers:
                yield from _walk(handler, needed=False, deferred=deferred)
            children = [*node.body, *node.orelse, *node.finalbody]
        case ast.Try() | ast.If() | ast.With() | ast.Match():
            needed = False
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            deferred = True
    for child in children:
        if not isinstance(child, ast.expr):
            yield from _walk(child, needed=needed, deferred=deferred)


def _never_holds(test: ast.expr) -> bool:
    """Whether this is a condition that is false in every module that is imported."""
    match test:
        case ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"):
            return True
        case ast.Compare(ast.Name(id="__name__"), [ast.Eq()], [ast.Constant(value="__main__")]):
            return True
    return False
