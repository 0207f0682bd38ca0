"""The globals and the modules that a piece of code names."""

from __future__ import annotations

import dis
import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from alongside._builder import imports

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_OF_EVERY_MODULE = ("__name__", "__doc__", "__annotations__", "__builtins__", "__spec__")


def global_names(code: CodeType, at_once: bool = True) -> Iterator[tuple[str, bool]]:
    """Each global that `code` reads, and whether it does so itself, and not in a later call."""
    stored = set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            stored.add(step.argval)
        elif step.opname in _LOADS and step.argval not in {*stored, *_OF_EVERY_MODULE}:
            yield step.argval, at_once
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            is_called = inner.co_flags & inspect.CO_OPTIMIZED and inner.co_name[0] != "<"
            yield from global_names(inner, at_once and not is_called)


def assigned_globals(code: CodeType) -> set[str]:
    steps = dis.get_instructions(code)
    own = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL")}
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return own.union(*map(assigned_globals, inner))


def modules_named(text: str, scope: dict[str, Any]) -> Iterator[str]:
    """`import xml.dom` binds only `xml`, and it is the use that shows what else is wanted."""
    for first, rest in re.findall(r"(?<![\w.])(\w+)((?:\.\w+)+)", text):
        if inspect.ismodule(scope.get(first)):
            names = imports.prefixes(scope[first].__name__ + rest)
            yield from (name for name in names if name in sys.modules)
