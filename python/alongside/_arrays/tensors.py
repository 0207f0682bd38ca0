"""Tensors, from and to NumPy and whatever speaks DLPack.

NumPy and `ml_dtypes` are slow to import, and many programs never use an array. So the package
imports NumPy inside the functions that need it, and `ml_dtypes` only for its own dtypes.
"""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

from alongside import _native
from alongside._errors import Error, InvalidArgumentError
from alongside._jax.detect import is_jax, is_partly_foreign

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_FLOATS = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
_FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
FLOAT8 = tuple(f"float8_{kind}" for kind in _FLOAT8)
FOUR_BIT = ("float4_e2m1fn", "int4", "uint4")
NARROW = frozenset([*FLOAT8, *FOUR_BIT])
"""The dtypes whose elements take a byte each, and that NumPy has only through `ml_dtypes`."""
NUMERIC = frozenset(["bool", *_INTEGERS, *_FLOATS, *NARROW])

_FEW_BYTES = 8 << 10
_BORROWED_BYTES = 256 << 10


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    """NumPy's dtype for one of ours."""
    import numpy as np

    if name == "bfloat16" or name in NARROW:
        import ml_dtypes

        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return extended
    if name in NUMERIC:
        return np.dtype(name)
    # NumPy's fixed-width strings would drop trailing NULs, and before 2.0 it has no others.
    if name == "string" and hasattr(getattr(np, "dtypes", None), "StringDType"):
        return np.dtypes.StringDType()
    return np.dtype(object, metadata={"holds": name})


def dtype_name(dtype: Any) -> str:
    """Our name for anything that NumPy takes as a dtype."""
    if isinstance(dtype, str) and (dtype in NUMERIC or dtype in ("string", "bytes")):
        return dtype
    import numpy as np

    try:
        dtype = np.dtype(dtype)
    except TypeError as error:
        raise InvalidArgumentError(f"{dtype!r} is not a dtype") from error
    if dtype.kind in "UTSO":
        holds: str = (dtype.metadata or {}).get("holds", "bytes")
        return "string" if dtype.kind in "UT" else holds
    return _numeric_name(dtype)


@functools.cache  # NumPy takes microseconds to work out a dtype's name.
def _numeric_name(dtype: np.dtype[Any]) -> str:
    native = dtype if dtype.isnative else dtype.newbyteorder("=")
    if native.name in NUMERIC and native == numpy_dtype(native.name):
        return native.name
    raise InvalidArgumentError(f"a tensor cannot have the dtype {dtype}")


@functools.cache
def _plain_name(dtype: np.dtype[Any]) -> str | None:
    """Our name for one of NumPy's own dtypes of numbers, if its bytes are as we have them."""
    is_plain = dtype.isnative and dtype.kind in "biufc" and dtype.name in NUMERIC - NARROW
    return dtype.name if is_plain else None


def is_array_like(value: object) -> bool:
    """Whether `value` is an array, or a scalar, of some library."""
    return hasattr(type(value), "__array__") or hasattr(type(value), "__dlpack__")


def as_numpy(value: Any) -> NDArray[Any]:
    """A view of `value` if one can be had, and else a copy."""
    import numpy as np

    if type(value) is np.ndarray:
        return value
    if is_jax(value, "Array"):
        from alongside._jax import arrays as jax_arrays

        plain = jax_arrays.plain_array(value)
        if is_partly_foreign(plain):
            raise InvalidArgumentError(
                "the whole `jax.Array` is needed, but some of its shards are in other processes\n"
                "  help: replicate it first, or pass it as a tensor where the cluster is "
                "`Cluster.beside(jax.devices())`"
            )
        return jax_arrays.to_numpy(plain)
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(value, getattr(masked, "MaskedArray", ())) and masked.is_masked(value):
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
    import numpy as np

    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    name = str(tensor.dtype).removeprefix("torch.")
    if name == "bfloat16" or name in NARROW:  # which NumPy's side of DLPack does not know
        bits = tensor.view(torch.int16 if name == "bfloat16" else torch.uint8)
        return np.from_dlpack(bits).view(numpy_dtype(name))
    return np.from_dlpack(tensor)


def from_numpy(array: NDArray[Any], borrow: bool = False) -> _native.Tensor:
    """A copy of `array`, whatever its strides and byte order.

    With `borrow`, a large one is not copied, and must not change until its call has ended.
    """
    if array.nbytes < _FEW_BYTES and (plain := _plain_name(array.dtype)):
        return _native.Tensor.copy_of(plain, array.shape, array.tobytes())
    import numpy as np

    name = dtype_name(array.dtype)
    if name in NUMERIC:
        flat: NDArray[Any]
        flat = np.ascontiguousarray(array, dtype=numpy_dtype(name)).reshape(-1).view(np.uint8)
        if name in ("int4", "uint4"):  # `ml_dtypes` ignores the high bits, and a view may set them.
            flat = flat & 0x0F
        if borrow and flat.nbytes >= _BORROWED_BYTES:
            return _native.Tensor.borrowing(name, array.shape, flat)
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


def to_numpy(tensor: _native.Tensor, may_copy: bool = False) -> NDArray[Any]:
    """A read-only array, which for numbers is the tensor's own memory.

    With `may_copy`, a few numbers are copied instead, which is quicker.
    """
    import numpy as np

    name, shape, few = tensor.parts(may_copy)
    if name in NUMERIC:
        return np.ndarray(shape, numpy_dtype(name), np.asarray(tensor) if few is None else few)
    items = tensor.strings() if name == "string" else tensor.byte_strings()
    array = np.array(items, dtype=numpy_dtype(name)).reshape(shape)
    array.flags.writeable = False
    return array
