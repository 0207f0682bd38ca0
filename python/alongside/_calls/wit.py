"""What a component exports, and how that looks in Python."""

from __future__ import annotations

import inspect
import json
import keyword
from dataclasses import dataclass
from typing import Any

# This list never grows: a later operation on objects is a function of the module.
RESERVED = frozenset({"on", "close", "xla", "snapshot", "restore", "options", "handle"})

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


def snake_case(name: str) -> str:
    """A field's or a parameter's name in Python."""
    name = name.replace("-", "_").lower()
    return f"{name}_" if keyword.iskeyword(name) else name


def member_name(name: str) -> str:
    """A method's or a function's name in Python."""
    name = snake_case(name)
    return f"{name}_" if name in RESERVED else name


def pascal_case(name: str) -> str:
    """A class's or a record's name in Python."""
    name = "".join(word[:1].upper() + word[1:] for word in name.split("-"))
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass(frozen=True)
class Member:
    """A parameter, field, case or flag, or a nameless part of a list, tuple, option or result."""

    name: str
    type: Type
    docs: str = ""

    @property
    def python_name(self) -> str:
        return snake_case(self.name)


@dataclass(frozen=True)
class Type:
    """A WIT type. `kind` is such as "s32", "list", "record" or "tensor"."""

    kind: str
    name: str = ""
    members: tuple[Member, ...] = ()
    docs: str = ""

    def __repr__(self) -> str:
        """How it is written in Python, which is what a signature shows of an annotation."""
        inner = [repr(member.type) for member in self.members]
        match self.kind:
            case "list":
                return "bytes" if self.members[0].type.kind == "u8" else f"list[{inner[0]}]"
            case "tuple":
                return f"tuple[{', '.join(inner)}]"
            case "option":
                return f"{inner[0]} | None"
            case "record" | "opaque":
                return pascal_case(self.name)
        return _ANNOTATIONS[self.kind]


@dataclass(frozen=True)
class Signature:
    """A function, method or constructor."""

    name: str
    class_name: str | None
    interface: str | None
    is_static: bool
    params: tuple[Member, ...]
    result: Type
    docs: str

    @property
    def python_name(self) -> str:
        return member_name(self.name)

    @property
    def success(self) -> Type:
        """What a call gives: a `result`'s `ok`, or any other type itself."""
        return self.result.members[0].type if self.result.kind == "result" else self.result

    @property
    def lookup_name(self) -> str:
        """The name that finds it, and nothing else, in its component."""
        path = f"{self.class_name}.{self.name}" if self.class_name else self.name
        return qualified(self.interface, path)

    def for_inspect(self, *, with_self: bool = False) -> inspect.Signature:
        """What `inspect.signature` shows."""
        either = inspect.Parameter.POSITIONAL_OR_KEYWORD
        params = [inspect.Parameter(p.python_name, either, annotation=p.type) for p in self.params]
        if with_self:
            name = "self_" if any(param.name == "self" for param in params) else "self"
            params.insert(0, inspect.Parameter(name, either))
        if self.name == "constructor" and self.class_name:
            return inspect.Signature(params)
        return inspect.Signature(params, return_annotation=self.success)


@dataclass(frozen=True)
class Class:
    """A resource."""

    name: str
    interface: str | None
    docs: str
    constructor: Signature | None
    methods: tuple[Signature, ...]


@dataclass(frozen=True)
class Exports:
    """A component's classes and functions."""

    docs: str
    classes: tuple[Class, ...]
    functions: tuple[Signature, ...]

    def signatures(self) -> list[Signature]:
        """Its functions, and its classes' constructors and methods."""
        of_classes = [it for cls in self.classes for it in (cls.constructor, *cls.methods) if it]
        return [*self.functions, *of_classes]


def qualified(interface: str | None, name: str) -> str:
    """A name with its interface, if it has one."""
    return f"{interface}#{name}" if interface else name


def read_exports(text: str) -> Exports:
    """Reads the native module's JSON."""
    exports = json.loads(text)
    classes = tuple(map(_class, exports["classes"]))
    return Exports(exports["docs"], classes, tuple(map(_signature, exports["functions"])))


def _class(it: dict[str, Any]) -> Class:
    constructor = it["constructor"] and _signature(it["constructor"])
    methods = tuple(map(_signature, it["methods"]))
    return Class(it["name"], it["interface"], it["docs"], constructor, methods)


def _signature(it: dict[str, Any]) -> Signature:
    params, result = tuple(map(_member, it["params"])), _type(it["result"])
    is_static = it["role"] == "Static"
    return Signature(
        it["name"], it["class"], it["interface"], is_static, params, result, it["docs"]
    )


def _member(it: dict[str, Any]) -> Member:
    return Member(it["name"], _type(it["ty"]), it["docs"])


def _type(it: str | dict[str, Any]) -> Type:
    if isinstance(it, str):
        return Type(it.lower())
    ((kind, inner),) = it.items()
    match kind := kind.lower():
        case "opaque":
            return Type(kind, inner)
        case "list" | "option":
            return Type(kind, members=(Member("", _type(inner)),))
        case "tuple" | "result":
            return Type(kind, members=tuple(Member("", _type(part)) for part in inner))
    return Type(kind, inner["name"], tuple(map(_member, inner["members"])), inner["docs"])
