"""Putting arrays together as the value of a WIT type, in a form that JAX can take apart again."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

from alongside._arrays.spec import by_field
from alongside._calls.values import record_class
from alongside._jax.xla import types
from alongside._jax.xla.site import Choice
from alongside._native import Type


class _Pairs(list[tuple[Any, Any]]):
    """A list of pairs whose keys are no arrays. To JAX it is one leaf, until it becomes a dict."""


def assemble(ty: Type, choices: Iterator[Choice], array: Callable[[Type], Any]) -> Any:
    """The value with these choices, as an eager call gives it. `array` gives each array in turn."""
    if types.is_array(ty):
        return array(ty)
    parts = types.parts(ty)
    if ty.kind in types.GROUPS:
        items = [assemble(part, choices, array) for part in parts]
        if ty.kind == "record":
            return record_class(ty)(*items)
        return tuple(items) if ty.kind == "tuple" else None
    choice, pair = next(choices), types.entry(ty)
    if isinstance(choice, str):
        return choice
    if isinstance(choice, tuple):
        assert pair
        return _Pairs((key, assemble(pair[1], choices, array)) for key in choice)
    if ty.kind == "list":
        items = [assemble(parts[0], choices, array) for _ in range(choice)]
        return _Pairs(items) if pair and pair[0].kind == "string" else items
    if ty.kind == "option":
        return assemble(parts[0], choices, array) if choice else None
    return assemble(parts[choice], choices, array)


def as_pytree(value: Any) -> Any:
    """The value with a dict for each list of pairs, and a named tuple for each dataclass that has
    not been registered with JAX."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, _Pairs):
            return as_pytree(dict(leaf))
        fields = by_field(leaf)
        return _tuple_class(type(leaf).__name__, tuple(fields))(*map(as_pytree, fields.values()))

    def is_opaque(leaf: Any) -> bool:
        return isinstance(leaf, _Pairs) or dataclasses.is_dataclass(leaf)

    if not any(map(is_opaque, jax.tree.leaves(value))):
        return value
    return jax.tree.map(lambda leaf: convert(leaf) if is_opaque(leaf) else leaf, value)


@functools.cache
def _tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    make: Any = collections.namedtuple
    return make(name, [field.lstrip("_") for field in fields], rename=True)
