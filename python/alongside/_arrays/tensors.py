"""Tensors, from and to NumPy and whatever speaks DLPack."""

from __future__ import annotations

import sys
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from alongside import _native
from alongside._errors import Error, InvalidArgumentError
from alongside._jax.detect import is_jax, is_partly_foreign

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_OTHERS = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
_NUMERIC: dict[str, np.dtype[Any]] = {name: np.dtype(name) for name in _INTEGERS + _OTHERS}
_NUMERIC["bfloat16"] = np.dtype(ml_dtypes.bfloat16)
_NAMES = {dtype: name for name, dtype in _NUMERIC.items()}

# NumPy's fixed-width strings would drop trailing NULs, and before 2.0 it has no others.
_STRING = np.dtypes.StringDType() if hasattr(getattr(np, "dtypes", None), "StringDType") else None
_VARIABLE: dict[str, np.dtype[Any]] = {
    "string": np.dtype(object, metadata={"holds": "string"}) if _STRING is None else _STRING,
    "bytes": np.dtype(object, metadata={"holds": "bytes"}),
}


def numpy_dtype(name: str) -> np.dtype[Any]:
    """NumPy's dtype for one of ours."""
    return _NUMERIC[name] if name in _NUMERIC else _VARIABLE[name]


def dtype_name(dtype: Any) -> str:
    """Our name for anything that NumPy takes as a dtype."""
    if isinstance(dtype, str) and (dtype in _NUMERIC or dtype in _VARIABLE):
        return dtype
    try:
        dtype = np.dtype(dtype)
    except TypeError as error:
        raise InvalidArgumentError(f"{dtype!r} is not a dtype") from error
    if dtype.kind in "UTSO":
        holds: str = (dtype.metadata or {}).get("holds", "bytes")
        return "string" if dtype.kind in "UT" else holds
    if name := _NAMES.get(dtype if dtype.isnative else dtype.newbyteorder("=")):
        return name
    raise InvalidArgumentError(f"a tensor cannot have the dtype {dtype}")


def is_array_like(value: object) -> bool:
    """Whether `value` is an array, or a scalar, of some library."""
    return any(hasattr(type(value), it) for it in ("__array__", "__dlpack__")) or isinstance(
        value, np.generic
    )


def as_numpy(value: Any) -> NDArray[Any]:
    """A view of `value` if one can be had, and else a copy."""
    if is_jax(value, "Array"):
        from alongside._jax import arrays as jax_arrays

        plain = jax_arrays.plain_array(value)
        if is_partly_foreign(plain):
            raise InvalidArgumentError(
                "the whole `jax.Array` is needed, but some of its shards are in other processes\n"
                "  help: replicate it first, or pass it as a tensor where the cluster is "
                "`Cluster.beside(jax.devices())`"
            )
        return np.asarray(plain)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InvalidArgumentError("a masked array would lose its mask; fill it first")
    try:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            return _from_torch(value, torch)
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        array = np.asarray(value)
        if array.dtype.kind in "US" and not is_array_like(value):
            # From Python's own strings, NumPy would drop trailing NULs and spell out numbers.
            return np.asarray(value, dtype=object)
        return array
    except Error:
        raise
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise InvalidArgumentError(f"it cannot be read as an array: {error}") from error


def _from_torch(tensor: Any, torch: Any) -> NDArray[Any]:
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    if tensor.dtype == torch.bfloat16:  # which NumPy's side of DLPack does not know
        return np.from_dlpack(tensor.view(torch.int16)).view(_NUMERIC["bfloat16"])
    return np.from_dlpack(tensor)


def from_numpy(array: NDArray[Any]) -> _native.Tensor:
    """A copy of `array`, whatever its strides and byte order."""
    name = _NAMES.get(array.dtype) or dtype_name(array.dtype)
    if name in _NUMERIC:
        flat = np.ascontiguousarray(array, dtype=_NUMERIC[name]).reshape(-1).view(np.uint8)
        return _native.Tensor.copy_of(name, array.shape, flat)
    items = array.reshape(-1).tolist()
    if name == "bytes" and all(isinstance(item, bytes) for item in items):
        return _native.Tensor.of_bytes(array.shape, items)
    if not all(isinstance(item, str) for item in items):
        kinds = ", ".join(sorted({type(item).__name__ for item in items}))
        raise InvalidArgumentError(f"its elements are {kinds}, not all numbers, str or bytes")
    try:
        return _native.Tensor.of_strings(array.shape, items)
    except UnicodeError as error:
        raise InvalidArgumentError(f"one of its strings is not Unicode: {error}") from error


def to_numpy(tensor: _native.Tensor) -> NDArray[Any]:
    """A read-only array, which for numbers is the tensor's own memory."""
    name = tensor.dtype()
    if name in _NUMERIC:
        return np.asarray(tensor).view(_NUMERIC[name]).reshape(tensor.shape())
    items = tensor.strings() if name == "string" else tensor.byte_strings()
    array = np.array(items, dtype=_VARIABLE[name]).reshape(tensor.shape())
    array.flags.writeable = False
    return array
