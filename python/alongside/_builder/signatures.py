"""A guest's interface as a host would read it from its standalone component, in JSON."""

from __future__ import annotations

import json
from typing import Any

from alongside._builder.derive import docs, wit_name
from alongside._builder.world import INTERFACE, parameter_type
from alongside._inside.interface import RESHARD, RESTORE, SAVE, Export, Function, Parameter, Type

_PLAIN = {
    **{"none": "Unit", "bool": "Bool", "int": "S64", "float": "F64", "str": "String"},
    **{"bytes": {"List": "U8"}, "tensor": "Tensor", "ndarray": "Tensor"},
}


def describe(export: Export) -> str:
    if not export.is_class:
        listed = [_signature(nth, each, None) for nth, each in enumerate(export.functions)]
        return json.dumps({"docs": "", "classes": [], "functions": listed})
    state, nothing = Type("bytes"), Type("none")

    def restorer(name: str, parameter: str, ty: Type) -> Function:
        return Function(
            name, name, "constructor", (Parameter(parameter, ty, False, False),), nothing, ""
        )

    functions = [
        *export.functions,
        Function(SAVE, SAVE, "method", (), state, ""),
        restorer(RESTORE, "state", state),
        restorer(RESHARD, "states", Type("list", (state,))),
    ]
    signatures = [_signature(nth, each, export.wit_name) for nth, each in enumerate(functions)]
    constructor, *methods, save, restore, reshard = signatures
    cls = {
        **{"name": export.wit_name, "interface": INTERFACE, "docs": export.docs},
        **{"constructor": constructor, "methods": methods},
        "snapshots": {
            "save": save,
            "restore": restore,
            "reshard": reshard if export.reshards else None,
        },
    }
    return json.dumps({"docs": "", "classes": [cls], "functions": []})


def _signature(index: int, function: Function, cls: str | None) -> dict[str, Any]:
    return {
        "index": index,
        "name": function.wit_name,
        "class": cls,
        "interface": INTERFACE,
        "role": function.role.capitalize(),
        "params": [_member(each.name, parameter_type(each)) for each in function.parameters],
        "result": {"Result": [_type(function.result), "String"]},
        "docs": function.docs,
    }


def _member(name: str, ty: Type) -> dict[str, Any]:
    return {"name": wit_name(name), "ty": _type(ty), "docs": ""}


def _type(ty: Type) -> Any:
    parts = list(map(_type, ty.parts))
    match ty.kind:
        case "record" | "enum":
            types = ty.parts or [Type("none")] * len(ty.members)
            members = list(map(_member, ty.members, types))
            return {
                ty.kind.capitalize(): {"name": ty.name, "docs": docs(ty.cls), "members": members}
            }
        case "option":
            return {"Option": parts[0]}
        case "tuple":
            return {"Tuple": parts}
        case "dict":
            return {"List": {"Tuple": parts}}
    return _PLAIN.get(ty.kind) or {"List": parts[0]}
