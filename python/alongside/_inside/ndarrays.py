"""NumPy's arrays as tensors. NumPy is imported only by a guest that uses it."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

from alongside._inside import bindings, elements

arguments: dict[int, tuple[Any, Any]] = {}
"""The arrays that the present call was given, and the handle of each, by their `id`."""


def source_of(array: Any) -> Any:
    """The handle that an argument of the present call was read from, or None."""
    return arguments.get(id(array), (None, None))[1]


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def as_scalar(value: Any) -> Any:
    """Python's own number or text for one of NumPy's, and any other value as it is."""
    is_plain = is_array(value) and not value.shape and value.dtype.kind in "biufU"
    return value.item() if is_plain else value


def from_host(handle: Any) -> Any:
    """A new, writable array, which the host copies the tensor straight into."""
    import numpy as np

    dtype, shape = elements.DTYPES[handle.dtype()], tuple(handle.shape())
    if elements.size(dtype):
        array = np.empty(shape, _numpy_dtype(dtype))
        handle.read_into(array.reshape(-1).view(np.uint8))
    else:
        array = from_bytes(dtype, shape, handle.read(0, handle.size_bytes()))
    arguments[id(array)] = array, handle
    return array


def to_host(array: Any) -> Any:
    dtype = dtype_of(array)
    return bindings.new_handle(dtype, array.shape, contents(array, dtype))


def from_bytes(dtype: str, shape: tuple[int, ...], data: bytes) -> Any:
    import numpy as np

    if elements.size(dtype):
        return np.frombuffer(data, _numpy_dtype(dtype)).reshape(shape)
    items = elements.unpack(dtype, data, math.prod(shape))
    array = np.array(items, str if dtype == "string" else bytes)
    if array.tolist() != items:  # NumPy's strings of fixed width drop the NULs at their end.
        array = np.array(items, object)
    return array.reshape(shape)


def dtype_of(array: Any) -> str:
    """The dtype that an array has as a tensor."""
    if hasattr(array, "_mask"):
        raise TypeError("a masked array cannot be a tensor; use its `filled()` and its `mask`")
    if array.dtype.kind == "O":
        for dtype, cls in (("string", str), ("bytes", bytes)):
            if all(isinstance(item, cls) for item in array.flat):
                return dtype
    return _tensor_dtype(array.dtype)


def contents(array: Any, dtype: str) -> Any:
    """A buffer with the array's bytes as a tensor of `dtype`. It is a view where that can be."""
    import numpy as np

    own = dtype_of(array)
    if not elements.size(dtype) or (own != dtype and not dtype.startswith(("float", "complex"))):
        return elements.pack(dtype, array.ravel().tolist())  # This checks that each one fits.
    converted = np.asarray(array).astype(_numpy_dtype(dtype), "C", "same_kind", copy=False)
    return converted.reshape(-1).view(np.uint8)


@functools.cache
def _tensor_dtype(dtype: Any) -> str:
    name = {"U": "string", "T": "string", "S": "bytes"}.get(dtype.kind) or str(dtype.name)
    if name not in elements.DTYPES:
        raise TypeError(
            f"an array of {dtype} cannot be a tensor, whose dtypes are {', '.join(elements.DTYPES)}"
        )
    return name


@functools.cache
def _numpy_dtype(dtype: str) -> Any:
    import numpy as np

    if dtype != "bfloat16":
        return np.dtype(dtype)
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError(
            "NumPy has no bfloat16 without ml_dtypes; convert the array to float32 before the "
            "call, or take an `alongside.Tensor` and use `np.asarray(x.data).reshape(x.shape)`"
        ) from None
    return np.dtype(ml_dtypes.bfloat16)
