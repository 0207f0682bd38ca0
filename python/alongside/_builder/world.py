"""A guest's interface as WIT, and its docstrings as a custom section."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from alongside._builder.derive import docs, wit_name
from alongside._builder.errors import BuildError
from alongside._inside.interface import RESHARD, RESTORE, SAVE, Export, Function, Parameter, Type
from alongside._packages import wasm

_PLAIN = {
    **{"none": "_", "bool": "bool", "int": "s64", "float": "f64"},
    **{"str": "string", "bytes": "list<u8>", "tensor": "tensor", "ndarray": "tensor"},
}

INTERFACE = "local:component/alongside-exports"

_HTTP = "import wasi:http/outgoing-handler@0.2.0;"

EMPTY = f"""\
package local:component;
interface alongside-unused {{ unused: func(); }}
world guest {{ include alongside:guest/imports@1.0.0; {_HTTP} export alongside-unused; }}
"""
"""The world of an image, whose exports come from its native module. If it had none of its own,
the linker would leave out its imports."""

_WORLD = """\
package local:component;

interface alongside-exports {{
    use alongside:guest/arrays@1.0.0.{{tensor}};
{items}
}}

world guest {{
    include alongside:guest/imports@1.0.0;
    export alongside-exports;
}}
"""


def wit(exports: list[Export]) -> str:
    """The world. Every result is a `result`, whose `err` is an exception's traceback."""
    named = _named_types(exports)
    names = [*(ty.cls.__name__ for ty in named), *(export.wit_name for export in exports)]
    _check_distinct("the guest", names, ["tensor"])
    lines = [_definition(it) for it in named]
    for export in exports:
        lines += _resource(export) if export.is_class else list(map(_function, export.functions))
    return _WORLD.format(items="\n".join(f"    {line}" for line in lines))


def with_http(wit: str) -> str:
    """The same world, for a host that has `wasi:http`."""
    return wit.replace("world guest {\n", f"world guest {{\n    {_HTTP}\n")


def docs_section(exports: list[Export]) -> bytes:
    """The `alongside:docs` section, to append to a component."""
    items = {it.name: docs(it.cls) for it in _named_types(exports)}
    for export in exports:
        owner = export.wit_name
        items[owner] = export.docs
        for it in export.functions:
            special = {"function": it.wit_name, "constructor": f"[constructor]{owner}"}
            items[special.get(it.role, f"[{it.role}]{owner}.{it.wit_name}")] = it.docs
    lines = [
        json.dumps({"item": item, "docs": text}) + "\n" for item, text in items.items() if text
    ]
    return wasm.custom_section("alongside:docs", "".join(lines).encode())


def parameter_type(parameter: Parameter) -> Type:
    """One with a default is an `option`, whose `none` stands for the default."""
    return Type("option", (parameter.type,)) if parameter.has_default else parameter.type


def _named_types(exports: list[Export]) -> list[Type]:
    def within(ty: Type) -> Iterator[Type]:
        for part in ty.parts:
            yield from within(part)
        if ty.cls:
            yield ty

    functions = [it for export in exports for it in export.functions]
    used = [ty for function in functions for ty in function.types]
    return list(dict.fromkeys(it for ty in used for it in within(ty)))


def _definition(ty: Type) -> str:
    _check_distinct(f"`{ty.cls.__name__}`", ty.members)
    members = [f"%{wit_name(it)}" for it in ty.members]
    if ty.kind == "record":
        members = [f"{name}: {_type(it)}" for name, it in zip(members, ty.parts, strict=True)]
    return f"{ty.kind} %{ty.name} {{ {', '.join(members)} }}"


def _resource(export: Export) -> list[str]:
    constructor, *methods = export.functions
    taken = [export.wit_name, SAVE, RESTORE, RESHARD]
    _check_distinct(f"`{export.definition.__name__}`", [each.wit_name for each in methods], taken)
    made = f"result<%{export.wit_name}, string>"
    members = [
        f"constructor({_parameters(constructor)}) -> {made};",
        *map(_function, methods),
        f"{SAVE}: func() -> result<list<u8>, string>;",
        f"{RESTORE}: static func(state: list<u8>) -> {made};",
    ]
    if export.reshards:
        members.append(f"{RESHARD}: static func(states: list<list<u8>>) -> {made};")
    return [f"resource %{export.wit_name} {{", *(f"    {it}" for it in members), "}"]


def _function(function: Function) -> str:
    kind = "static func" if function.role == "static" else "func"
    result = f"result<{_type(function.result)}, string>"
    return f"%{function.wit_name}: {kind}({_parameters(function)}) -> {result};"


def _parameters(function: Function) -> str:
    def declare(it: Parameter) -> str:
        return f"%{wit_name(it.name)}: {_type(parameter_type(it))}"

    _check_distinct(f"`{function.name}`", [it.name for it in function.parameters], ["self"])
    return ", ".join(map(declare, function.parameters))


def _type(ty: Type) -> str:
    parts = ", ".join(map(_type, ty.parts))
    match ty.kind:
        case "record" | "enum":
            return f"%{ty.name}"
        case "option" | "tuple":
            return f"{ty.kind}<{parts}>"
        case "dict":
            return f"list<tuple<{parts}>>"
    return _PLAIN.get(ty.kind, f"list<{parts}>")


def _check_distinct(owner: str, names: Iterable[str], taken: Iterable[str] = ()) -> None:
    seen = {it.replace("-", ""): it for it in taken}
    for name in names:
        key = wit_name(name).replace("-", "")
        if key in seen:
            raise BuildError(
                f"`{name}` clashes with `{seen[key]}` in {owner}",
                "rename it: a component's names must differ in more than case and underscores",
            )
        seen[key] = name
