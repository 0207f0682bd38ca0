"""What any class or function exports. Where WIT cannot describe a part, that crosses as data."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import itertools
from collections.abc import Iterator
from typing import Any

from alongside._builder import derive, source, world
from alongside._builder.errors import BuildError
from alongside._colocated import is_colocated
from alongside._inside import interface
from alongside._inside.interface import DATA, PACKED, Export, Function, Parameter, Type

SPECIAL = (
    *("__call__", "__iter__", "__next__", "__len__", "__contains__", "__bool__"),
    *("__getitem__", "__setitem__", "__delitem__"),
)
"""The special methods that are exported."""

_NOTHING = Type("none")


def export(definition: Any, *, typed: bool = True) -> Export:
    """Unless `typed`, all of its values cross as data."""
    name = getattr(definition, "__name__", "function")
    wit_name = _wit_name(name, {"tensor"})
    is_marked = is_colocated(definition)
    reader = derive.Reader(definition, converts=is_marked) if typed else None
    if inspect.isclass(definition):
        derive.check_reshard_hook(definition)
        functions = [_constructor(definition, reader), *_methods(definition, wit_name, reader)]
        if attributes(definition):
            functions.append(_built_in(interface.ATTRIBUTE, "method", PACKED, DATA))
    else:
        functions = [_function(definition, name, wit_name, "function", reader)]
        if not is_marked:
            functions.append(_built_in(interface.RUN, "function", PACKED, DATA))
    if any(function.result == DATA for function in functions):
        role = "static" if inspect.isclass(definition) else "function"
        stream = (Parameter("id", Type("int"), False, False),)
        functions.append(_built_in(interface.NEXT, role, stream, DATA))
        functions.append(_built_in(interface.CLOSE_STREAM, role, stream, _NOTHING))
    docs = derive.docs(definition) if inspect.isclass(definition) else ""
    made = Export(definition, wit_name, tuple(functions), docs)
    try:
        world.wit([made])
    except BuildError:  # Two of its types, or two parameters, would have one name.
        if not typed:
            raise
        return export(definition, typed=False)
    return made


def attributes(cls: type) -> list[str]:
    """The public names of its objects that are not methods, as far as its code shows them."""
    names = [name for name, member in _members(cls).items() if _role(member) is None]
    names += getattr(cls, "__dataclass_fields__", ())
    for base in cls.__mro__:
        for function in source.functions_of(base):
            steps = list(dis.get_instructions(function))
            receiver = function.__code__.co_varnames[:1]
            for before, step in itertools.pairwise(steps):
                # Since 3.13, one instruction may load two variables.
                loaded = before.argval[-1:] if type(before.argval) is tuple else (before.argval,)
                if step.opname == "STORE_ATTR" and loaded == receiver:
                    names.append(step.argval)
    methods = {name for name, member in _members(cls).items() if _role(member)}
    return [name for name in dict.fromkeys(names) if name[0] != "_" and name not in methods]


def _members(cls: type) -> dict[str, Any]:
    return {key: item for base in reversed(cls.__mro__[:-1]) for key, item in vars(base).items()}


def _role(member: Any) -> str | None:
    if isinstance(member, staticmethod | classmethod):
        return "static"
    is_method = callable(member) and not inspect.isclass(member)
    is_bound_later = isinstance(member, functools.partialmethod | functools.singledispatchmethod)
    return "method" if is_method or is_bound_later else None


def _constructor(cls: Any, reader: derive.Reader | None) -> Function:
    takes_nothing = cls.__init__ is object.__init__ and cls.__new__ is object.__new__
    if takes_nothing:
        return Function("__init__", "constructor", "constructor", (), _NOTHING, "")
    reader = reader if inspect.isfunction(inspect.unwrap(cls.__init__)) else None
    return _function(cls.__init__, "__init__", "constructor", "constructor", reader)


def _methods(cls: Any, own_name: str, reader: derive.Reader | None) -> Iterator[Function]:
    members = _members(cls)
    taken = {own_name, interface.SAVE, interface.RESTORE, interface.RESHARD}
    for name, member in members.items():
        if not name.startswith("_") and (role := _role(member)):
            yield _function(getattr(cls, name), name, _wit_name(name, taken), role, reader)
    for name in SPECIAL:
        # Python also iterates by index.
        if members.get(name, name == "__iter__" and members.get("__getitem__")):
            function = members.get(name, iter)
            typed = reader if name == "__call__" else None
            yield _function(function, name, _wit_name(name, taken), "method", typed)


def _function(
    function: Any, name: str, wit_name: str, role: Any, reader: derive.Reader | None
) -> Function:
    parameters, result = PACKED, _NOTHING if role == "constructor" else DATA
    if reader is not None and reader.can_read(function):
        with contextlib.suppress(BuildError):
            if role != "constructor" and not reader.streams(function):
                result = reader.result(function, name)
            if result != DATA:  # A jitted call says with its arguments what it expects of data.
                parameters = reader.parameters(function, name, role)
    docs = derive.docs(function) if inspect.isroutine(function) else ""
    return Function(name, wit_name, role, parameters, result, docs)


def _built_in(name: str, role: Any, parameters: tuple[Parameter, ...], result: Type) -> Function:
    return Function(name, name, role, parameters, result, "")


def _wit_name(name: str, taken: set[str]) -> str:
    """A name in WIT that is like `name`, and unlike all that are `taken`, which it is added to."""
    try:
        chosen = derive.wit_name(name)
    except BuildError:
        chosen = "lambda" if name == "<lambda>" else "unnamed"
    while chosen.replace("-", "") in {each.replace("-", "") for each in taken}:
        chosen += "-too"
    taken.add(chosen)
    return chosen
