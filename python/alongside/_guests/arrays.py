"""An array from a Python guest, which the caller's code expects to be one of NumPy's."""

from __future__ import annotations

from typing import Any

from alongside._arrays.array import Array

_BINARY = "add sub mul matmul truediv floordiv mod divmod pow and or xor lshift rshift"
_OTHERS = "eq ne lt le gt ge neg pos abs invert getitem iter contains index"


class ComputingArray(Array):
    """An `Array` with NumPy's operators and methods, each of which reads it first."""

    __hash__ = Array.__hash__

    def __getattr__(self, name: str) -> Any:
        import numpy as np

        # JAX and our own code ask for these to learn what kind of array they have.
        if name.startswith("_") or name == "device" or not hasattr(np.ndarray, name):
            raise AttributeError(f"'Array' object has no attribute {name!r}")
        return getattr(self.__array__(), name)


def _operator(name: str) -> Any:
    return lambda self, *others: getattr(self.__array__(), name)(*others)


for _name in (*_BINARY.split(), *(f"r{name}" for name in _BINARY.split()), *_OTHERS.split()):
    setattr(ComputingArray, f"__{_name}__", _operator(f"__{_name}__"))


def make_computing(result: Any) -> None:
    """Gives the arrays in a result, as WIT has it, NumPy's operators."""
    if type(result) is Array:
        result.__class__ = ComputingArray
    elif isinstance(result, list | tuple):
        for part in result:
            make_computing(part)
