"""Which of WIT's types a compiled program can hold, and as what."""

from collections.abc import Iterator

from alongside._native import Type

GROUPS = ("record", "tuple", "unit")


def leaves(ty: Type) -> Iterator[Type]:
    """The types that are one array each, in order."""
    if ty.kind in GROUPS:
        for member in ty.members:
            yield from leaves(member.type)
    else:
        yield ty


def element(ty: Type) -> str | None:
    """The dtype of a scalar or of a list of them."""
    return (ty.members[0].type if ty.kind == "list" else ty).dtype


def obstacle(ty: Type) -> Type | None:
    """The first part that no array can stand for."""
    return next((leaf for leaf in leaves(ty) if leaf.kind != "tensor" and not element(leaf)), None)
