"""Lets built-in methods take a count above 2 ** 31, which stands for "no limit".

A built-in type's methods cannot be replaced, so this rewrites the solution's calls of them.
"""

from __future__ import annotations

import ast
import collections
import functools
from types import BuiltinFunctionType
from typing import Any

LONGEST = 2**31 - 1

# Each name's count: its position, and its keyword.
_COUNTS = {
    "split": (1, "maxsplit"),
    "rsplit": (1, "maxsplit"),
    "replace": (2, "count"),
    "insert": (0, ""),
    "deque": (1, "maxlen"),
    "lru_cache": (0, "maxsize"),
}
_OTHERS = collections.deque, functools.lru_cache
_HELPER = "__with_short_count__"


def rewrite(tree: ast.AST) -> ast.AST:
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if name in _COUNTS:
                node.func = ast.Call(ast.Name(_HELPER, ast.Load()), [node.func], [])
    return tree


def _with_short_count(function: Any) -> Any:
    is_built_in = type(function) is BuiltinFunctionType or any(function is each for each in _OTHERS)
    if not is_built_in or function.__name__ not in _COUNTS:
        return function
    position, keyword = _COUNTS[function.__name__]

    def call(*arguments: Any, **keywords: Any) -> Any:
        given = list(arguments)
        if position < len(given):
            given[position] = shortened(given[position])
        elif keyword in keywords:
            keywords[keyword] = shortened(keywords[keyword])
        return function(*given, **keywords)

    return call


def shortened(count: Any) -> Any:
    """Nothing in a sandbox is this long, and no solution has the time to count this far."""
    return max(-LONGEST, min(count, LONGEST)) if type(count) is int else count


NAMES = {_HELPER: _with_short_count}
"""The globals that a rewritten solution needs."""
