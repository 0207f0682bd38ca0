"""Forking. A class that is made of objects registers itself with `fork_by_type`."""

from __future__ import annotations

import functools
from typing import TypeVar

from alongside._calls.object import Object
from alongside._errors import InvalidArgumentError

_T = TypeVar("_T")


def fork(obj: _T, /) -> _T:
    """A new object, placed as `obj` is, with an exact copy of each of its instances.

    It takes one place in the object's order, and waits. It needs nothing from the class. The two
    objects are then independent, and their random generators start equal.

    It fails whole if any instance holds something that cannot be copied, such as an open file.
    `obj` is unharmed by that.

    Args:
        obj: An object of a loaded class, or an `alongside.gym.VectorEnv`.
    """
    return fork_by_type(obj)


@functools.singledispatch
def fork_by_type(obj: _T, /) -> _T:
    given = f"the class `{obj.__name__}`" if isinstance(obj, type) else f"a {type(obj).__name__}"
    raise InvalidArgumentError(f"only an object of a loaded class can be forked, not {given}")


def _fork_object(obj: Object, /) -> Object:
    twin = object.__new__(type(obj))
    try:
        twin._native, twin._devices = obj._native.fork(), obj._devices
    finally:
        obj._context.log_output()
    return twin


fork_by_type.register(Object, _fork_object)
