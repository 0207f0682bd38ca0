"""What a script has done to its classes and modules, which running their source does not repeat."""

from __future__ import annotations

import enum
import inspect
import linecache
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from alongside._builder import standard_names


class Change(NamedTuple):
    key: str
    value: Any
    is_certain: bool
    """Whether it must be copied. Any other may be just what the source makes."""


def of_definition(definition: Any, filename: str) -> Iterator[Change]:
    """The attributes of a class or a function that are to be set after its statement."""
    if inspect.isclass(definition) and issubclass(definition, enum.Enum):
        return
    script = "".join(linecache.getlines(filename))
    assigned = re.findall(rf"\b{definition.__name__}\.(\w+)\s*(?::[^=\n]+)?=(?!=)", script)
    for key, value in list(vars(definition).items()):
        is_plain = not key.startswith("__") and _is_plain(value, set())
        if is_plain or key in assigned or _is_patched_in(value, definition):
            yield Change(key, value, is_certain=True)
        elif not key.startswith("_") and _is_data(value):
            yield Change(key, value, is_certain=False)


def of_module(name: str, is_script: Callable[[str], bool]) -> Iterator[Change]:
    """The data of one of the user's modules, and the script's code that has been put in it."""
    namespace = dict(getattr(sys.modules.get(name), "__dict__", {}))
    imported = standard_names.imported(namespace, namespace)  # A sandbox imports its own.
    for key, value in namespace.items():
        if key in imported:
            continue
        is_scripts = callable(value) and is_script(getattr(value, "__module__", None) or name)
        if key.isidentifier() and not key.startswith("__") and (is_scripts or _is_data(value)):
            yield Change(key, value, is_certain=False)


def settings() -> dict[str, Any]:
    """What the script has set in the interpreter and its libraries, where it is not the default."""
    found: dict[str, Any] = {}
    if sys.getrecursionlimit() > 1000:
        found["recursion limit"] = sys.getrecursionlimit()
    if decimal := sys.modules.get("decimal"):
        context = decimal.getcontext()
        if (context.prec, context.rounding) != (28, decimal.ROUND_HALF_EVEN):
            found["decimal"] = context.prec, context.rounding
    if numpy := sys.modules.get("numpy"):
        usual = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}
        if (handling := numpy.geterr()) != usual and not {"call", "log"} & {*handling.values()}:
            found["numpy"] = handling
    return found


def _is_data(value: Any) -> bool:
    """A random generator is not counted, so that instances differ."""
    is_own_thing = {"random", "__future__", "logging", "_io"} & {*type(value).__module__.split(".")}
    is_code = callable(value) or inspect.ismodule(value) or hasattr(type(value), "__get__")
    return not (is_code or is_own_thing or type(value).__module__ == "typing")


def _is_patched_in(value: Any, cls: Any) -> bool:
    """Whether it is a function of the script that was written outside any class or function."""
    is_function = inspect.isfunction(value) and not hasattr(value, "__wrapped__")
    return is_function and value.__module__ == cls.__module__ and "." not in value.__qualname__


def _is_plain(value: Any, seen: set[int]) -> bool:
    """Whether it is only numbers and text, in built-in collections."""
    if type(value) not in (list, tuple, set, frozenset, dict):
        return type(value) in (type(None), bool, int, float, complex, str, bytes)
    if id(value) in seen:
        return True
    seen.add(id(value))
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    return all(_is_plain(part, seen) for part in parts)
