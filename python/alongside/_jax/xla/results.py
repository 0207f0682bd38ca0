"""What a jitted call's result will be, from the specs that the user wrote."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from alongside._arrays import tensors
from alongside._arrays.spec import by_field, in_order, is_spec, leaves
from alongside._errors import InvalidArgumentError
from alongside._jax import arrays as jax_arrays
from alongside._jax.xla import trees, types
from alongside._jax.xla.site import EACH, WHOLE, BufferSpec, Choice

if TYPE_CHECKING:
    from alongside._jax.xla.placement import Placement
    from alongside._native import Type


class Specs(NamedTuple):
    """All that a result's type leaves open."""

    buffers: tuple[BufferSpec, ...] = ()
    """One for each tensor and each list of numbers."""
    choices: tuple[Choice, ...] = ()
    """The length or the keys of each other list."""


def read_specs(given: Any, ty: Type, placement: Placement) -> Specs:
    """From a tree that is shaped as the result. For a fixed type, the specs in order will do."""
    choices: list[Choice] = []
    specs = _of_fixed(given, ty) if types.is_fixed(ty) else list(_of_tree(given, ty, "", choices))
    unsized = [leaf for leaf in _leaves(ty, choices) if not leaf.dtype]
    made = (_buffer(spec, leaf, placement) for spec, leaf in zip(specs, unsized, strict=True))
    return Specs(tuple(made), tuple(choices))


def tensor_buffer(spec: Any, placement: Placement) -> BufferSpec:
    lengths, held = jax_arrays.plain_type(spec)
    dtype, shape = np.dtype(held).name, tuple(map(int, lengths))
    if dtype not in tensors.NUMERIC:
        raise InvalidArgumentError(f"a jitted call cannot have a tensor of {dtype}")
    return BufferSpec(dtype, shape, placement.partitioning(shape, getattr(spec, "sharding", None)))


def needs_specs(ty: Type) -> bool:
    if ty.kind in types.GROUPS:
        return any(map(needs_specs, types.parts(ty)))
    return not ty.dtype


def buffers(ty: Type, specs: Specs, count: int | None) -> Iterator[BufferSpec]:
    """A buffer for each array in a result, under JAX's present setting for 64-bit types."""
    remaining = iter(specs.buffers)
    for leaf in _leaves(ty, specs.choices):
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


def _leaves(ty: Type, choices: Sequence[Choice]) -> list[Type]:
    """The types that are one array each, in order."""
    found: list[Type] = []
    trees.assemble(ty, iter(choices), found.append)
    return found


def _of_fixed(given: Any, ty: Type) -> list[Any]:
    specs = list(leaves(given, ty.members))
    needed = sum(not leaf.dtype for leaf in _leaves(ty, ()))
    if len(specs) == needed:
        return specs
    # A tree that was mapped from a value has specs for its numbers too.
    if needed:
        with contextlib.suppress(InvalidArgumentError):
            return list(_of_tree(given, ty, "", []))
    raise InvalidArgumentError(
        f"the result needs a spec for each of its tensors and lists: {needed}, not {len(specs)}"
    )


def _of_tree(given: Any, ty: Type, path: str, choices: list[Choice]) -> Iterator[Any]:
    """The specs of the tensors and the lists of numbers. It adds to `choices` on its way."""
    pair, parts = types.entry(ty), types.parts(ty)
    inner: list[tuple[Any, Type, str]]
    if not needs_specs(ty):
        return
    if types.is_array(ty) and is_spec(given):
        yield given
        return
    if pair and isinstance(given, Mapping):
        choices.append(tuple(given))
        inner = [(spec, pair[1], f"[{key!r}]") for key, spec in given.items()]
    elif _is_plain_list(ty) and isinstance(given, list | tuple):
        choices.append(len(given))
        inner = [(spec, parts[0], f"[{nth}]") for nth, spec in enumerate(given)]
    elif ty.kind in types.GROUPS and (specs := _of_members(given, ty)) is not None:
        steps = [
            f".{member.name}" if member.name else f"[{nth}]"
            for nth, member in enumerate(ty.members)
        ]
        inner = list(zip(specs, parts, steps, strict=True))
    else:
        raise InvalidArgumentError(
            f"`result{path}` is a `{ty}`, which needs {_wanted(ty)}, but got {given!r}"
        )
    for spec, part, step in inner:
        yield from _of_tree(spec, part, path + step, choices)


def _wanted(ty: Type) -> str:
    if types.is_array(ty):
        return "a spec"
    if ty.kind == "list":
        return "a dict of specs" if types.entry(ty) else "a list of specs"
    return "a spec for each part"


def _is_plain_list(ty: Type) -> bool:
    """Whether it is a list whose items can be given by position."""
    pair = types.entry(ty)
    return ty.kind == "list" and not types.is_array(ty) and not (pair and pair[0].kind == "string")


def _of_members(given: Any, ty: Type) -> list[Any] | None:
    """What is given for each member of a record or a tuple: by name, or in order, for all of them
    or for those that need it."""
    if not is_spec(given) and isinstance(named := by_field(given), Mapping) and ty.kind == "record":
        return in_order(named, ty.members)
    listed = list(given) if isinstance(given, list | tuple) else [given]
    needs = [needs_specs(part) for part in types.parts(ty)]
    if len(listed) == len(needs):
        return listed
    return (
        [listed.pop(0) if need else None for need in needs] if len(listed) == sum(needs) else None
    )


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
