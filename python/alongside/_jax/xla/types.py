"""Which of WIT's types a compiled program can hold, and as what."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from alongside._calls.wit import Type

SCALARS = {
    "bool": "bool",
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (32, 64)},
}
TENSOR_DTYPES = {*SCALARS.values(), "float16", "bfloat16", "complex64", "complex128"}
GROUPS = ("record", "tuple", "unit")


def spelled(ty: Type) -> str:
    """A type as WIT writes it."""
    if ty.name or not ty.members:
        return ty.name or ty.kind
    return f"{ty.kind}<{', '.join(spelled(member.type) for member in ty.members)}>"


def leaves(ty: Type) -> Iterator[Type]:
    """The types that are one array each, in order."""
    if ty.kind in GROUPS:
        for member in ty.members:
            yield from leaves(member.type)
    else:
        yield ty


def element(ty: Type) -> str | None:
    """The dtype of a scalar or of a list of them."""
    return SCALARS.get(ty.members[0].type.kind if ty.kind == "list" else ty.kind)


def obstacle(ty: Type) -> Type | None:
    """The first part that no array can stand for."""
    return next((it for it in leaves(ty) if it.kind != "tensor" and not element(it)), None)
