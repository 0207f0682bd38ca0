"""A loaded component."""

from __future__ import annotations

from typing import Any

from alongside import _native
from alongside._calls import object as objects
from alongside._calls import wit
from alongside._cluster.context import Context
from alongside._errors import InvalidArgumentError, UnknownNameError


class Component:
    """A component's classes, functions and records, as attributes in Python's own cases.

    `component["name"]` takes the guest's own name, and `component["interface#name"]` settles a
    clash between two interfaces.
    """

    # It has no public attributes of its own, so that every name is free for guests.

    def __init__(self, native: _native.Component, context: Context) -> None:
        self._native, self._context = native, context
        self._exports = wit.read_exports(native.exports())
        self._made: dict[object, Any] = {}
        self._records: dict[str, Any] = {}
        for signature in self._exports.signatures():
            for ty in (*(param.type for param in signature.params), signature.result):
                self._records |= context.records.declare(ty)
        self._classes = {wit.pascal_case(it.name): it.name for it in self._exports.classes}
        self._functions = {it.python_name: it.name for it in self._exports.functions}
        self.__doc__ = "\n\n".join(filter(None, [self._exports.docs, self._listing()]))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"'Component' object has no attribute {name!r}")
        if name in self._classes:
            found = self._class(self._classes[name])
        elif name in self._functions:
            found = self._function(self._functions[name])
        else:
            found = self._records.get(name) or self[name]
        vars(self)[name] = found
        return found

    def __getitem__(self, name: str) -> Any:
        bare = name.rpartition("#")[2]
        if "." in bare or _plain(bare) in map(_plain, self._functions.values()):
            return self._function(name)
        if _plain(bare) in map(_plain, self._classes.values()):
            return self._class(name)
        import difflib

        known = [*self._classes, *self._functions]
        nearest = difflib.get_close_matches(bare, known, n=1)
        hint = (
            f"did you mean `{nearest[0]}`?"
            if nearest
            else f"it exports {', '.join(known) or 'nothing'}"
        )
        raise UnknownNameError(f"the component has no class or function {name!r}\n  help: {hint}")

    def __dir__(self) -> list[str]:
        return sorted({*self._classes, *self._functions, *self._records})

    def __reduce__(self) -> Any:
        raise TypeError("a component cannot leave its process; load it there")

    def __repr__(self) -> str:
        return f"<alongside.Component with {', '.join([*self._classes, *self._functions])}>"

    __iter__ = None

    def _class(self, name: str) -> type[objects.Object]:
        try:
            identity = self._native.find_class(name, {}).identity()
        except InvalidArgumentError as error:
            raise UnknownNameError(str(error)) from None
        if identity not in self._made:
            declared = next(
                it for it in self._exports.classes if (it.interface, it.name) == identity
            )
            self._made[identity] = objects.define(self._context, self._native, declared)
        made: type[objects.Object] = self._made[identity]
        return made

    def _function(self, name: str) -> Any:
        try:
            identity = self._native.find_function(name, {}).identity()
        except InvalidArgumentError as error:
            raise UnknownNameError(str(error)) from None
        signatures = self._exports.signatures()
        found = next(it for it in signatures if (it.interface, it.class_name, it.name) == identity)
        return objects.function(self._context, self._native, found, {})

    def _listing(self) -> str:
        """What `help` shows of the exports."""
        lines = []
        for cls in self._exports.classes:
            arguments = cls.constructor.for_inspect() if cls.constructor else ""
            lines.append(f"class {wit.pascal_case(cls.name)}{arguments}")
            lines += [f"    {it.python_name}{it.for_inspect()}" for it in cls.methods]
        lines += [f"{it.python_name}{it.for_inspect()}" for it in self._exports.functions]
        return "\n".join(lines)


def _plain(name: str) -> str:
    return name.replace("-", "").replace("_", "").lower()
