"""Plain values: records, variants, and the many things that may stand for a number or a list."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from alongside import _native
from alongside._arrays import tensors
from alongside._errors import InvalidArgumentError
from alongside._jax.detect import is_jax, is_partly_foreign


class Variant(NamedTuple):
    """A case of a WIT variant that has a payload. One that has none is just its name."""

    tag: str
    value: Any = None


def per_device(values: Iterable[Any]) -> Any:
    """An argument, or a part of one, that gives each of a call's devices its own value."""
    # A dict would give its keys, a set has no order, and a string is one value.
    listed = isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0
    if not listed or isinstance(values, Mapping | set | frozenset | str | bytes):
        raise InvalidArgumentError(
            f"`per_device` takes a list of values in the devices' order, not {describe(values)}"
        )
    if is_partly_foreign(values):
        raise InvalidArgumentError(
            f"outside `jax.jit`, `per_device` needs all of its values, but got {describe(values)}\n"
            "  help: replicate the array first"
        )
    return _native.PerDevice(tuple(values))


class Records:
    """The named-tuple classes of one cluster's records, by their names and fields in WIT."""

    def __init__(self) -> None:
        self._classes: dict[tuple[str, tuple[str, ...]], Any] = {}

    def declare(self, ty: _native.Type) -> dict[str, Any]:
        """Makes the classes of the records in `ty`, and gives them by their names in Python."""
        found: dict[str, Any] = {}
        for member in ty.members:
            found |= self.declare(member.type)
        if ty.kind == "record":
            made = found[ty.python_name] = record_class(ty)
            self._classes[str(ty), tuple(field.name for field in ty.members)] = made
            made.__doc__ = ty.docs or made.__doc__
        return found

    def of(self, name: str, fields: tuple[str, ...]) -> Any:
        """The class of the records with this name and these fields."""
        return self._classes.get((name, fields)) or _record_class("Record", fields)


def record_class(ty: _native.Type) -> Any:
    """The named-tuple class of a record."""
    return _record_class(ty.python_name, tuple(field.name for field in ty.members))


@functools.cache
def _record_class(name: str, fields: tuple[str, ...]) -> Any:
    make: Any = collections.namedtuple
    made = make(name, map(_native.snake_case, fields))
    # No module holds the class under its name, so pickle is told how to make it again.
    made.__reduce__ = lambda self: (_rebuild_record, (name, fields, tuple(self)))
    return made


def _rebuild_record(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _record_class(name, fields)(*values)


# Stored pickles have this name.
_rebuild_record.__module__ = "alongside._values"


def simplify(value: Any, kind: str, packed_dtype: str | None) -> Any:
    """One of Python's own values that stands for `value` as a `kind`, or else `value` itself.

    A list of numbers may also come back as a tensor, if it already has the dtype `packed_dtype`.
    """
    if isinstance(value, enum.Enum):
        return value.name if kind == "case" else value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return dict(value)
    if tensors.is_array_like(value):
        return _simplify_array(value, kind, packed_dtype)
    match kind:
        case "record" if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return value._asdict()
        case "record" if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        case "list" if isinstance(value, bytearray):
            return bytes(value)
        case "list" if isinstance(value, memoryview):
            return _simplify_array(value, kind, packed_dtype)
        case "list" if isinstance(value, Collection):
            return list(value)
        case "scalar" if hasattr(value, "__index__"):
            return operator.index(value)
    return value


def _simplify_array(value: Any, kind: str, packed_dtype: str | None) -> Any:
    try:
        array = tensors.as_numpy(value)
    except InvalidArgumentError:
        return value
    if kind != "list" and array.ndim > 0:
        return value
    if array.ndim == 1 and array.dtype.name == packed_dtype:
        return tensors.from_numpy(array)
    return array.tolist()


def describe(value: Any) -> str:
    """What `value` is, for an error that says that it should have been something else."""
    name = type(value).__name__
    what = f"{'an' if name[0] in 'aeioAEIO' else 'a'} `{name}`"
    if is_jax(value, "Array"):
        what = "a traced array" if is_jax(value, "core.Tracer") else "a `jax.Array`"
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        what = f"{what} of {value.dtype}{list(value.shape)}"
    return f"{what} that spans processes" if is_partly_foreign(value) else what
