"""The mark on a class or a function that is to run in a sandbox."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Definition = TypeVar("_Definition", bound=Callable[..., Any])

_MARK = "__colocated__"


def colocated(definition: _Definition) -> _Definition:
    """Marks a type-annotated class or function as a guest, for `Cluster.load` or `alongside build`.

    It stays an ordinary class or function, which can be called and tested in this process.
    """
    if not (inspect.isclass(definition) or inspect.isfunction(inspect.unwrap(definition))):
        raise TypeError(f"`colocated` takes a class or a function, not {definition!r}")
    caller = sys._getframe(1)
    # Inside a function, annotations can name local classes, which nothing else leads back to.
    local = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)
    classes = {name: it for name, it in local.items() if inspect.isclass(it)}
    setattr(definition, _MARK, (caller.f_code.co_filename, caller.f_globals, classes))
    return definition


def is_colocated(value: object) -> bool:
    """Whether `value` itself was marked. A subclass does not inherit the mark."""
    return callable(value) and _MARK in getattr(value, "__dict__", ())


def surroundings(definition: object) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The file, the globals and the local classes of the place where `definition` was marked."""
    filename, namespace, classes = vars(definition)[_MARK]
    return filename, namespace, classes
