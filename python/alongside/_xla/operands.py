"""From a jitted function's arguments to its operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from alongside._errors import InvalidArgumentError
from alongside._native import PerDevice
from alongside._values import describe
from alongside._xla import types

if TYPE_CHECKING:
    from alongside._wit import Type


class Operand(NamedTuple):
    path: str
    array: Any
    is_tensor: bool
    each: bool = False
    """Whether its first axis has a value for each device."""
    dtype: str | None = None
    """Set if `array` holds this dtype's bits in pairs of 32-bit words, which JAX leaves alone."""


def flatten(path: str, value: Any, ty: Type, count: int) -> list[Operand]:
    """The arrays in one argument of a call on `count` devices, in order."""
    if isinstance(value, PerDevice):
        return _stacked(path, value.values, ty, count)
    if ty.kind in types.GROUPS:
        return [
            operand
            for (step, part), member in zip(parts(path, value, ty), ty.members, strict=True)
            for operand in flatten(step, part, member.type, count)
        ]
    return [_tensor(path, value) if ty.kind == "tensor" else _numbers(path, value, ty)]


def parts(path: str, value: Any, ty: Type) -> list[tuple[str, Any]]:
    """The path and the value of each field of a record, or each item of a tuple."""
    if ty.kind == "record" and (isinstance(value, Mapping) or hasattr(value, "_asdict")):
        fields = value if isinstance(value, Mapping) else value._asdict()
        names = [it.name if it.name in fields else it.python_name for it in ty.members]
        if set(names) != set(fields):
            raise _refusal(path, f"the fields {names}", str(list(fields)))
        return [(f"{path}.{name}", fields[name]) for name in names]
    if ty.kind == "tuple" and isinstance(value, tuple | list) and len(value) == len(ty.members):
        return [(f"{path}[{nth}]", item) for nth, item in enumerate(value)]
    raise _refusal(path, types.spelled(ty), describe(value))


def _stacked(path: str, values: Sequence[Any], ty: Type, count: int) -> list[Operand]:
    if len(values) != count:
        raise _refusal(path, f"`per_device` values for {count} devices", str(len(values)))
    stacked = []
    for same in zip(*(flatten(path, value, ty, count) for value in values), strict=True):
        if any(it.each for it in same):
            raise InvalidArgumentError(f"`{path}`: one `per_device` cannot lie inside another")
        arrays = [
            _array(it.path, it.array.view(it.dtype)[..., 0]) if it.dtype else it.array
            for it in same
        ]
        if len({it.shape for it in arrays}) > 1:
            shapes = str([it.shape for it in arrays])
            raise _refusal(same[0].path, "one shape for all devices", shapes)
        stacked.append(Operand(same[0].path, jnp.stack(arrays), same[0].is_tensor, each=True))
    return stacked


def _tensor(path: str, value: Any) -> Operand:
    if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    array = _array(path, value)
    if array.dtype.name not in types.TENSOR_DTYPES:
        raise _refusal(path, "a tensor of one of Alongside's dtypes", describe(array))
    return Operand(path, array, is_tensor=True)


def _numbers(path: str, value: Any, ty: Type) -> Operand:
    """A scalar or a list, in its own dtype. The handler checks that each number fits its type."""
    wanted = np.dtype(types.element(ty))
    if isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    traced = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
    try:
        array = jnp.asarray(value) if traced else np.asarray(value)
    except (TypeError, ValueError):
        raise _refusal(path, types.spelled(ty), describe(value)) from None
    if array.size == 0:
        array = np.empty(array.shape, wanted)
    if array.dtype.name in ("float16", "bfloat16"):
        array = array.astype(np.float32)
    kinds = {"b": "b", "f": "fiu"}.get(wanted.kind, "iu")
    known = array.dtype.name in types.SCALARS.values()
    if not known or array.dtype.kind not in kinds or array.ndim != (ty.kind == "list"):
        raise _refusal(path, types.spelled(ty), describe(array if known else value))
    if isinstance(array, np.ndarray) and array.dtype.itemsize == 8:
        words = np.ascontiguousarray(array[..., None], array.dtype.name).view(np.uint32)
        return Operand(path, words, is_tensor=False, dtype=array.dtype.name)
    return Operand(path, array, is_tensor=False)


def _array(path: str, value: Any) -> jax.Array:
    """As JAX holds it, unless narrowing would change an integer."""
    try:
        array = jnp.asarray(value)
    except (TypeError, ValueError, OverflowError):
        raise _refusal(path, "an array that JAX can hold", describe(value)) from None
    integers = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu"
    if integers and not np.array_equal(value.astype(array.dtype), value):
        raise InvalidArgumentError(
            f"`{path}`: its numbers do not fit {array.dtype}, to which JAX narrows them\n"
            "  help: set `jax_enable_x64`"
        )
    return array


def _refusal(path: str, expected: str, given: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"`{path}`: expected {expected}, but got {given}")
