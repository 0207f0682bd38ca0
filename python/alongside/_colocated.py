"""The mark on a class or a function that is to run in a sandbox."""

from __future__ import annotations

import inspect
import sys
import time
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, TypeVar, overload

_Definition = TypeVar("_Definition", bound=Callable[..., Any])

IMPORTED_AT = time.time()
"""A file that is older has not been edited while the program ran."""

_MARK = "__colocated__"


@overload
def colocated(definition: _Definition, *, packages: Iterable[str] = ()) -> _Definition: ...
@overload
def colocated(*, packages: Iterable[str] = ()) -> Callable[[_Definition], _Definition]: ...
def colocated(definition: Any = None, *, packages: Iterable[str] = ()) -> Any:
    """Marks a class or a function as a guest for `alongside build`, or names its packages.

    It stays an ordinary class or function, which can be called and tested in this process.
    `Cluster.load` needs no mark.

    Args:
        packages: What the sandbox must have beside the packages that the guest imports, such as
            for code that it will `exec`. Each is a name as `import` or as pip takes it.
    """
    names = (packages,) if isinstance(packages, str) else tuple(packages)
    if not all(isinstance(name, str) and name for name in names):
        raise TypeError(f'`packages` takes names, such as ["numpy"], not {packages!r}')
    caller = sys._getframe(1)
    # Inside a function, annotations can name local classes, which nothing else leads back to.
    local = {} if not caller.f_code.co_flags & inspect.CO_OPTIMIZED else variables_of(caller)
    classes = {name: it for name, it in local.items() if inspect.isclass(it)}
    place = caller.f_code.co_filename, caller.f_globals, classes

    def mark(marked: Any) -> Any:
        if not (inspect.isclass(marked) or inspect.isfunction(inspect.unwrap(marked))):
            raise TypeError(f"`colocated` takes a class or a function, not {marked!r}")
        setattr(marked, _MARK, (*place, names))
        return marked

    return mark if definition is None else mark(definition)


def variables_of(frame: FrameType) -> dict[str, Any]:
    """A running function's variables."""
    variables = dict(frame.f_locals)
    if sys.version_info < (3, 13):  # The frame keeps this copy, which would keep objects alive.
        frame.f_locals.clear()
    return variables


def is_colocated(value: object) -> bool:
    """Whether `value` itself was marked. A subclass does not inherit the mark."""
    return callable(value) and _MARK in getattr(value, "__dict__", ())


def surroundings(definition: object) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The file, the globals and the local classes of the place where `definition` was marked."""
    filename, namespace, classes, _ = vars(definition)[_MARK]
    return filename, namespace, classes


def named_packages(definition: object) -> tuple[str, ...]:
    """What `colocated` was given as `packages`."""
    names: tuple[str, ...] = vars(definition)[_MARK][-1] if is_colocated(definition) else ()
    return names
