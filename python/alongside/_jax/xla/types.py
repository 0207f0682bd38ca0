"""Which of WIT's types a compiled program can hold, and as what."""

from collections.abc import Iterator

from alongside._native import Type

GROUPS = ("record", "tuple", "unit")


def element(ty: Type) -> str | None:
    """The dtype of a scalar or of a list of them."""
    return (ty.members[0].type if ty.kind == "list" else ty).dtype


def is_array(ty: Type) -> bool:
    """Whether its values are one array each."""
    return ty.kind == "tensor" or element(ty) is not None


def is_fixed(ty: Type) -> bool:
    """Whether all of its values have the same arrays in the same places."""
    return is_array(ty) or (ty.kind in GROUPS and all(is_fixed(part) for part in parts(ty)))


def parts(ty: Type) -> list[Type]:
    return [member.type for member in ty.members]


def entry(ty: Type) -> tuple[Type, Type] | None:
    """The types of the keys and of the values, if this is a list of pairs that can be a dict."""
    if ty.kind != "list" or parts(ty)[0].kind != "tuple":
        return None
    match parts(parts(ty)[0]):
        case [key, value] if key.kind == "string" or "int" in (key.dtype or ""):
            return key, value
    return None


def argument_obstacles(ty: Type) -> Iterator[Type]:
    """The parts that are neither arrays nor fixed when a call is traced."""
    if ty.kind in ("flags", "mesh", "sharding", "opaque"):
        yield ty
    for part in parts(ty):
        yield from argument_obstacles(part)


def result_obstacles(ty: Type) -> Iterator[Type]:
    """The parts that are neither arrays nor fixed by a spec."""
    if is_array(ty):
        return
    if ty.kind not in (*GROUPS, "list"):
        yield ty
    pair = entry(ty)
    for part in pair[1:] if pair else parts(ty):
        yield from result_obstacles(part)
