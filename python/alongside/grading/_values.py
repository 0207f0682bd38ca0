"""JSON values, with integers of any length: reading, comparing and showing them."""

from __future__ import annotations

import decimal
import json
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

# Python's own limit cannot be set below this, and is not ours to change.
_SHORT_DIGITS = 640


def loads_trusted(text: str) -> Any:
    return _loads(text, lambda digits: int(decimal.Decimal(digits)))


def loads_untrusted(text: str) -> Any:
    """A very long integer stays a `Decimal`, which takes no longer to make than to read."""
    return _loads(text, decimal.Decimal, object_pairs_hook=_without_repeats)


def _loads(text: str, long: Callable[[str], Any], **options: Any) -> Any:
    def integer(digits: str) -> Any:
        return int(digits) if len(digits) <= _SHORT_DIGITS else long(digits)

    try:
        return json.loads(text, **options)
    except json.JSONDecodeError:
        raise
    except ValueError:
        return json.loads(text, parse_int=integer, **options)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return fields


def as_json(value: Any) -> Any:
    """What `value` would be after a trip through JSON."""
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, Mapping):
        keys = (key if isinstance(key, str) else json.dumps(as_json(key)) for key in value)
        return dict(zip(map(str, keys), map(as_json, value.values()), strict=True))
    if type(value).__module__ == "numpy":
        return as_json(value.tolist())
    return json.loads(json.dumps(value))


def leaves(value: Any) -> Iterator[Any]:
    """All that is no list or object, with the objects' keys."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple | dict):
            pending += value.items() if isinstance(value, dict) else value
        else:
            yield value


def same(got: Any, expected: Any, tolerance: float = 0.0) -> bool:
    """Equality of JSON values: a boolean is no number, and NaN equals NaN and nothing else."""
    pending = [(got, expected)]
    while pending:
        a, b = pending.pop()
        if type(a) in (int, float, decimal.Decimal) and type(b) in (int, float):
            if not same_number(a, b, tolerance):
                return False
        elif type(a) is not type(b):
            return False
        elif isinstance(b, list) and len(a) == len(b):
            pending += zip(a, b, strict=True)
        elif isinstance(b, dict) and a.keys() == b.keys():
            pending += ((a[key], b[key]) for key in b)
        elif isinstance(b, list | dict) or a != b:
            return False
    return True


def same_number(a: Any, b: float, tolerance: float) -> bool:
    if isinstance(a, decimal.Decimal):
        return isinstance(b, int) and a == b
    if a == b or (a != a and b != b):
        return True
    try:
        return tolerance > 0 and math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    except OverflowError:
        return False


class _Short(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        return self.repr_Decimal(decimal.Decimal(x), level)

    def repr_Decimal(self, x: decimal.Decimal, level: int) -> str:
        digits = str(x)
        return digits if len(digits) <= self.maxlong else f"{digits[:18]}...{digits[-19:]}"


def shown(value: Any, characters: int = 0) -> str:
    """A short `repr`. With `characters`, a list is cut by its length and not by its items."""
    short = _Short()
    short.maxlist = characters or short.maxlist
    return short.repr(value)[: characters or None]
