"""From a jitted function's arguments to its operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from alongside._arrays import tensors
from alongside._arrays.array import Array
from alongside._calls.values import describe
from alongside._errors import InvalidArgumentError
from alongside._jax.xla import types
from alongside._native import PerDevice

if TYPE_CHECKING:
    from alongside._calls.wit import Type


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
    PerDevice, lambda it: (it.values, None), lambda _, values: PerDevice(tuple(values))
)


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
        stacked.append(_stack(same))
    return stacked


def _stack(same: Sequence[Operand]) -> Operand:
    """One operand from each device's own."""
    path, is_tensor = same[0].path, same[0].is_tensor
    shapes = [it.array.shape[:-1] if it.dtype else it.array.shape for it in same]
    if len(set(shapes)) > 1:
        raise _refusal(path, "one shape for all devices", str(shapes))
    if same[0].dtype and all(it.dtype == same[0].dtype for it in same):
        return same[0]._replace(array=np.stack([it.array for it in same]), each=True)
    arrays = [
        _array(path, it.array.view(it.dtype)[..., 0]) if it.dtype else it.array for it in same
    ]
    stacked = jnp.stack(arrays)
    # JAX's promotion would wrap a large unsigned number that it found beside a signed one.
    casting: Any = "no" if is_tensor else "same_kind" if stacked.dtype.kind == "f" else "safe"
    if not all(np.can_cast(it.dtype, stacked.dtype, casting) for it in arrays):
        raise _refusal(path, "one dtype for all devices", str([it.dtype.name for it in arrays]))
    return Operand(path, stacked, is_tensor, each=True)


def _tensor(path: str, value: Any) -> Operand:
    if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    array = _array(path, value)
    if array.dtype.name not in types.TENSOR_DTYPES:
        raise _refusal(path, "a tensor of one of Alongside's dtypes", describe(array))
    whole = not (_holds_jax(value) or isinstance(value, Array))
    return Operand(path, array, is_tensor=True, whole=whole)


def _numbers(path: str, value: Any, ty: Type) -> Operand:
    """A scalar or a list, in its own dtype. The handler checks that each number fits its type."""
    wanted = np.dtype(types.element(ty))
    if isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    try:
        array = jnp.asarray(value) if _holds_jax(value) else _constant(value)
    except (TypeError, ValueError, OverflowError):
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
        # NumPy reads only the largest of Python's integers as unsigned, and devices must agree.
        if wanted == np.uint64 and (array >= 0).all():
            array = array.astype(wanted)
        words = np.ascontiguousarray(array[..., None], array.dtype.name).view(np.uint32)
        return Operand(path, words, is_tensor=False, dtype=array.dtype.name)
    return Operand(path, array, is_tensor=False)


def _array(path: str, value: Any) -> jax.Array:
    """As JAX holds it, unless narrowing would do more than round a float."""
    try:
        if _holds_jax(value):
            return jnp.asarray(value)
        given = _constant(value)
        with np.errstate(all="ignore"):
            held = given.astype(jax.dtypes.canonicalize_dtype(given.dtype), copy=False)
        array = jnp.asarray(held)
    except (TypeError, ValueError, OverflowError):
        raise _refusal(path, "an array that JAX can hold", describe(value)) from None
    if held.dtype != given.dtype and not _survives(given, held):
        raise InvalidArgumentError(
            f"`{path}`: its numbers do not fit {array.dtype}, to which JAX narrows them\n"
            "  help: set `jax_enable_x64`"
        )
    return array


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
