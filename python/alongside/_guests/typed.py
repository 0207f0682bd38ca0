"""Values that have a type in WIT, between that form and their annotations."""

from __future__ import annotations

from typing import Any

from alongside._builder.derive import wit_name
from alongside._inside.interface import Function, Type
from alongside._inside.values import COLLECTIONS
from alongside._jax.detect import is_jax

# The kinds that WIT has no exact form for.
_CONVERTED = ("dict", "record", "enum", "run", "set", "frozenset")


def with_defaults(
    function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """`kwargs`, with WIT's `none` for each optional parameter that was left out."""
    rest = function.parameters[len(args) :]
    return {
        each.name: None for each in rest if each.has_default or each.type.kind == "option"
    } | kwargs


def convert(ty: Type, value: Any, single: bool) -> Any:
    """A result as it was annotated. Unless `single`, a part with no tensor lists each device's."""
    # In a jitted call, any collection of numbers is one array.
    if value is None or not ty.holds(*_CONVERTED) or is_jax(value, "Array"):
        return value
    if not single and not ty.holds("tensor", "ndarray"):
        return [convert(ty, each, True) for each in value]
    match ty.kind:
        case "enum":
            return next(ty.cls[each] for each in ty.members if wit_name(each) == value)
        case "option":
            return convert(ty.parts[0], value, single)
        case "tuple" | "record":
            parts = [
                convert(part, each, single) for part, each in zip(ty.parts, value, strict=True)
            ]
            return tuple(parts) if ty.kind == "tuple" else ty.record(parts)
        case "dict":
            pairs = [convert(Type("tuple", ty.parts), each, single) for each in value]
            if single:
                return dict(pairs)
            # Arrays join by position, so devices whose keys differ have no one dict.
            agree = all(key == keys[0] for keys, _ in pairs for key in keys)
            return {keys[0]: each for keys, each in pairs} if agree else pairs
    return COLLECTIONS[ty.kind](convert(ty.parts[0], each, single) for each in value)
