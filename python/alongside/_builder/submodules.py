"""The submodules of a package that is used as a value, as in `getattr(urllib, name)`.

Such a use does not show which of them are wanted, so it gets those that its script imports.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import linecache
import sys
from collections.abc import Iterator
from typing import Any

from alongside._builder import imports


def of_values_in(text: str, scope: dict[str, Any]) -> Iterator[str]:
    """Those of each package that this code names, other than to take one of its attributes."""
    nodes = list(ast.walk(ast.parse(text)))
    owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for package in dict.fromkeys(_module(node, scope) for node in nodes if node not in owners):
        yield from of(package, scope)


def of(package: Any, script: dict[str, Any]) -> Iterator[str]:
    """Those that the script with these globals has imported."""
    if not inspect.ismodule(package) or "__path__" not in vars(package):
        return
    whole = "".join(linecache.getlines(script.get("__file__") or "", script))
    for text in [whole, *script.get("_ih", [])]:  # IPython keeps its cells in `_ih`.
        with contextlib.suppress(SyntaxError):
            for found in imports.read(ast.parse(text), script.get("__package__")):
                loaded = (name for name in imports.prefixes(found.name) if name in sys.modules)
                yield from (name for name in loaded if name.startswith(f"{package.__name__}."))


def _module(node: ast.AST, scope: dict[str, Any]) -> Any:
    """The module that a dotted name stands for, if any."""
    found = scope.get(node.id) if isinstance(node, ast.Name) else None
    if isinstance(node, ast.Attribute) and (owner := _module(node.value, scope)):
        found = vars(owner).get(node.attr)
    return found if inspect.ismodule(found) else None
