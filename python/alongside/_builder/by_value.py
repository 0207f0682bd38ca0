"""`__reduce__` values for what `pickle` cannot send, above all lambdas and closures."""

from __future__ import annotations

import _thread
import contextlib
import functools
import logging
import os
import random
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

from alongside import _guest_api
from alongside._builder import source
from alongside._inside import arguments, functions

_CACHED = type(functools.cache(len))

# The sandbox has its own of each. `from random import choice` leads to the hidden generator.
_AMBIENT = [
    *((_guest_api, "alongside", name) for name in _guest_api.__all__),
    *((random, "random", "_inst"), (os, "os", "environ")),
    *((sys, "sys", name) for name in ["stdout", "stderr"]),
]


def ambient(value: Any) -> tuple[str, str] | None:
    """The module and the name of the sandbox's own `value`, if it has one."""
    for owner, module, name in _AMBIENT:
        if value is getattr(owner, name):
            return module, name
    if (numpy := sys.modules.get("numpy.random.mtrand")) and value is numpy._rand:
        return numpy.__name__, "_rand"
    return None


def function(value: Any, namespace: Any, used: dict[str, Any], modules: list[str]) -> Any:
    """A function whose globals are `namespace`, once `used` is in it and `modules` are imported."""
    cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
    names = ("__name__", "__doc__", "__defaults__", "__kwdefaults__")
    attributes = {
        **{name: item for name, item in vars(value).items() if name not in _LEFT_OUT},
        **{name: getattr(value, name) for name in names},
        "__qualname__": value.__qualname__.rpartition("<locals>.")[2],
    }
    made = source.code_of(value.__code__, value.__qualname__), namespace, cells
    return functions.make, made, (used, modules, attributes), None, None, functions.fill


_LEFT_OUT = ("__colocated__", "__signature__")


def other(value: Any) -> Any:
    """Anything else that needs help, or `NotImplemented`."""
    cls = type(value)
    if cls is types.CellType:
        return functions.new_cell, (), list(contents(value)), None, None, functions.fill_cell
    if cls is _CACHED and not _is_importable(value):
        return functions.cached, (value.__wrapped__, value.cache_parameters())
    if cls in (staticmethod, classmethod):
        return cls, (value.__func__,)
    if cls is property:
        return property, (value.fget, value.fset, value.fdel, value.__doc__)
    if cls is types.MappingProxyType:
        return functions.read_only, (dict(value),)
    if cls is typing.TypeVar:
        return typing.TypeVar, (value.__name__,)
    if cls is typing.NewType:
        return typing.NewType, (value.__name__, object)
    if cls is _thread.LockType or cls is _thread.RLock:
        return functions.new_lock, (cls is _thread.RLock,)
    if cls is logging.Logger:
        return functions.logger, (value.name, value.level)
    if isinstance(value, getattr(sys.modules.get("jax"), "Array", ())):
        return arguments.same, (sys.modules["numpy"].asarray(value),)
    return NotImplemented


def contents(cell: types.CellType) -> Iterator[Any]:
    with contextlib.suppress(ValueError):  # It is empty.
        yield cell.cell_contents


def _is_importable(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    is_library = "-packages" in getattr(module, "__file__", "") or (
        value.__module__.partition(".")[0] in sys.stdlib_module_names
    )
    return is_library and getattr(module, value.__qualname__, None) is value
