"""From a jitted function's arguments to its operands.

The controller checks the arguments, by the same rules as for an eager call. This module does only
what is particular to JAX: it keeps the arrays, and gives them dtypes that a program can hold.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from alongside import _native
from alongside._arrays import tensors
from alongside._arrays.array import Array
from alongside._calls.values import describe, simplify
from alongside._errors import InvalidArgumentError
from alongside._jax.xla import types
from alongside._jax.xla.site import Choice
from alongside._native import PerDevice, Signature, Type


class Operand(NamedTuple):
    path: str
    array: Any
    is_tensor: bool
    each: bool = False
    """Whether its first axis has a value for each device."""
    dtype: str | None = None
    """Set if `array` holds this dtype's bits in pairs of 32-bit words, which JAX leaves alone."""
    whole: bool = False
    """Whether it is a tensor that lay on no device, which every device gets as in an eager call."""


# So that a jitted function can take one as an argument.
jax.tree_util.register_pytree_node(
    PerDevice, lambda each: (each.values, None), lambda _, values: PerDevice(tuple(values))
)


def flatten(
    signature: Signature, count: int, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Operand], tuple[Choice, ...]]:
    """The arrays in the arguments of a call on `count` devices, and their choices, in order."""
    collector = Collector()
    by_path: dict[str, list[Operand]] = {}
    per_device = set()
    placed, choices = _native.xla_check(signature, count, collector, args, kwargs)
    for number, path, device in placed:
        value, array, ty = collector.found[number]
        operand = _tensor(path, value, array) if ty.kind == "tensor" else _numbers(path, array, ty)
        by_path.setdefault(path, []).append(operand)
        if device is not None:
            per_device.add(path)
    operands = [_stack(same) if path in per_device else same[0] for path, same in by_path.items()]
    return operands, tuple(choices)


class Collector:
    """Keeps the arrays that the native module finds in the arguments. It calls these methods."""

    def __init__(self) -> None:
        self.found: list[tuple[Any, Any, Type]] = []

    def placeholder(self, value: Any, ty: Type) -> tuple[int, str | None, int, str]:
        """The number, dtype, rank and description of the array that `value` is. The dtype is None
        if it is no array of numbers."""
        try:
            array = _as_array(value, ty)
        except (TypeError, ValueError, OverflowError):
            return 0, None, 0, describe(value)
        if array.dtype.name not in tensors.NUMERIC:
            return 0, None, 0, describe(value)
        self.found.append((value, array, ty))
        return len(self.found) - 1, array.dtype.name, array.ndim, describe(array)

    @staticmethod
    def simplify(value: Any, kind: str, packed_dtype: str | None) -> Any:
        if kind == "record" and hasattr(value, "_asdict"):
            return dict(value._asdict())
        if kind == "list" and isinstance(value, jax.Array | np.ndarray) and value.ndim > 1:
            return list(value)
        return simplify(value, kind, packed_dtype)

    describe = staticmethod(describe)


def _as_array(value: Any, ty: Type) -> Any:
    """An array of JAX's if any part of `value` is one, and else a constant in NumPy."""
    if ty.kind == "tensor":
        if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
    elif isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    array = jnp.asarray(value) if _holds_jax(value) else _constant(value)
    if ty.kind != "tensor" and array.size == 0:
        return np.empty(array.shape, types.element(ty))
    return array


def _stack(same: Sequence[Operand]) -> Operand:
    """One operand from each device's own."""
    path, is_tensor = same[0].path, same[0].is_tensor
    shapes = [own.array.shape[:-1] if own.dtype else own.array.shape for own in same]
    if len(set(shapes)) > 1:
        raise _refusal(path, "one shape for all devices", str(shapes))
    if same[0].dtype and all(own.dtype == same[0].dtype for own in same):
        return same[0]._replace(array=np.stack([own.array for own in same]), each=True)
    arrays = [
        _narrowed(path, own.array.view(own.dtype)[..., 0]) if own.dtype else own.array
        for own in same
    ]
    stacked = jnp.stack(arrays)
    # JAX's promotion would wrap a large unsigned number that it found beside a signed one.
    casting: Any = "no" if is_tensor else "same_kind" if stacked.dtype.kind == "f" else "safe"
    if not all(np.can_cast(array.dtype, stacked.dtype, casting) for array in arrays):
        raise _refusal(
            path, "one dtype for all devices", str([array.dtype.name for array in arrays])
        )
    return Operand(path, stacked, is_tensor, each=True)


def _tensor(path: str, value: Any, array: Any) -> Operand:
    whole = not isinstance(array, jax.Array) and not isinstance(value, Array)
    return Operand(path, _narrowed(path, array), is_tensor=True, whole=whole)


def _numbers(path: str, array: Any, ty: Type) -> Operand:
    """A scalar or a list, in its own dtype. The handler checks that each number fits its type."""
    if array.dtype.name in ("int4", "uint4"):
        array = array.astype(np.int8)
    if array.dtype.name in ("float16", "bfloat16", *tensors.NARROW):
        array = array.astype(np.float32)
    if isinstance(array, np.ndarray) and array.dtype.itemsize == 8:
        # NumPy reads only the largest of Python's integers as unsigned, and devices must agree.
        if types.element(ty) == "uint64" and (array >= 0).all():
            array = array.astype(np.uint64)
        words = np.ascontiguousarray(array[..., None], array.dtype.name).view(np.uint32)
        return Operand(path, words, is_tensor=False, dtype=array.dtype.name)
    return Operand(path, array, is_tensor=False)


def _narrowed(path: str, given: Any) -> jax.Array:
    """As JAX holds it, unless narrowing would do more than round a float."""
    if isinstance(given, jax.Array):
        return given
    with np.errstate(all="ignore"):
        held = given.astype(jax.dtypes.canonicalize_dtype(given.dtype), copy=False)
    if held.dtype != given.dtype and not _survives(given, held):
        raise InvalidArgumentError(
            f"`{path}`: its numbers do not fit {held.dtype}, to which JAX narrows them\n"
            "  help: set `jax_enable_x64`"
        )
    return jnp.asarray(held)


def _survives(wide: NDArray[Any], narrow: NDArray[Any]) -> bool:
    """Whether no integer has changed, and no float has become zero or infinite."""
    if wide.dtype.kind in "iu":
        return np.array_equal(wide, narrow)
    return all(
        np.array_equal(np.isinf(before), np.isinf(after))
        and np.array_equal(before == 0, after == 0)
        for before, after in ((wide.real, narrow.real), (wide.imag, narrow.imag))
    )


def _holds_jax(value: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))


def _constant(value: Any) -> NDArray[Any]:
    array = tensors.as_numpy(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _refusal(path: str, expected: str, given: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"`{path}`: expected {expected}, but got {given}")
