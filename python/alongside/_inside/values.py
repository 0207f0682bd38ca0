"""Values between a guest's annotations and componentize-py's bindings.

The bindings trap on a value of the wrong type, so results are checked here, where a mistake can
still be an exception.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from alongside._inside import bindings, tensor
from alongside._inside.interface import Type

COLLECTIONS: dict[str, Any] = {"list": list, "run": tuple, "set": set, "frozenset": frozenset}


def lift(ty: Type, value: Any) -> Any:
    """An argument, as its annotation promises it."""
    match ty.kind:
        case "option":
            return None if value is None else lift(ty.parts[0], value)
        case "tuple":
            return tuple(map(lift, ty.parts, value))
        case "dict":
            return {lift(ty.parts[0], key): lift(ty.parts[1], it) for key, it in value}
        case "record":
            fields = [getattr(value, it.name) for it in dataclasses.fields(value)]
            return ty.record(list(map(lift, ty.parts, fields)))
        case "enum":
            return ty.cls[ty.members[value.value]]
        case "tensor":
            return tensor.from_host(value)
        case kind if kind in COLLECTIONS:
            return COLLECTIONS[kind]([lift(ty.parts[0], it) for it in value])
    return value


def lower(ty: Type, value: Any) -> Any:
    """A result, as the bindings take it."""
    match ty.kind, value:
        case ("none" | "option", None) | ("bool", bool()):
            return value
        case "option", _:
            return lower(ty.parts[0], value)
        case "int", int():
            if not -(1 << 63) <= value < 1 << 63:
                raise OverflowError("the result holds an `int` that does not fit 64 bits")
            return operator.index(value)
        case "float", int() | float():
            return float(value)
        case "str", str():
            value.encode()  # A lone surrogate cannot cross.
            return value
        case "bytes", bytes() | bytearray() | memoryview():
            return bytes(value)
        case "tuple", tuple() | list() if len(value) == len(ty.parts):
            return tuple(map(lower, ty.parts, value))
        case "dict", Mapping():
            return [(lower(ty.parts[0], key), lower(ty.parts[1], it)) for key, it in value.items()]
        case "record", _ if isinstance(value, ty.cls):
            fields = [getattr(value, it) for it in ty.members]
            return _generated(ty.name)(*map(lower, ty.parts, fields))
        case "enum", _ if isinstance(value, ty.cls):
            return _generated(ty.name)(ty.members.index(value.name))
        case "tensor", tensor.Tensor():
            return tensor.to_host(value)
        case kind, Iterable() if kind in COLLECTIONS and not isinstance(value, str):
            return [lower(ty.parts[0], it) for it in value]
    expected = {"none": "None", "run": "tuple", "tuple": f"a tuple of {len(ty.parts)}"}
    raise TypeError(
        f"the result holds {reprlib.repr(value)} where its annotation says "
        f"{ty.cls.__name__ if ty.cls else expected.get(ty.kind, ty.kind)}"
    )


def class_name(wit_name: str) -> str:
    """What componentize-py calls a type."""
    return "".join(word.capitalize() for word in wit_name.split("-"))


@functools.cache
def _generated(wit_name: str) -> Any:
    return getattr(bindings.exports, class_name(wit_name))
