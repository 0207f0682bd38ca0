"""Reading MessagePack, in which a component gives its environments' attributes."""

from __future__ import annotations

import io
import struct
from typing import Any

from alongside._errors import InvalidResultError
from alongside._inside.interface import MAX_DEPTH

_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
_NUMBERS = dict(zip(range(0xCA, 0xD4), "fdBHIQbhiq", strict=True))
# The kind of value that each marker begins, and the format of the length that follows it.
_COUNTED = {
    **{0xC4: ("bytes", "B"), 0xC5: ("bytes", "H"), 0xC6: ("bytes", "I")},
    **{0xD9: ("text", "B"), 0xDA: ("text", "H"), 0xDB: ("text", "I")},
    **{0xDC: ("list", "H"), 0xDD: ("list", "I"), 0xDE: ("map", "H"), 0xDF: ("map", "I")},
}
# The markers that hold the length themselves.
_SHORT = {"map": range(0x80, 0x90), "list": range(0x90, 0xA0), "text": range(0xA0, 0xC0)}
_NESTED_NONE = 0xD4


def read(data: bytes) -> Any:
    try:
        return _value(io.BytesIO(data), 0)
    except (ValueError, TypeError, LookupError, struct.error) as error:
        raise InvalidResultError(f"the batch's attributes cannot be read: {error!r}") from None


def _value(stream: io.BytesIO, depth: int) -> Any:
    marker = _number(stream, "B")
    if marker < 0x80 or marker >= 0xE0:
        return marker if marker < 0x80 else marker - 0x100
    if marker in _CONSTANTS:
        return _CONSTANTS[marker]
    if marker in _NUMBERS:
        return _number(stream, _NUMBERS[marker])
    if marker == _NESTED_NONE:
        stream.read(2)
        return None
    if kind := next((kind for kind, markers in _SHORT.items() if marker in markers), None):
        length = marker - _SHORT[kind].start
    else:
        kind, length = _COUNTED[marker][0], _number(stream, _COUNTED[marker][1])
    if kind in ("bytes", "text"):
        return stream.read(length) if kind == "bytes" else stream.read(length).decode()
    if depth == MAX_DEPTH:
        raise ValueError(f"they are nested more than {MAX_DEPTH} deep")
    if kind == "list":
        return [_value(stream, depth + 1) for _ in range(length)]
    return {_key(_value(stream, depth + 1)): _value(stream, depth + 1) for _ in range(length)}


def _number(stream: io.BytesIO, code: str) -> Any:
    return struct.unpack(f">{code}", stream.read(struct.calcsize(f">{code}")))[0]


def _key(value: Any) -> Any:
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items()]
    return tuple(map(_key, value)) if isinstance(value, list) else value
