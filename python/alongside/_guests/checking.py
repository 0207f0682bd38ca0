"""Checking a value against an annotation that WIT has no type for. Nothing is converted."""

from __future__ import annotations

import inspect
import numbers
import reprlib
import sys
import types
import typing
from collections import abc
from collections.abc import Iterable
from typing import Any, NamedTuple

from alongside import _native
from alongside._arrays.mesh import Mesh
from alongside._arrays.sharding import Sharding
from alongside._calls.future import Future
from alongside._calls.values import describe
from alongside._guests.arguments import RepeatedArray, is_array
from alongside._inside.tensor import Tensor
from alongside._jax.detect import is_jax

# As for a type checker, an int is a float. NumPy's scalars are registered with these too.
_NUMBERS: dict[Any, Any] = {int: numbers.Integral, float: numbers.Real, complex: numbers.Complex}

_ITERATORS = (abc.Iterator, abc.Iterable, abc.Generator)
_ASYNC_ITERATORS = (abc.AsyncIterator, abc.AsyncIterable, abc.AsyncGenerator)


class Mismatch(NamedTuple):
    place: str
    expected: str
    found: str

    def describe(self, name: str) -> str:
        return f"`{name}{self.place}` must be {self.expected}, but is {self.found}"


def mismatch(annotation: Any, value: Any) -> Mismatch | None:
    """The first part of `value` that is not as annotated. What cannot be checked passes."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if type(value) is _native.PerDevice:
        return _first(("", annotation, each) for each in value.values)
    if isinstance(value, Future | RepeatedArray) or annotation is Any:
        return None
    if isinstance(annotation, typing.NewType):
        return mismatch(annotation.__supertype__, value)
    if origin in (typing.Union, types.UnionType):
        found = [mismatch(part, value) for part in parts]
        deepest = max(found, key=lambda each: len(each.place) if each else sys.maxsize)
        return deepest if deepest is None or deepest.place else _wrong(annotation, value)
    if origin is typing.Literal:
        fits = any(isinstance(value, type(part)) and value == part for part in parts)
        is_bool = type(value) is bool and not any(value is part for part in parts)
        return None if fits and not is_bool else _wrong(annotation, value)
    cls = origin or annotation
    if not inspect.isclass(cls):
        return None
    if hasattr(cls, "__required_keys__"):
        return _typed_dict(cls, value)
    if not _is_instance(value, cls):
        return _wrong(annotation, value)
    if cls is tuple and parts and parts[-1] is not ...:
        if len(value) != len(parts) and parts != ((),):
            return Mismatch("", f"a tuple of {len(parts)}", f"one of {len(value)}")
        return _first((f"[{nth}]", parts[nth], item) for nth, item in enumerate(value))
    if len(parts) == 2 and issubclass(cls, abc.Mapping):
        keys = ((f" (the key {reprlib.repr(key)})", parts[0], key) for key in value)
        items = ((f"[{key!r}]", parts[1], item) for key, item in value.items())
        return _first(keys) or _first(items)
    has_items = isinstance(value, list | tuple | set | frozenset) and issubclass(cls, abc.Iterable)
    if parts and has_items and any(kind is not parts[0] for kind in set(map(type, value))):
        return _first((f"[{nth}]", parts[0], item) for nth, item in enumerate(value))
    return None


def item_of(annotation: Any) -> Any:
    """The annotation of the items that an iterator gives."""
    parts = typing.get_args(annotation)
    is_iterator = typing.get_origin(annotation) in (*_ITERATORS, *_ASYNC_ITERATORS)
    return parts[0] if is_iterator and parts else Any


def wants_tensors(annotation: Any) -> bool:
    """Whether it names `Tensor`, so that its arrays are not given as NumPy's."""
    return annotation is Tensor or any(map(wants_tensors, typing.get_args(annotation)))


def _first(parts: Iterable[tuple[str, Any, Any]]) -> Mismatch | None:
    for step, annotation, value in parts:
        if found := mismatch(annotation, value):
            return found._replace(place=step + found.place)
    return None


def _is_instance(value: Any, cls: type) -> bool:
    top, name = cls.__module__.partition(".")[0], cls.__name__
    if cls is Tensor or (top, name) in (
        ("numpy", "ndarray"),
        ("jax", "Array"),
        ("jaxlib", "Array"),
    ):
        return is_array(value) or hasattr(value, "__array_interface__")
    if name == "Array" and top == "alongside":
        return is_array(value)
    if name == "Mesh" and top in ("alongside", "jax"):
        return isinstance(value, Mesh) or is_jax(value, "sharding.Mesh")
    if name.endswith("Sharding") and top in ("alongside", "jax", "jaxlib"):
        return isinstance(value, Sharding) or is_jax(value, "sharding.Sharding")
    if is_array(value):  # In a sandbox it is one of NumPy's.
        return cls.__module__ != "builtins" or cls is object or not value.shape
    if cls is bool and type(value).__module__ == "numpy":
        return bool(value.dtype.kind == "b")
    try:
        return isinstance(value, bytes | bytearray if cls is bytes else _NUMBERS.get(cls, cls))
    except TypeError:  # A protocol, or the like.
        return True


def _typed_dict(cls: Any, value: Any) -> Mismatch | None:
    if not isinstance(value, dict):
        return _wrong(cls, value)
    try:
        hints = typing.get_type_hints(cls)
    except Exception:
        hints = dict.fromkeys(cls.__annotations__, Any)
    # Where annotations are strings, `NotRequired` does not show in the class's own list.
    optional = {key for key, hint in cls.__annotations__.items() if "NotRequired" in str(hint)}
    if missing := sorted(cls.__required_keys__ - optional - value.keys()):
        return Mismatch("", f"a `{cls.__name__}`", f"without the key {missing[0]!r}")
    return _first((f"[{key!r}]", hints[key], item) for key, item in value.items() if key in hints)


def _wrong(annotation: Any, value: Any) -> Mismatch:
    is_short = type(value) in (type(None), bool, float, str) or (
        type(value) is int and value.bit_length() < 999
    )
    found = reprlib.repr(value) if is_short else describe(value)
    return Mismatch("", f"`{inspect.formatannotation(annotation)}`", found)
