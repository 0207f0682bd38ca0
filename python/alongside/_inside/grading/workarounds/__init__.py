"""Stand-ins for built-ins, with a 64-bit machine's answers and less need for stack.

They are slower than what they replace. So a solution gets them only when it has failed without
them, and has met one of those limits.
"""

from __future__ import annotations

import array
import ast
import bisect
import builtins
import functools
import itertools
import sys
from collections.abc import Iterator
from typing import Any

from alongside._inside.grading import forms
from alongside._inside.grading.workarounds import counts, hashes, sets
from alongside._inside.grading.workarounds.counts import LONGEST
from alongside._inside.stdlib.replacing import builtins_of

_narrow_len, _narrow_islice, _narrow_repeat = len, itertools.islice, itertools.repeat


def install(wanted: list[str]) -> None:
    """The slowest, `stack` and `sets`, must be asked for by name."""
    forms.rewrite = functools.partial(_rewrite, orders_sets="sets" in wanted)
    builtins_of(builtins, len=_len, hash=hashes.wide)
    builtins_of(itertools, islice=_islice, repeat=_repeat)
    vars(array)["array"] = _Array
    searches = _in_python(bisect, "_bisect")
    vars(bisect).update({name: searches[name] for name in searches if not name.startswith("_")})
    if "stack" in wanted:
        # A call from Python to Python takes no stack, but this wrapper is a frame of its own.
        vars(functools)["_lru_cache_wrapper"] = _in_python(functools, "_functools")[
            "_lru_cache_wrapper"
        ]
        get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit
        builtins_of(
            sys,
            getrecursionlimit=lambda: get_limit() // 2,
            setrecursionlimit=lambda limit, /: set_limit(min(2 * limit, LONGEST)),
        )
        sys.setrecursionlimit(get_limit())


def _in_python(module: Any, accelerator: str) -> dict[str, Any]:
    """A module's globals as they are without its part that is written in C."""
    scope, kept = {"__name__": module.__name__}, sys.modules[accelerator]
    sys.modules[accelerator] = None  # type: ignore[assignment]
    try:
        exec(module.__spec__.loader.get_code(module.__name__), scope)
    finally:
        sys.modules[accelerator] = kept
    return scope


def _len(items: Any, /) -> int:
    try:
        return _narrow_len(items)
    except OverflowError:
        is_range = type(items) is range
        length: int = (items[-1] - items[0]) // items.step + 1 if is_range else items.__len__()
        if length > sys.maxsize:
            raise
        return length


def _islice(iterable: Any, /, *bounds: Any) -> Iterator[Any]:
    return _narrow_islice(iterable, *map(counts.shortened, bounds))


def _repeat(object: Any, times: int = sys.maxsize) -> Iterator[Any]:
    return _narrow_repeat(object) if times > LONGEST else _narrow_repeat(object, max(times, 0))


class _Array(array.array):  # type: ignore[type-arg]
    """Its `long` has eight bytes."""

    def __new__(cls, typecode: str, /, *initial: Any) -> Any:
        return super().__new__(cls, {"l": "q", "L": "Q"}.get(typecode, typecode), *initial)


def _rewrite(code: str, filename: str, scope: dict[str, Any], orders_sets: bool) -> ast.AST:
    tree = counts.rewrite(ast.parse(code, filename))
    scope.update(counts.NAMES)
    if orders_sets:
        tree = sets.Displays().visit(tree)
        scope.update(sets.NAMES | scope)
    return ast.fix_missing_locations(tree)
