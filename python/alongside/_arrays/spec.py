"""All about an array but its data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from alongside import _native
from alongside._arrays import tensors
from alongside._arrays.sharding import Sharding, lengths
from alongside._errors import InvalidArgumentError

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, init=False)
class ShapeDtypeStruct:
    """An array's shape, dtype and, where it matters, sharding. JAX's own serves as well."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    sharding: Any
    weak_type: bool

    def __init__(
        self, shape: Iterable[int], dtype: Any, sharding: Any = None, weak_type: bool = False
    ) -> None:
        dtype = tensors.numpy_dtype(tensors.dtype_name(dtype))
        vars(self).update(shape=lengths(shape), dtype=dtype, sharding=sharding, weak_type=weak_type)

    @classmethod
    def _wrap(cls, native: _native.Spec) -> ShapeDtypeStruct:
        dtype, shape, sharding, weak_type = native.parts()
        spec = cls(shape, dtype, sharding and Sharding._wrap(sharding), weak_type)
        if label := native.label():
            vars(spec)["_label"] = label  # See `alongside._jax.keys`.
        return spec

    @property
    def ndim(self) -> int:
        """How many axes there are."""
        return len(self.shape)


def is_spec(value: object) -> bool:
    """Whether it has a shape and a dtype, as an array does."""
    return hasattr(value, "shape") and hasattr(value, "dtype")


def by_field(value: Any) -> Any:
    """A dataclass as a dict, and anything else as it is."""
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value


def in_order(specs: Mapping[Any, Any], members: list[_native.Member]) -> list[Any]:
    """The spec that is named for each member, or None."""
    by_position = {}
    for name, spec in specs.items():
        position = _native.find_name([member.name for member in members], str(name))
        if position is None:
            raise InvalidArgumentError(f"there is no parameter or field `{name}` for a spec")
        if position in by_position:
            raise InvalidArgumentError(f"the spec of `{members[position].name}` is given twice")
        by_position[position] = spec
    return [by_position.get(position) for position in range(len(members))]


def leaves(specs: Any, types: Iterable[_native.Member]) -> Iterator[Any]:
    """The specs in tuples, lists, dicts and dataclasses, in order, without the Nones.

    A dict's are in the order of the members of `types` that it names, not in its own.
    """
    members = list(types)
    if is_spec(specs):
        yield specs
    elif isinstance(named := by_field(specs), Mapping):
        for spec, member in zip(in_order(named, members), members, strict=True):
            yield from leaves(spec, member.type.members)
    elif isinstance(specs, tuple | list):
        with_tensors = [member for member in members if member.type.holds_tensor]
        placed = members if len(specs) == len(members) else with_tensors
        for nth, spec in enumerate(specs):
            inner = placed[min(nth, len(placed) - 1)].type.members if placed else ()
            yield from leaves(spec, inner)
    elif specs is not None:
        raise InvalidArgumentError(f"expected a spec, with a shape and a dtype, but got {specs!r}")
