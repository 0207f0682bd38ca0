"""Reading the nodes that `alongside.gym._inside.values` writes. Nothing in them is trusted."""

from __future__ import annotations

import re
import warnings
from typing import Any

import gymnasium
import numpy as np

from alongside._guests import results
from alongside._guests.code import Code

_NUMBERS = re.compile(r"[<>|][biufc]\d{1,2}")
_DTYPES = re.compile(r"[<>|]([biufcUS]\d{1,9}|O)")
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


class Reader(results.Reader):
    def __init__(self, code: Code) -> None:
        super().__init__(code, ())

    def each(self, nodes: list[Any], name: str) -> list[Any]:
        made: list[Any] = self.read([nodes], True, name)
        return made

    def _make(self, node: Any, items: list[Any], depth: int) -> Any:
        match node[:2] if type(node) is tuple else None:
            case "array", (str(dtype), tuple(shape), bytes(data)) if _NUMBERS.fullmatch(dtype):
                return array(data, np.dtype(dtype), shape)
            case "items", ("O" | "U" | "S" as kind, tuple(shape)):
                return np.fromiter(items, object, len(items)).astype(kind).reshape(shape)
            case "dtype", str(dtype) if _DTYPES.fullmatch(dtype):
                return np.dtype(dtype)
            case "space", list(classes):
                return self._space(classes, items[0])
            case "generator", None if items[0]["bit_generator"] in _BIT_GENERATORS:
                return _generator(items[0])
            case "left", (str(kind), str(text)):
                warnings.warn(
                    f"an environment's {kind[:100]!r} cannot leave its sandbox, so its `repr` "
                    "stands in its place",
                    stacklevel=1,
                )
                return text
        return super()._make(node, items, depth)

    def _space(self, classes: list[Any], fields: dict[str, Any]) -> Any:
        """One of the nearest class that this program knows. No constructor runs for it."""
        known = (self._code.known_class(*name) for name in classes)
        cls = next(each for each in known if each and issubclass(each, gymnasium.Space))
        made = object.__new__(cls)
        vars(made).update(
            (name, value) for name, value in fields.items() if not name.startswith("__")
        )
        return made


PLAIN = Reader(None)  # type: ignore[arg-type]
"""For values that hold no class of the user's."""


def array(data: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    """A writable array of these bytes."""
    if dtype.kind not in "biufc":
        raise ValueError(f"an array of {dtype} cannot be read from bytes")
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _generator(state: dict[str, Any]) -> np.random.Generator:
    name, inner = state["bit_generator"], state["state"]
    # NumPy would read beyond its buffers from a position that lies outside them.
    if not (0 <= inner.get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a generator's position is out of range")
    bits = getattr(np.random, name)(0)
    bits.state = state
    return np.random.Generator(bits)
