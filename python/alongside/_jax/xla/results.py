"""What a jitted call's result will be, and putting it together from its arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from alongside._arrays import tensors
from alongside._arrays.spec import leaves
from alongside._errors import InvalidArgumentError
from alongside._jax import arrays as jax_arrays
from alongside._jax.xla import types
from alongside._jax.xla.site import EACH, WHOLE, BufferSpec

if TYPE_CHECKING:
    from alongside._jax.xla.placement import Placement
    from alongside._native import Type


def read_specs(given: Any, ty: Type, placement: Placement) -> tuple[BufferSpec, ...]:
    """A buffer for each tensor and list in a result, from what the user wrote."""
    specs = list(leaves(given, ty.members))
    needed = len(list(_unsized(ty)))
    if len(specs) != needed:
        raise InvalidArgumentError(
            f"the result needs a spec for each of its tensors and lists: {needed}, not {len(specs)}"
        )
    return tuple(
        _buffer(spec, leaf, placement) for spec, leaf in zip(specs, _unsized(ty), strict=True)
    )


def tensor_buffer(spec: Any, placement: Placement) -> BufferSpec:
    lengths, held = jax_arrays.plain_type(spec)
    dtype, shape = np.dtype(held).name, tuple(map(int, lengths))
    if dtype not in tensors.NUMERIC:
        raise InvalidArgumentError(f"a jitted call cannot have a tensor of {dtype}")
    return BufferSpec(dtype, shape, placement.partitioning(shape, getattr(spec, "sharding", None)))


def needs_specs(ty: Type) -> bool:
    return next(_unsized(ty), None) is not None


def buffers(ty: Type, specs: tuple[BufferSpec, ...], count: int | None) -> Iterator[BufferSpec]:
    """A buffer for each array in a result, under JAX's present setting for 64-bit types."""
    remaining = iter(specs)
    for leaf in types.leaves(ty):
        if leaf.dtype:
            shape, partitioning = ((), WHOLE) if count is None else ((count,), EACH)
            buffer = BufferSpec(leaf.dtype, shape, partitioning)
        else:
            buffer = next(remaining)
        held = jax.dtypes.canonicalize_dtype(buffer.dtype).name
        if leaf.kind == "tensor" and held != buffer.dtype:
            raise InvalidArgumentError(
                f"the result has a tensor of {buffer.dtype}, which JAX would narrow to {held}\n"
                "  help: set `jax_enable_x64`"
            )
        yield buffer._replace(dtype=held)


def assemble(
    ty: Type, arrays: Iterator[jax.Array], record: Callable[[tuple[str, ...]], Any]
) -> Any:
    if ty.kind not in types.GROUPS:
        return next(arrays)
    items = [assemble(member.type, arrays, record) for member in ty.members]
    if ty.kind == "record":
        return record(tuple(member.name for member in ty.members))(*items)
    return tuple(items) if ty.kind == "tuple" else None


def _unsized(ty: Type) -> Iterator[Type]:
    return (leaf for leaf in types.leaves(ty) if not leaf.dtype)


def _buffer(spec: Any, leaf: Type, placement: Placement) -> BufferSpec:
    if leaf.kind == "tensor":
        return tensor_buffer(spec, placement)
    dtype, shape = np.dtype(spec.dtype).name, tuple(map(int, spec.shape))
    element = np.dtype(types.element(leaf)).name
    lead = () if placement.count is None else (placement.count,)
    if not shape or shape[:-1] != lead or dtype not in (element, element.replace("64", "32")):
        wanted = ", ".join([*map(str, lead), "length"])
        raise InvalidArgumentError(
            f"the spec of a {leaf} must be {element}[{wanted}], but is {dtype}{list(shape)}"
        )
    return BufferSpec(dtype, shape, EACH if lead else WHOLE)
