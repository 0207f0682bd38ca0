"""A guest's signatures as `inspect.signature` and `help` show them."""

import inspect

from alongside._inside.interface import ATTRIBUTE, CLOSE_STREAM, NEXT
from alongside._native import Signature, Type

_ANNOTATIONS = {
    **dict.fromkeys(["s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"], "int"),
    **dict.fromkeys(["char", "string", "enum"], "str"),
    **dict.fromkeys(["f32", "f64"], "float"),
    **dict.fromkeys(["variant", "result"], "Variant | str"),
    "unit": "None",
    "bool": "bool",
    "flags": "list[str]",
    "tensor": "Array",
    "mesh": "Mesh",
    "sharding": "Sharding",
}


def is_public(method: Signature) -> bool:
    """Whether it is the user's own, and not one through which a stream or an attribute is read."""
    return not method.name.endswith((NEXT, CLOSE_STREAM, ATTRIBUTE))


def for_inspect(signature: Signature, *, with_self: bool = False) -> inspect.Signature:
    """The signature with Python's names and types."""
    either = inspect.Parameter.POSITIONAL_OR_KEYWORD
    params = [
        inspect.Parameter(param.python_name, either, annotation=_Annotation(_spelled(param.type)))
        for param in signature.params
    ]
    if with_self:
        name = "self_" if any(param.name == "self" for param in params) else "self"
        params.insert(0, inspect.Parameter(name, either))
    if signature.is_constructor:
        return inspect.Signature(params)
    return inspect.Signature(params, return_annotation=_Annotation(_spelled(signature.success)))


class _Annotation(str):
    """A type's text, which a signature shows without quotes."""

    __repr__ = str.__str__


def _spelled(ty: Type) -> str:
    parts = [member.type for member in ty.members]
    match ty.kind:
        case "list":
            return "bytes" if parts[0].kind == "u8" else f"list[{_spelled(parts[0])}]"
        case "tuple":
            return f"tuple[{', '.join(map(_spelled, parts))}]"
        case "option":
            return f"{_spelled(parts[0])} | None"
        case "record" | "opaque":
            return ty.python_name
    return _ANNOTATIONS[ty.kind]
