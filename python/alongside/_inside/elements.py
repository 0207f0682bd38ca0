"""A tensor's elements as bytes, laid out as wit/arrays.wit says."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence
from typing import Any

# A complex number is two of its parts, and bfloat16 the upper half of a float32.
_CODES = {
    **{"bool": "?", "int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
    **{"float16": "e", "bfloat16": "H", "float32": "f", "float64": "d"},
    **{"complex64": "2f", "complex128": "2d", "string": "", "bytes": ""},
}

DTYPES = tuple(_CODES)
"""In the order of WIT's enum."""


def size(dtype: str) -> int:
    """The bytes of one element, or 0 where they vary."""
    if dtype not in _CODES:
        raise ValueError(f"{dtype!r} is not a dtype; they are {', '.join(_CODES)}")
    return struct.calcsize(f"<{_CODES[dtype]}")


def buffer_format(dtype: str) -> Any:
    """The format in which a `memoryview` shows the elements, or else their bytes."""
    return _CODES[dtype][-1:] or "B"


def pack(dtype: str, values: Sequence[Any]) -> bytes:
    if not size(dtype):
        parts = [str.encode(it) if dtype == "string" else memoryview(it).tobytes() for it in values]
        return pack("uint64", list(itertools.accumulate(map(len, parts)))) + b"".join(parts)
    if dtype.startswith("complex"):
        values = [part for it in values for part in (it.real, it.imag)]
    elif dtype == "bfloat16":
        values = [_round_to_bfloat16(it) for it in memoryview(pack("float32", values)).cast("I")]
    try:
        return struct.pack(f"<{len(values)}{buffer_format(dtype)}", *values)
    except (struct.error, OverflowError) as error:
        raise ValueError(f"an element does not fit {dtype}: {error}") from None


def unpack(dtype: str, data: bytes, count: int) -> list[Any]:
    if not size(dtype):
        ends, contents = unpack("uint64", data[: 8 * count], count), data[8 * count :]
        parts = [contents[start:end] for start, end in itertools.pairwise([0, *ends])]
        return [it.decode() for it in parts] if dtype == "string" else parts
    if dtype.startswith("complex"):
        return [complex(*it) for it in struct.iter_unpack(f"<{_CODES[dtype]}", data)]
    if dtype == "bfloat16":
        return unpack("float32", widen_bfloat16(data), count)
    return list(struct.unpack(f"<{count}{_CODES[dtype]}", data))


def widen_bfloat16(data: bytes) -> bytes:
    """The same numbers as float32."""
    wide = bytearray(2 * len(data))
    wide[2::4], wide[3::4] = data[::2], data[1::2]
    return bytes(wide)


def _round_to_bfloat16(bits: int) -> int:
    if bits & 0x7FFF_FFFF > 0x7F80_0000:  # Rounding could turn a NaN into an infinity.
        return bits >> 16 | 0x40
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
