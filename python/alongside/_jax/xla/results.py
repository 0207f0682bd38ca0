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
from alongside._jax.xla.site import EACH, WHOLE, Port

if TYPE_CHECKING:
    from alongside._jax.xla.placement import Placement
    from alongside._native import Type


def read_specs(given: Any, ty: Type, placement: Placement) -> tuple[Port, ...]:
    """A port for each tensor and list in a result, from what the user wrote."""
    specs = list(leaves(given, ty.members))
    needed = len(list(_unsized(ty)))
    if len(specs) != needed:
        raise InvalidArgumentError(
            f"the result needs a spec for each of its tensors and lists: {needed}, not {len(specs)}"
        )
    return tuple(_port(it, leaf, placement) for it, leaf in zip(specs, _unsized(ty), strict=True))


def tensor_port(spec: Any, placement: Placement) -> Port:
    lengths, held = jax_arrays.plain_type(spec)
    dtype, shape = np.dtype(held).name, tuple(map(int, lengths))
    if dtype not in tensors.NUMERIC:
        raise InvalidArgumentError(f"a jitted call cannot have a tensor of {dtype}")
    return Port(dtype, shape, placement.spread(shape, getattr(spec, "sharding", None)))


def needs_specs(ty: Type) -> bool:
    return next(_unsized(ty), None) is not None


def ports(ty: Type, specs: tuple[Port, ...], count: int | None) -> Iterator[Port]:
    """A port for each array in a result, under JAX's present setting for 64-bit types."""
    remaining = iter(specs)
    for leaf in types.leaves(ty):
        if leaf.dtype:
            shape, spread = ((), WHOLE) if count is None else ((count,), EACH)
            port = Port(leaf.dtype, shape, spread)
        else:
            port = next(remaining)
        held = jax.dtypes.canonicalize_dtype(port.dtype).name
        if leaf.kind == "tensor" and held != port.dtype:
            raise InvalidArgumentError(
                f"the result has a tensor of {port.dtype}, which JAX would narrow to {held}\n"
                "  help: set `jax_enable_x64`"
            )
        yield port._replace(dtype=held)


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


def _port(spec: Any, leaf: Type, placement: Placement) -> Port:
    if leaf.kind == "tensor":
        return tensor_port(spec, placement)
    dtype, shape = np.dtype(spec.dtype).name, tuple(map(int, spec.shape))
    element = np.dtype(types.element(leaf)).name
    lead = () if placement.count is None else (placement.count,)
    if not shape or shape[:-1] != lead or dtype not in (element, element.replace("64", "32")):
        wanted = ", ".join([*map(str, lead), "length"])
        raise InvalidArgumentError(
            f"the spec of a {leaf} must be {element}[{wanted}], but is {dtype}{list(shape)}"
        )
    return Port(dtype, shape, EACH if lead else WHOLE)
