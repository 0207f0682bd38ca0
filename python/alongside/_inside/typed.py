"""A standalone component's own WIT, for hosts that do not know the interpreter's interface.

componentize-py calls these classes. They turn its values into the plain form of `values`, and back.
"""

from __future__ import annotations

import array
import dataclasses
import functools
import importlib
import keyword
import weakref
from collections.abc import Callable
from typing import Any

from alongside._inside import server, values
from alongside._inside.bindings import runtime
from alongside._inside.interface import RESHARD, RESTORE, SAVE, Export, Function, Type
from alongside._inside.tracebacks import report

_BYTES = Type("bytes")


def serve(exports: list[Export]) -> dict[str, type]:
    """The classes that the app's module must hold, by their names."""
    classes = {
        _class_name(export.wit_name): _resource(export) for export in exports if export.is_class
    }
    functions = {
        _member_name(function.wit_name): staticmethod(
            functools.partial(_call, function.wit_name, _parameters(function), None)
        )
        for export in exports
        if not export.is_class
        for function in export.functions
    }
    return {**classes, "AlongsideExports": type("AlongsideExports", (), functions)}


def _resource(export: Export) -> type:
    def method(name: str, types: list[Type]) -> Callable[..., Any]:
        def call(owner: Any, *arguments: Any) -> Any:
            receiver = getattr(owner, "_object", None)
            return _call(f"{export.wit_name}.{name}", types, receiver, *arguments)

        return call

    def restorer(name: str, state: Type) -> Any:
        def restore(resource: type, saved: Any) -> Any:
            made: Any = object.__new__(resource)
            made._object = method(name, [state])(None, saved)
            return made

        return classmethod(restore)

    def construct(self: Any, *arguments: Any) -> None:
        self._object = method("constructor", _parameters(export.functions[0]))(None, *arguments)

    members: dict[str, Any] = {
        "__init__": construct,
        SAVE: method(SAVE, []),
        RESTORE: restorer(RESTORE, _BYTES),
        RESHARD: restorer(RESHARD, Type("list", (_BYTES,))),
    }
    for function in export.functions[1:]:
        call = method(function.wit_name, _parameters(function))
        members[function.wit_name] = classmethod(call) if function.role == "static" else call
    return type(export.definition.__name__, (), {_member_name(k): v for k, v in members.items()})


def _parameters(function: Function) -> list[Type]:
    return [parameter.type for parameter in function.parameters]


def _call(path: str, types: list[Type], receiver: Any, *arguments: Any) -> Any:
    try:
        server.wake()
        target, result = server.targets[path]
        given: list[Any] = []
        plain = [_to_plain(ty, value, given) for ty, value in zip(types, arguments, strict=True)]
        value = server.invoke(target, receiver, plain, given)
        if result is None:
            return value
        if result.kind == "bytes" and type(value) is bytes:
            return value
        returned: list[Any] = []
        return _from_plain(result, values.encode(result, value, returned), returned)
    except BaseException as error:
        text = report(error)
    finally:
        server.flush()
    raise importlib.import_module("componentize_py_types").Err(text)


def _to_plain(ty: Type, value: Any, handles: list[Any]) -> Any:
    match ty.kind:
        case _ if value is None:
            return None
        case "option":
            return _to_plain(ty.parts[0], value, handles)
        case "tensor" | "ndarray":
            value.finalizer.detach()
            handles.append(runtime.Handle.adopt(value.handle))
            return len(handles) - 1
        case "enum":
            return value.value
        case "record":
            fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
            return _to_plain(Type("tuple", ty.parts), fields, handles)
        case "tuple":
            return [_to_plain(*pair, handles) for pair in zip(ty.parts, value, strict=True)]
        case "dict":
            return [_to_plain(Type("tuple", ty.parts), pair, handles) for pair in value]
        case kind if kind in values.COLLECTIONS:
            if code := values.PACKED.get(ty.parts[0].kind):
                return array.array(code, value).tobytes()
            return [_to_plain(ty.parts[0], item, handles) for item in value]
    return value


def _from_plain(ty: Type, value: Any, handles: list[Any]) -> Any:
    match ty.kind:
        case _ if value is None:
            return None
        case "option":
            return _from_plain(ty.parts[0], value, handles)
        case "tensor" | "ndarray":
            tensor = object.__new__(importlib.import_module("wit_world.imports.arrays").Tensor)
            tensor.handle = handles[value].release()
            tensor.finalizer = weakref.finalize(tensor, int)  # The bindings detach it.
            return tensor
        case "bytes":
            return values.read_bytes(value, handles)
        case "enum":
            return _generated(ty.name)(value)
        case "record":
            return _generated(ty.name)(*_from_plain(Type("tuple", ty.parts), value, handles))
        case "tuple":
            return tuple(_from_plain(*pair, handles) for pair in zip(ty.parts, value, strict=True))
        case "dict":
            return [_from_plain(Type("tuple", ty.parts), pair, handles) for pair in value]
        case kind if kind in values.COLLECTIONS:
            if code := values.PACKED.get(ty.parts[0].kind):
                return memoryview(values.read_bytes(value, handles)).cast(code).tolist()
            return [_from_plain(ty.parts[0], item, handles) for item in value]
    return value


def _generated(wit_name: str) -> Any:
    exports = importlib.import_module("wit_world.exports.alongside_exports")
    return getattr(exports, _class_name(wit_name))


def _class_name(wit_name: str) -> str:
    """What componentize-py calls a type."""
    return "".join(word.capitalize() for word in wit_name.split("-"))


def _member_name(wit_name: str) -> str:
    name = wit_name.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name
