"""A loaded component."""

from __future__ import annotations

from typing import Any

from alongside import _native
from alongside._calls import object as objects
from alongside._calls.signatures import for_inspect, is_public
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
        self._made: dict[str, type[objects.Object]] = {}
        classes, functions = native.classes(), native.functions()
        self._classes = {cls.python_name: cls.name for cls in classes}
        self._functions = {function.python_name: function.name for function in functions}
        self._records: dict[str, Any] = {}
        of_classes = [method for cls in classes for method in (cls.constructor, *cls.methods)]
        for signature in filter(None, [*functions, *of_classes]):
            for ty in (*(param.type for param in signature.params), signature.result):
                self._records |= context.records.declare(ty)
        self.__doc__ = "\n\n".join(filter(None, [native.docs(), _listing(classes, functions)]))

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
        if "." in bare or _native.find_name([*self._functions.values()], bare) is not None:
            return self._function(name)
        if _native.find_name([*self._classes.values()], bare) is not None:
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

    def __deepcopy__(self, memo: object) -> Component:
        """Gymnasium's registry copies its keywords, and a copy must lead to the same hosts."""
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a component cannot leave its process; load it there")

    def __repr__(self) -> str:
        return f"<alongside.Component with {', '.join([*self._classes, *self._functions])}>"

    __iter__ = None

    def _class(self, name: str) -> type[objects.Object]:
        try:
            found = self._native.find_class(name, {}).signature()
        except InvalidArgumentError as error:
            raise UnknownNameError(str(error)) from None
        if found.lookup_name not in self._made:
            self._made[found.lookup_name] = objects.define(self._context, self._native, found)
        return self._made[found.lookup_name]

    def _function(self, name: str) -> Any:
        try:
            found = self._native.find_function(name, {}).signature()
        except InvalidArgumentError as error:
            raise UnknownNameError(str(error)) from None
        return objects.function(self._context, self._native, found, {})


def _listing(classes: list[_native.ClassSignature], functions: list[_native.Signature]) -> str:
    """What `help` shows of the exports."""
    lines = []
    for cls in classes:
        arguments = for_inspect(cls.constructor) if cls.constructor else ""
        lines.append(f"class {cls.python_name}{arguments}")
        methods = filter(is_public, cls.methods)
        lines += [f"    {method.python_name}{for_inspect(method)}" for method in methods]
    lines += [f"{function.python_name}{for_inspect(function)}" for function in functions]
    return "\n".join(lines)
