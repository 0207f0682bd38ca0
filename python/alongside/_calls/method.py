"""Functions, and methods bound to their objects."""

from __future__ import annotations

import datetime
import inspect
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypedDict

from alongside import _native
from alongside._arrays.spec import ShapeDtypeStruct, leaves
from alongside._calls.future import Future
from alongside._calls.signatures import for_inspect
from alongside._cluster.context import Context
from alongside._errors import InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """What a guest may do. `Object.options` says what each means."""

    timeout: float | datetime.timedelta | None
    memory_limit: int | None
    read_dirs: Mapping[str, Path]
    write_dirs: Mapping[str, Path]
    write_quota: int | None
    scratch: int | None
    http: Sequence[str]
    env: Mapping[str, str]
    restart: bool
    fresh: bool


def merged(earlier: Mapping[str, object], more: Options) -> dict[str, object]:
    """Options as the native module takes them, with the later in place of the earlier."""

    def plain(value: object) -> object:
        if isinstance(value, datetime.timedelta):
            return value.total_seconds()
        return dict(value) if isinstance(value, Mapping) else value

    return {**earlier, **{name: plain(value) for name, value in more.items()}}


@dataclass(frozen=True)
class Origin:
    """Where a method came from, and what has been done to it since."""

    context: Context
    signature: _native.Signature
    devices: tuple[int, ...] | None = None
    # For a function: its component and options, and the steps that new options must repeat.
    component: _native.Component | None = None
    options: Mapping[str, object] | None = None
    steps: tuple[Callable[[_native.Callable], _native.Callable], ...] = ()


class Method(_native.Method):
    """A function of a component, or a method bound to its object.

    Calling it waits for the result: a list with a value for each device, or a bare value if a
    single device was named. All devices' tensors make one `Array`. Ctrl-C cancels the call.
    """

    __name__: str
    __qualname__: str
    _callable: _native.Callable
    _origin: Origin

    def __new__(cls, native: _native.Callable, origin: Origin) -> Method:
        context, signature = origin.context, origin.signature
        self = super().__new__(cls, native, context, origin.devices, context.events.native)
        self._callable, self._origin = native, origin
        self.__name__ = self.__qualname__ = signature.python_name
        self.__doc__ = signature.docs
        return self

    def __init__(self, native: _native.Callable, origin: Origin) -> None:
        pass

    def __get__(self, instance: object, owner: type | None = None) -> Method:
        # With this, `help` takes it for a routine, and shows its signature.
        return self

    @property
    def __signature__(self) -> inspect.Signature:
        return for_inspect(self._origin.signature)

    def submit(self, /, *args: Any, **kwargs: Any) -> Future:
        """Gives the call its place in the object's order, and returns without waiting for it.

        It waits only while the object, or its cluster, has too many calls or bytes outstanding.
        """
        return Future(self._submit(args, kwargs), self._origin.context)

    def on(self, devices: Any) -> Method:
        """The same method, run on one device or on a list of them."""
        ids = self._origin.context.placement(devices)
        return self._then(lambda native: native.on(ids), ids)

    def specialize(
        self,
        *,
        in_specs: Any = None,
        out_specs_fn: Callable[..., Any] | None = None,
        devices: Any = None,
    ) -> Method:
        """A new method on the same object, with more that is fixed. Each field can be set once.

        Args:
            in_specs: What the tensor arguments must be: a spec for each, in order or by name.
                Anything with a shape and a dtype is a spec, and one with no sharding accepts any.
            out_specs_fn: Takes a `ShapeDtypeStruct` for each tensor argument, and gives a spec for
                each tensor of the result. One with no sharding is split along its first axis.
                With this, a future's arrays can be passed on before they are ready.
            devices: Where the calls run.
        """
        context, signature = self._origin.context, self._origin.signature

        def out_specs(given: list[_native.Spec]) -> list[_native.Spec]:
            assert out_specs_fn is not None
            specs = out_specs_fn(*map(ShapeDtypeStruct._wrap, given))
            return [context.spec(spec) for spec in leaves(specs, signature.success.members)]

        if out_specs_fn is not None and not callable(out_specs_fn):
            raise InvalidArgumentError(f"`out_specs_fn` must be a function, not {out_specs_fn!r}")
        expected = None
        if in_specs is not None:
            expected = [context.spec(spec) for spec in leaves(in_specs, signature.params)]
        ids = None if devices is None else context.placement(devices)

        def step(native: _native.Callable) -> _native.Callable:
            # The collector cannot see a native reference, so only this step keeps the function.
            promise = None if out_specs_fn is None else weakref.proxy(out_specs)
            return native.specialize(expected, promise, ids)

        return self._then(step, ids)

    def options(self, **options: Unpack[Options]) -> Method:
        """The same function, with the options that `Object.options` describes.

        A component's functions with equal options share one instance on each device.
        """
        origin = self._origin
        if origin.component is None:
            raise InvalidArgumentError(
                "a method has its object's options\n"
                "  help: set them on the class, as in `component.Class.options(...)(arguments)`"
            )
        settings = merged(origin.options or {}, options)
        native = origin.component.find_function(origin.signature.lookup_name, settings)
        for step in origin.steps:
            native = step(native)
        return Method(native, replace(origin, options=settings))

    def _to_wit(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The user's arguments as the WIT signature takes them. They may hold JAX's tracers."""
        return args, kwargs

    def _from_wit(self, result: Any, single: bool) -> Any:
        """The user's value for a WIT result. Unless `single`, a part with no tensor lists each
        device's. A traced result is always `single`, as its numbers are stacked in arrays."""
        return result

    def _then(
        self,
        step: Callable[[_native.Callable], _native.Callable],
        ids: int | tuple[int, ...] | None,
    ) -> Method:
        origin = self._origin
        devices = origin.devices if ids is None else as_tuple(ids)
        return Method(
            step(self._callable), replace(origin, devices=devices, steps=(*origin.steps, step))
        )

    def __reduce__(self) -> Any:
        raise TypeError("a method cannot leave its process; load the component there")

    def __repr__(self) -> str:
        return f"<alongside.Method {self.__name__}{self.__signature__}>"


def as_tuple(ids: int | tuple[int, ...]) -> tuple[int, ...]:
    """One device's id, or several, as several."""
    return (ids,) if isinstance(ids, int) else ids
