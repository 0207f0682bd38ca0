"""Puts functions of ours in the place of the standard library's."""

from __future__ import annotations

import errno
import functools
from collections.abc import Callable
from typing import Any, NoReturn


class Builtin(functools.partial[Any]):
    """As a function written in C, it does not become a method when a class holds it."""

    __name__: str

    def __get__(self, instance: object, owner: type | None = None) -> Builtin:
        return self

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<built-in function {self.__name__}>"


def builtins_of(module: Any, **functions: Callable[..., Any]) -> None:
    """Sets functions that CPython writes in C."""
    for name, function in functions.items():
        builtin: Any = Builtin(function)
        builtin.__doc__ = getattr(module, name, function).__doc__
        builtin.__module__, builtin.__name__, builtin.__qualname__ = module.__name__, name, name
        setattr(module, name, builtin)


def replaces(owner: Any, name: str = "") -> Callable[[Any], Any]:
    """A decorator that puts a function in the place of a class's or module's own."""

    def replace(function: Any) -> Any:
        key = name or function.__name__
        setattr(owner, key, functools.wraps(getattr(owner, key))(function))
        return function

    return replace


def refusal(name: str, cause: str) -> Callable[..., NoReturn]:
    """A function that always fails. Libraries expect an `OSError` where a system lacks a thing."""

    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise OSError(errno.ENOTSUP, f"{name} cannot work in a sandbox, which {cause}")

    return refuse


def refuse(module: Any, names: str, cause: str) -> None:
    prefix = module.__name__.lstrip("_")
    builtins_of(module, **{name: refusal(f"{prefix}.{name}", cause) for name in names.split()})
