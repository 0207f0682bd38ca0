"""One device's part of an array, as a Python guest sees it."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterable
from typing import Any

from alongside._inside import bindings, elements, ndarrays


class Tensor:
    """One device's part of an array, inside a colocated class. It is immutable.

    Args:
        values: A NumPy array; numbers or strings, in nested lists or any flat iterable; or the
            elements' raw bytes, as `bytes` or a `bytearray`.
        dtype: A name as in NumPy, or "string" or "bytes". By default that of a NumPy array, else
            that of `like`, else "float32".
        shape: By default that of nested lists; for flat values, that of `like` if it has as many.
        like: An argument, whose sharding the array that is returned will have. A NumPy array
            serves only during the call that was given it.
    """

    __slots__ = ("_bytes", "_dtype", "_handle", "_like", "_shape")

    def __init__(
        self,
        values: Any,
        dtype: str | None = None,
        shape: Iterable[int] | None = None,
        *,
        like: Any = None,
    ) -> None:
        own = ndarrays.dtype_of(values) if ndarrays.is_array(values) else None
        self._handle: Any = None
        self._like: Any = None
        inherited = "float32"
        if isinstance(like, Tensor):
            self._like, inherited = like._handle or like._like, like.dtype
        elif like is not None:
            self._like, inherited = ndarrays.source_of(like), ndarrays.dtype_of(like)
            if self._like is None and bindings.IN_SANDBOX:
                raise ValueError("`like` must be an argument of this call, as it was given")
        self._dtype = dtype or own or inherited
        size = elements.size(self._dtype)
        found: tuple[int, ...]
        if own is not None:
            data, found = bytes(ndarrays.contents(values, self._dtype)), values.shape
        elif size and isinstance(values, bytes | bytearray):
            data = bytes(values)
            found = (len(data) // size,)
            if len(data) % size or (self._dtype == "bool" and data.strip(b"\0\1")):
                raise ValueError(f"these {len(data)} bytes are not elements of {self._dtype}")
        else:
            flat, found = _flatten(values)
            data = elements.pack(self._dtype, flat)
        if shape is None:
            shape = like.shape if like is not None and found == (like.size,) else found
        self._shape = tuple(map(operator.index, shape))
        self._bytes: bytes | None = data
        if self.size != math.prod(found) or any(length < 0 for length in self._shape):
            raise ValueError(f"{math.prod(found)} elements do not have the shape {self._shape}")

    @property
    def dtype(self) -> str:
        """The elements' type, such as "float32"."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis of this device's part."""
        return self._shape

    @property
    def size(self) -> int:
        """How many elements it has."""
        return math.prod(self._shape)

    @property
    def data(self) -> memoryview[Any]:
        """The elements, flat and in row-major order, as a typed buffer. A complex number is two
        floats there, bfloat16 is widened to float32, and strings are laid out as in the WIT."""
        if self._dtype == "bfloat16":
            return memoryview(elements.widen_bfloat16(self.tobytes())).cast("f")
        return memoryview(self.tobytes()).cast(elements.buffer_format(self._dtype))

    def tobytes(self) -> bytes:
        """The raw bytes. An argument's stay with the host until they are first wanted."""
        if self._bytes is None:
            self._bytes = self._handle.read(0, self._handle.size_bytes())
        return self._bytes

    def tolist(self) -> Any:
        """The elements as nested lists, or a scalar's one element."""
        items = elements.unpack(self._dtype, self.tobytes(), self.size)
        for axis in reversed(range(len(self._shape))):
            length, rows = self._shape[axis], math.prod(self._shape[:axis])
            items = [items[row * length : (row + 1) * length] for row in range(rows)]
        return items[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = ndarrays.from_bytes(self._dtype, self._shape, self.tobytes())
        return array.astype(dtype or array.dtype, copy=copy is not False)

    def __buffer__(self, flags: int) -> memoryview[Any]:
        if "numpy" not in sys.modules:
            return self.data
        # NumPy prefers a buffer to `__array__`, and would take a flat one's shape and type.
        if self._dtype.startswith(("bfloat", "complex", "string", "bytes")) or not self.size:
            raise BufferError(f"{self!r} has no buffer beside NumPy; use its `data`")
        return memoryview(self.tobytes()).cast(elements.buffer_format(self._dtype), self._shape)

    def __getstate__(self) -> tuple[str, tuple[int, ...], bytes]:
        return self._dtype, self._shape, self.tobytes()

    def __setstate__(self, state: tuple[str, tuple[int, ...], bytes | None]) -> None:
        self._dtype, self._shape, self._bytes = state
        self._handle = self._like = None

    def __repr__(self) -> str:
        return f"<alongside.Tensor {self._dtype}{list(self._shape)}>"


def from_host(handle: Any) -> Tensor:
    tensor = object.__new__(Tensor)
    tensor.__setstate__((elements.DTYPES[handle.dtype()], tuple(handle.shape()), None))
    tensor._handle = handle
    return tensor


def to_host(tensor: Tensor) -> Any:
    """A new handle, as returning one gives it away and the guest may have kept the tensor."""
    like = tensor._handle or tensor._like
    return bindings.new_handle(tensor.dtype, tensor.shape, tensor.tobytes(), like)


def _flatten(values: Any) -> tuple[list[Any], tuple[int, ...]]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [values], ()
    flat = list(values)
    shape = [len(flat)]
    while flat and isinstance(flat[0], list | tuple):
        shape.append(len(flat[0]))
        if any(not isinstance(row, list | tuple) or len(row) != shape[-1] for row in flat):
            raise ValueError(f"the rows along axis {len(shape) - 1} differ in length")
        flat = [it for row in flat for it in row]
    return flat, tuple(shape)
