"""The class that stands for a Python guest's: its methods, special methods and attributes."""

from __future__ import annotations

import functools
import keyword
import warnings
from typing import Any

from alongside import _native
from alongside._arrays import pytorch
from alongside._builder import exports
from alongside._calls.object import Object
from alongside._calls.stream import END
from alongside._cluster.device import Device
from alongside._colocated import is_colocated
from alongside._errors import InvalidArgumentError
from alongside._guests import typed
from alongside._guests.code import Code
from alongside._guests.declared import Declared
from alongside._guests.method import PythonMethod
from alongside._inside.interface import ATTRIBUTE, PACKED, Export


class PythonObject(Object):
    _constructor: Declared
    _declared: dict[str, Declared]
    """By their names in WIT."""
    _wit_names: dict[str, str]
    """By the names that the methods were written with."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        declared = self._constructor
        if declared.function.parameters == PACKED:
            args, kwargs = (declared.pack(args, kwargs, self._context),), {}
        else:
            kwargs = typed.with_defaults(declared.function, args, kwargs)
        self._native = self._native_class.create(self._context, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        """The method that a string names, or else the guest's own item."""
        is_method = isinstance(key, str) and key in self._wit_names
        if "__getitem__" in self._wit_names and not is_method:
            pytorch.register_array()
            return self._method("__getitem__")(key)
        return self._method(key)

    def _method(self, name: str) -> PythonMethod:
        plain = super()._method(self._wit_names.get(name, name))
        declared = self._declared[plain._origin.signature.name]
        single = isinstance(self._devices, Device)
        method = PythonMethod._wrapping(plain, declared, self._native, single)
        # Not this view itself, which will hold the method, or the two would outlive their last use.
        method._view = functools.partial(_view, type(self), self._native, self._devices)
        return method


def define(base: Any, export: Export, code: Code) -> type[Object]:
    """`base` is the class of the component, whose values are WIT's."""
    cls, (constructor, *functions) = export.definition, export.functions
    declared = {
        function.wit_name: Declared(function, getattr(cls, function.name, None), cls, code)
        for function in functions
    }
    written = [function for function in functions if "-" not in function.name]
    namespace: dict[str, Any] = {
        "__doc__": base.__doc__,
        "__module__": base.__module__,
        "_constructor": Declared(constructor, cls.__init__, cls, code),
        "_declared": declared,
        "_wit_names": {function.name: function.wit_name for function in written},
    }
    for method in base._class.methods:
        if method.python_name in vars(base):
            member = _Member(vars(base)[method.python_name], declared[method.name])
            name = member.declared.function.name
            namespace.setdefault(method.python_name, member)
            namespace[_reached_as(cls, name)] = (
                _special(name) if name in exports.SPECIAL else member
            )
    for name in exports.attributes(cls):
        namespace[_reached_as(cls, name)] = _Attribute(cls, name)
    if is_colocated(cls):
        namespace["__bool__"] = lambda _: True
    else:
        namespace["__setattr__"] = _set_known_attribute
        if hasattr(cls, "__enter__"):
            message = f"`with` closes the object, and does not call `{cls.__name__}.__enter__`"
            warnings.warn(message, stacklevel=4)

    def __init__(self: PythonObject, /, *args: Any, **kwargs: Any) -> None:
        PythonObject.__init__(self, *args, **kwargs)

    __init__.__doc__ = constructor.docs
    is_typed = constructor.parameters != PACKED
    vars(__init__).update(vars(base.__init__) if is_typed else {"__wrapped__": cls.__init__})
    namespace.pop("__getitem__", None)
    defined = type(cls.__name__, (PythonObject, base), {**namespace, "__init__": __init__})
    if hasattr(cls, "__iter__") and not hasattr(cls, "__getitem__"):
        pytorch.register_iterable(defined)
    return defined


def _reached_as(cls: type, name: str) -> str:
    if name not in _native.RESERVED and not keyword.iskeyword(name):
        return name
    if not is_colocated(cls) and name in ("close", "snapshot", "restore", "options", "on"):
        warnings.warn(
            f"`{name}` is Alongside's own on every object, so `{cls.__name__}.{name}` is `{name}_`",
            stacklevel=5,
        )
    return f"{name}_"


def _set_known_attribute(self: PythonObject, name: str, value: Any) -> None:
    if not name.startswith("_") and not any(name in vars(cls) for cls in type(self).__mro__):
        raise AttributeError(
            f"no method of `{type(self).__name__}` assigns to `self.{name}`, so it cannot be set "
            "from here\n  help: set it in a method"
        )
    object.__setattr__(self, name, value)


def _special(name: str) -> Any:
    def call(self: PythonObject, /, *args: Any, **kwargs: Any) -> Any:
        if name in ("__len__", "__contains__", "__bool__") and not isinstance(
            self._devices, Device
        ):
            raise InvalidArgumentError(
                f"{type(self).__name__}: `{name}` has one answer, so it needs one device\n"
                f'  help: name it with `on(device)`, or ask all with `obj["{name}"](...)`'
            )
        if (result := self._method(name)(*args, **kwargs)) is END:
            raise StopIteration
        return result

    return call


def _view(cls: type[Object], native: _native.Object, devices: Any) -> Object:
    view = object.__new__(cls)
    view._native, view._devices = native, devices
    return view


class _Member:
    """A method as its class holds it. Binding it is done once for each view."""

    def __init__(self, unbound: Any, declared: Declared) -> None:
        self._unbound, self.declared = unbound, declared
        self.__name__ = self.__qualname__ = unbound.__name__
        self.__doc__, self.__signature__ = unbound.__doc__, unbound.__signature__
        self._names: list[str] = []

    def __set_name__(self, owner: type, name: str) -> None:
        self._names.append(name)

    def __get__(self, instance: PythonObject | None, owner: type[Object]) -> Any:
        if instance is not None:
            bound = instance._method(self.declared.function.name)
            vars(instance).update(dict.fromkeys(self._names, bound))
            return bound
        if self.declared.function.role == "static":
            plain = self._unbound.__get__(None, owner)
            return PythonMethod._wrapping(plain, self.declared, None, single=False)
        return self

    def __call__(self, instance: PythonObject, /, *args: Any, **kwargs: Any) -> Any:
        return instance._method(self.declared.function.name)(*args, **kwargs)


class _Attribute:
    """A property or an attribute. Reading it, and setting it, are calls."""

    def __init__(self, cls: type, name: str) -> None:
        self._cls, self._name = cls, name

    def __get__(self, instance: PythonObject | None, owner: type[Object]) -> Any:
        on_class = getattr(self._cls, self._name, self)
        if instance is None or isinstance(on_class, type):
            return on_class
        return self._access(instance)

    def __set__(self, instance: PythonObject, value: Any) -> None:
        self._access(instance, value)

    def _access(self, instance: PythonObject, *value: Any) -> Any:
        label = f"{self._cls.__name__}.{self._name}"
        method = instance._method(ATTRIBUTE)._then(lambda native: native.labelled(label), None)
        method.__name__ = self._name
        return method(self._name, *value)
