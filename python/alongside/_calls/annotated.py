"""A colocated class or function once it is loaded, whose results follow its annotations."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from alongside import _native
from alongside._builder import signatures
from alongside._builder.derive import derive, wit_name
from alongside._builder.errors import BuildError
from alongside._builder.guest import Guest
from alongside._builder.progress import progress
from alongside._calls.component import Component
from alongside._calls.future import Future
from alongside._calls.method import Method
from alongside._calls.object import Object
from alongside._cluster.cluster import HostSettings
from alongside._cluster.context import Context
from alongside._cluster.device import Device
from alongside._errors import InvalidComponentError
from alongside._inside.interface import Export, Function, Type
from alongside._inside.values import COLLECTIONS
from alongside._packages.cache import default_cache

# The kinds that WIT has no exact form for.
_CONVERTED = ("dict", "record", "enum", "run", "set", "frozenset")


def load(definition: Any, settings: HostSettings, context: Context) -> Any:
    cache = settings.get("cache_directory", default_cache())
    try:
        export = derive(definition)
        native = _load(export, None if cache is None else Path(cache), context.native)
    except BuildError as error:
        raise InvalidComponentError(str(error)) from None
    loaded = Component(native, context)[export.wit_name]
    if export.is_class:
        return _annotated_class(loaded, export)
    return _Method.of(loaded, export.functions[0], single=False)


def _load(export: Export, cache: Path | None, cluster: _native.Cluster) -> _native.Component:
    guest = Guest([export], cache)
    with progress("Loading") as shown:
        # An older host needs the guest built into its interpreter, and so built after each edit.
        binds = cluster.can_bind()
        built = guest.image(shown) if binds else guest.standalone(shown)
        shown.go_on("Compiling")
        loaded = cluster.load_bytes(built)
    return loaded.bind(signatures.describe(export), guest.program) if binds else loaded


def _annotated_class(base: Any, export: Export) -> type[Object]:
    constructor, *members = export.functions
    functions = {it.wit_name: it for it in members}

    def __init__(self: Object, /, *args: Any, **kwargs: Any) -> None:
        base.__init__(self, *args, **_with_defaults(constructor, args, kwargs))

    def __getitem__(self: Object, name: str) -> Method:
        method: Method = base.__getitem__(self, name)
        function = functions.get(method._origin.signature.name)
        single = isinstance(self._devices, Device)
        return method if function is None else _Method.of(method, function, single)

    vars(__init__).update(vars(base.__init__))
    namespace = {
        "__init__": __init__,
        "__getitem__": __getitem__,
        "__doc__": base.__doc__,
        "__module__": base.__module__,
    }
    for method in base._class.methods:
        if method.is_static and method.name in functions:
            namespace[method.python_name] = _Static(
                base, method.python_name, functions[method.name]
            )
    return type(base.__name__, (base,), namespace)


class _Static:
    def __init__(self, base: Any, name: str, function: Function) -> None:
        self._unbound, self._function = vars(base)[name], function

    def __get__(self, instance: Object | None, owner: type[Object]) -> Any:
        method = self._unbound.__get__(instance, owner)
        return _Method.of(method, self._function, single=False) if instance is None else method


class _Method(Method):
    _function: Function
    _single: bool

    @classmethod
    def of(cls, plain: Method, function: Function, single: bool) -> Any:
        self: Any = cls(plain._callable, plain._origin)
        self._function, self._single = function, single
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = super().__call__(*args, **_with_defaults(self._function, args, kwargs))
        return _convert(self._function.result, result, self._single)

    def submit(self, /, *args: Any, **kwargs: Any) -> Future:
        native = self._submit(args, _with_defaults(self._function, args, kwargs))
        future = _Future(native, self._origin.context)
        future._type, future._single = self._function.result, self._single
        return future

    def options(self, **options: Any) -> Any:
        return self.of(super().options(**options), self._function, self._single)

    def _then(
        self,
        step: Callable[[_native.Callable], _native.Callable],
        ids: int | tuple[int, ...] | None,
    ) -> Any:
        single = self._single if ids is None else isinstance(ids, int)
        return self.of(super()._then(step, ids), self._function, single)


class _Future(Future):
    _type: Type
    _single: bool

    def result(self, timeout: float | None = None) -> Any:
        return _convert(self._type, super().result(timeout), self._single)

    def per_device(self, timeout: float | None = None) -> list[Any]:
        each = super().per_device(timeout)
        return [it if isinstance(it, Exception) else _convert(self._type, it, True) for it in each]

    def gather(self, timeout: float | None = None) -> list[Any]:
        return [_convert(self._type, it, True) for it in super().gather(timeout)]


def _with_defaults(
    function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """`kwargs`, with WIT's `none` for each optional parameter that was left out."""
    rest = function.parameters[len(args) :]
    return {it.name: None for it in rest if it.has_default or it.type.kind == "option"} | kwargs


def _convert(ty: Type, value: Any, single: bool) -> Any:
    """A result as it was annotated. Unless `single`, a part with no tensor lists each device's."""
    if value is None or not ty.holds(*_CONVERTED):
        return value
    if not single and not ty.holds("tensor", "ndarray"):
        return [_convert(ty, it, True) for it in value]
    match ty.kind:
        case "enum":
            return next(ty.cls[it] for it in ty.members if wit_name(it) == value)
        case "option":
            return _convert(ty.parts[0], value, single)
        case "tuple" | "record":
            parts = [_convert(part, it, single) for part, it in zip(ty.parts, value, strict=True)]
            return tuple(parts) if ty.kind == "tuple" else ty.record(parts)
        case "dict":
            pairs = [_convert(Type("tuple", ty.parts), it, single) for it in value]
            if single:
                return dict(pairs)
            # Arrays join by position, so devices whose keys differ have no one dict.
            agree = all(key == keys[0] for keys, _ in pairs for key in keys)
            return {keys[0]: it for keys, it in pairs} if agree else pairs
    return COLLECTIONS[ty.kind](_convert(ty.parts[0], it, single) for it in value)
