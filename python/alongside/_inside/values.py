"""Values between a guest's annotations and the plain form in which they cross.

In that form a record is a tuple, a dict a list of pairs, an enum its member's position, and a
list of numbers their bytes. A tensor, or a long run of bytes, is its position in a list of handles
beside the value. Results are checked here, where a mistake can still be an exception.
"""

from __future__ import annotations

import array
import numbers
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from alongside._inside import bindings, ndarrays, tensor
from alongside._inside.interface import Type

COLLECTIONS: dict[str, Any] = {"list": list, "run": tuple, "set": set, "frozenset": frozenset}
PACKED: dict[str, Any] = {"int": "q", "float": "d"}

_AS_THEY_ARE = {"none": type(None), "bool": bool, "int": int, "float": float, "str": str}

# Bytes from this size go beside the value, where they are copied once.
_BESIDE_BYTES = 32 << 10


def decode(ty: Type, value: Any, handles: list[Any]) -> Any:
    """An argument, as its annotation promises it."""
    kind = ty.kind
    if kind in _AS_THEY_ARE or value is None:
        return value
    if kind in COLLECTIONS:
        item = ty.parts[0]
        if item.kind in PACKED:
            value = memoryview(read_bytes(value, handles)).cast(PACKED[item.kind]).tolist()
        elif item.kind not in _AS_THEY_ARE:
            value = [decode(item, each, handles) for each in value]
        return value if kind == "list" else COLLECTIONS[kind](value)
    match kind:
        case "ndarray":
            return ndarrays.from_host(handles[value])
        case "tensor":
            return tensor.from_host(handles[value])
        case "bytes":
            return read_bytes(value, handles)
        case "option":
            return decode(ty.parts[0], value, handles)
        case "enum":
            return ty.cls[ty.members[value]]
        case "dict":
            keys, items = ty.parts
            return {decode(keys, key, handles): decode(items, item, handles) for key, item in value}
    fields = [decode(part, each, handles) for part, each in zip(ty.parts, value, strict=True)]
    return ty.record(fields) if kind == "record" else tuple(fields)


def read_bytes(value: bytes | int, handles: list[Any]) -> bytes:
    if isinstance(value, bytes):
        return value
    handle, handles[value] = handles[value], None  # It counts towards the memory limit.
    data: bytes = handle.read(0, handle.size_bytes())
    return data


def encode(ty: Type, value: Any, handles: list[Any]) -> Any:
    """A result in the plain form. Its tensors are added to `handles`."""
    kind = ty.kind
    if kind in _AS_THEY_ARE and type(value) is not _AS_THEY_ARE[kind]:
        value = ndarrays.as_scalar(value)
    match kind, value:
        case "int", int():
            if not -(1 << 63) <= value < 1 << 63:
                raise OverflowError("the result holds an `int` that does not fit 64 bits")
            return int.__index__(value)
        case ("none" | "option", None) | ("bool", bool()):
            return value
        case "float", float() | int() | numbers.Real():
            return float(value)
        case "str", str():
            if not value.isascii():
                value.encode()  # A lone surrogate cannot cross.
            return str.__str__(value)
        case "option", _:
            return encode(ty.parts[0], value, handles)
        case "ndarray" | "tensor", tensor.Tensor():
            return _beside(tensor.to_host(value), handles)
        case "tensor", _ if isinstance(value, bindings.runtime.Handle):
            return _beside(value, handles)
        case "ndarray" | "tensor", _ if ndarrays.is_array(value):
            return _beside(ndarrays.to_host(value), handles)
        case "bytes", bytes() | bytearray() | memoryview():
            return _encode_bytes(value, handles)
        case "tuple", tuple() | list() if len(value) == len(ty.parts):
            return tuple(map(encode, ty.parts, value, [handles] * len(value)))
        case "dict", Mapping():
            keys, items = ty.parts
            return [(encode(keys, k, handles), encode(items, v, handles)) for k, v in value.items()]
        case "record", _ if isinstance(value, ty.cls) and _has_no_more_fields(value, ty):
            fields = [getattr(value, name) for name in ty.members]
            return tuple(map(encode, ty.parts, fields, [handles] * len(fields)))
        case "enum", _ if isinstance(value, ty.cls):
            return ty.members.index(value.name)
        case _, Iterable() if kind in COLLECTIONS and not isinstance(value, str):
            return _encode_items(ty.parts[0], list(value), handles)
    expected = {"none": "None", "run": "tuple", "tuple": f"a tuple of {len(ty.parts)}"}
    raise TypeError(
        f"the result holds {reprlib.repr(value)} where its annotation says "
        f"{ty.cls.__name__ if ty.cls else expected.get(kind, kind)}"
    )


def _has_no_more_fields(value: Any, ty: Type) -> bool:
    """Whether it is not of a subclass that would be cut down to its base."""
    return type(value) is ty.cls or all(
        hasattr(ty.cls, "__dataclass_fields__") and name in ty.cls.__dataclass_fields__
        for name in getattr(value, "__dataclass_fields__", ())
    )


def _encode_items(item: Type, items: list[Any], handles: list[Any]) -> Any:
    # Most lists hold exactly what they say, which native code can check and pack.
    runtime = bindings.runtime
    if item.kind in PACKED and (packed := runtime.pack(items, item.kind == "float")) is not None:
        return _encode_bytes(packed, handles)
    if item.kind == "str" and runtime.are_short_texts(items):
        return items
    if item.kind != "bool" or set(map(type, items)) != {bool}:
        items = [encode(item, each, handles) for each in items]
    if item.kind in PACKED:
        return _encode_bytes(array.array(PACKED[item.kind], items), handles)
    return items


def _encode_bytes(data: Any, handles: list[Any]) -> bytes | int:
    view = memoryview(data)
    if view.nbytes < _BESIDE_BYTES:
        return view.tobytes()
    whole = view if view.c_contiguous else view.tobytes()
    return _beside(bindings.new_handle("uint8", (view.nbytes,), whole), handles)


def _beside(handle: Any, handles: list[Any]) -> int:
    handles.append(handle)
    return len(handles) - 1
