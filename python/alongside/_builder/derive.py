"""Types in WIT, from annotations."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import re
import sys
import types
import typing
from collections import abc
from typing import Any

from alongside._builder.errors import BuildError
from alongside._builder.origins import origin as origin_of
from alongside._inside.interface import RESHARD_HOOK, Export, Function, Parameter, Type
from alongside._inside.tensor import Tensor

_PLAIN = {bool: "bool", int: "int", float: "float", str: "str", bytes: "bytes", Tensor: "tensor"}
_COLLECTIONS: dict[Any, str] = {
    **dict.fromkeys([list, abc.Sequence, abc.Iterable, abc.Collection], "list"),
    **{set: "set", frozenset: "frozenset"},
}
_SUPPORTED = (
    "use bool, int, float, str, bytes, np.ndarray, alongside.Tensor, a dataclass or an enum, "
    "or list[T], set[T], tuple[A, B], dict[K, V] or T | None of those"
)


def wit_name(name: str) -> str:
    """`RunningStats` and `running_stats` are both `running-stats`."""
    split = re.sub(
        r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name
    )
    kebab = "-".join(filter(None, split.lower().split("_")))
    if not re.fullmatch(r"[a-z][a-z0-9-]*", kebab):
        raise BuildError(f"`{name}` cannot be exported", "use ASCII, and start with a letter")
    return kebab


def docs(definition: Any) -> str:
    """Its docstring, unless that is one that `dataclass`, `NamedTuple` or `Enum` made up."""
    text = inspect.cleandoc(definition.__doc__ or "")
    made_up = f"{getattr(definition, '__name__', '')}(", "An enumeration."
    return "" if text.startswith(made_up) else text


def derive(definition: Any) -> Export:
    """What a class or a function exports from a standalone component, where all has a type."""
    reader = Reader(definition, converts=True)
    name = definition.__name__
    if not inspect.isclass(definition):
        function = reader.function(definition, name, name, "function")
        return Export(definition, function.wit_name, (function,), "")

    functions = [reader.constructor(definition)]
    members = {key: it for base in reversed(definition.__mro__) for key, it in vars(base).items()}
    for key, member in members.items():
        is_static = isinstance(member, staticmethod | classmethod)
        if key.startswith("_") or inspect.isclass(member):
            continue
        if is_static or (callable(member) and inspect.isfunction(inspect.unwrap(member))):
            role = "static" if is_static else "method"
            functions.append(reader.function(getattr(definition, key), key, f"{name}.{key}", role))
    check_reshard_hook(definition)
    return Export(definition, wit_name(name), tuple(functions), docs(definition))


def check_reshard_hook(cls: type) -> None:
    hook = inspect.getattr_static(cls, RESHARD_HOOK, None)
    if not isinstance(hook, staticmethod | classmethod | None):
        problem = f"`{cls.__name__}.{RESHARD_HOOK}` has no instance"
        raise BuildError(problem, "make it a `@classmethod`")


class Reader:
    """Reads the annotations of one class or function.

    Args:
        converts: Whether a value may become another kind of thing, as a generator or a subclass
            of a dataclass does. If not, annotations that allow such values have no type.
    """

    def __init__(self, definition: Any, *, converts: bool) -> None:
        _, self._globals, enclosing = origin_of(definition)
        self._module = getattr(definition, "__module__", None)
        named = {name: value for name, value in enclosing.items() if _is_type(value)}
        self._locals = {**named, getattr(definition, "__name__", ""): definition}
        self._converts = converts
        self._open: list[type] = []

    def can_read(self, function: Any) -> bool:
        """Whether its annotations are known to describe it. A decorator may have changed it."""
        plain = getattr(function, "__func__", function) if inspect.ismethod(function) else function
        if self._converts:
            return inspect.isfunction(inspect.unwrap(plain))
        return inspect.isfunction(plain) and not hasattr(plain, "__wrapped__")

    def streams(self, function: Any) -> bool:
        is_generator = inspect.isgeneratorfunction(function) and not self._converts
        return is_generator or inspect.isasyncgenfunction(function)

    def constructor(self, cls: Any) -> Function:
        if cls.__init__ is object.__init__:
            return Function("__init__", "constructor", "constructor", (), Type("none"), "")
        return self.function(cls.__init__, "__init__", f"{cls.__name__}.__init__", "constructor")

    def function(self, function: Any, name: str, where: str, role: Any) -> Function:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise BuildError(f"`{where}` is `async`", "make it a plain `def`; callers can `submit`")
        parameters = self.parameters(function, where, role)
        if role == "constructor":
            return Function(name, role, role, parameters, Type("none"), docs(function))
        result = self.result(function, where)
        return Function(name, wit_name(name), role, parameters, result, docs(function))

    def parameters(self, function: Any, where: str, role: str) -> tuple[Parameter, ...]:
        declared = list(inspect.signature(function).parameters.values())
        has_receiver = role in ("constructor", "method")
        if has_receiver and declared and declared[0].kind is not inspect.Parameter.VAR_POSITIONAL:
            del declared[0]
        return tuple(self._parameter(each, function, where) for each in declared)

    def result(self, function: Any, where: str) -> Type:
        signature = inspect.signature(function)
        if signature.return_annotation is signature.empty:
            raise BuildError(
                f"`{where}` has no annotation for its result",
                "add one, such as `-> None`; a method whose name starts with `_` is not exported",
            )
        place = f"the result of `{where}`"
        result = self.resolve(signature.return_annotation, function, place)
        return Type("none") if result is type(None) else self._type(result, place)

    def _parameter(self, parameter: inspect.Parameter, function: Any, where: str) -> Parameter:
        name, default = parameter.name, parameter.default
        place = f"the parameter `{name}` of `{where}`"
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise BuildError(f"{place} takes any number of arguments", "take a list or a dict")
        if parameter.annotation is parameter.empty:
            raise BuildError(f"{place} has no annotation", f"add one, such as `{name}: int`")
        ty = self._type(self.resolve(parameter.annotation, function, place), place)
        has_default = default is not parameter.empty
        positional_only = parameter.kind is parameter.POSITIONAL_ONLY
        if has_default and default is not None and (ty.kind == "option" or positional_only):
            raise BuildError(
                f"{place} cannot have the default {default!r}: it is optional or positional-only",
                "give it the default `None`, or no default",
            )
        if default is None:
            ty = ty if ty.kind == "option" else Type("option", (ty,))
        return Parameter(name, ty, has_default and default is not None, positional_only)

    def resolve(self, annotation: Any, owner: Any, place: str) -> Any:
        """Evaluates the strings in an annotation, where its function or class was written."""
        if owner.__module__ == self._module:
            scopes = self._globals, self._locals
        else:
            scopes = vars(inspect.getmodule(owner) or typing), {}
        holder = types.SimpleNamespace(__annotations__={"it": annotation})
        try:
            return typing.get_type_hints(holder, *scopes)["it"]
        except Exception as error:
            raise BuildError(
                f"the annotation of {place} cannot be evaluated: {error}",
                "define or import its names in the module, and not under `TYPE_CHECKING`",
            ) from None

    def _type(self, annotation: Any, place: str) -> Type:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)

        def of(kind: str, parts: abc.Iterable[Any]) -> Type:
            return Type(kind, tuple(self._type(it, place) for it in parts))

        if isinstance(annotation, typing.NewType):
            return self._type(annotation.__supertype__, place)
        if type(annotation).__name__ == "TypeAliasType":
            return self._type(annotation.__value__, place)
        if type(origin).__name__ == "TypeAliasType":
            return self._type(origin.__value__[arguments], place)
        if (numpy := sys.modules.get("numpy")) and (origin or annotation) is numpy.ndarray:
            return Type("ndarray")
        if not self._converts and _allows_other_kinds(origin or annotation):
            raise BuildError(f"{place} allows values of several kinds", _SUPPORTED)
        if origin is None and inspect.isclass(annotation):
            if annotation in _PLAIN:
                return Type(_PLAIN[annotation])
            if issubclass(annotation, enum.Enum) and not issubclass(annotation, enum.Flag):
                return self._named("enum", annotation, (), [it.name for it in annotation])
            if dataclasses.is_dataclass(annotation) or hasattr(annotation, "_fields"):
                return self._record(annotation)
        elif origin in (typing.Union, types.UnionType):
            if len(arguments) == 2 and type(None) in arguments:
                return of("option", [it for it in arguments if it is not type(None)])
        elif origin is tuple and arguments:
            return of("run", arguments[:1]) if ... in arguments else of("tuple", arguments)
        elif origin in (dict, abc.Mapping) and len(arguments) == 2:
            return of("dict", arguments)
        elif origin in _COLLECTIONS and len(arguments) == 1:
            return of(_COLLECTIONS[origin], arguments)
        shown = inspect.formatannotation(annotation)
        raise BuildError(f"{place} has the type `{shown}`, which cannot cross", _SUPPORTED)

    def _record(self, cls: Any) -> Type:
        if cls in self._open:
            raise BuildError(f"`{cls.__name__}` contains itself", "use indices into a list")
        self._open.append(cls)
        is_dataclass = dataclasses.is_dataclass(cls)
        names = [it.name for it in dataclasses.fields(cls)] if is_dataclass else cls._fields
        parts = []
        for name in names:
            place = f"the field `{name}` of `{cls.__name__}`"
            owner = next((it for it in cls.__mro__ if name in inspect.get_annotations(it)), None)
            if owner is None:
                raise BuildError(f"{place} has no annotation", "use `typing.NamedTuple`")
            annotation = self.resolve(inspect.get_annotations(owner)[name], owner, place)
            parts.append(self._type(annotation, place))
        self._open.pop()
        return self._named("record", cls, tuple(parts), names)

    def _named(self, kind: str, cls: type, parts: tuple[Type, ...], members: list[str]) -> Type:
        if not members:
            raise BuildError(f"`{cls.__name__}` has no members", "give it at least one")
        return Type(kind, parts, cls, wit_name(cls.__name__), tuple(members))


def _is_type(value: Any) -> bool:
    return inspect.isclass(value) or type(value).__module__ in ("typing", "types")


def _allows_other_kinds(cls: Any) -> bool:
    if dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"):
        return bool(type.__subclasses__(cls)) or hasattr(cls, "__post_init__")
    return getattr(cls, "__module__", "") == abc.__name__
