"""`hash` as a 64-bit CPython has it."""

from __future__ import annotations

import decimal
import fractions
import hashlib
import math
import operator
from typing import Any

_MODULUS = 2**61 - 1
_MASK = 2**64 - 1
# Of xxHash, with which CPython hashes a tuple.
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791, 14029467366897019727, 2870177450012600261
_OF_NONE = 0xFCA86420

narrow = hash


def wide(value: Any, /) -> int:
    """Numbers follow "Hashing of numeric types" in the library's documentation."""
    method: Any = type(value).__hash__
    if method in (str.__hash__, bytes.__hash__) and value:
        data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
        return _signed(int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little"))
    if method is tuple.__hash__:
        total = _PRIME_5
        for item in value:
            total = (total + wide(item) * _PRIME_2) & _MASK
            total = (total << 31 | total >> 33) * _PRIME_1 & _MASK
        return _signed((total + (len(value) ^ _PRIME_5 ^ 3527539)) & _MASK)
    is_ratio = method in (float.__hash__, fractions.Fraction.__hash__, decimal.Decimal.__hash__)
    if method is int.__hash__ or (is_ratio and math.isfinite(value)):
        numerator, denominator = value.as_integer_ratio()
        size = abs(numerator) * pow(denominator, -1, _MODULUS) % _MODULUS
        return _signed((size if numerator >= 0 else -size) & _MASK)
    if hasattr(method, "__code__"):
        own = operator.index(value.__hash__())
        return own if -(2**63) <= own < 2**63 and own != -1 else wide(own)
    return _OF_NONE if value is None else narrow(value)


def _signed(bits: int) -> int:
    number = bits - (bits >> 63 << 64)
    return -2 if number == -1 else number
