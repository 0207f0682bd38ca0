"""Objects, and the Python class that stands for each of a component's."""

from __future__ import annotations

from collections.abc import Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from alongside import _native
from alongside._calls.method import Method, Options, Origin, as_tuple, merged
from alongside._calls.signatures import for_inspect, is_public
from alongside._calls.snapshot import Saved, Snapshotter, source
from alongside._calls.stream import StreamingMethod, returns_stream
from alongside._cluster.context import Context
from alongside._cluster.device import Device
from alongside._errors import InvalidArgumentError, UnknownNameError
from alongside._native import ClassSignature, Signature

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Self = TypeVar("_Self", bound="Object")


class Object:
    """A guest's class and its constructor's arguments, with an instance on each device that a call
    has reached. Its attributes are the guest's methods.

    Views from `on`, bound methods and pending calls all keep the object alive. When the last goes,
    it is removed from its devices.
    """

    # Every public name here is one that a guest's method cannot have, so there must be no more.
    _context: ClassVar[Context]
    _component: ClassVar[_native.Component]
    _class: ClassVar[ClassSignature]
    _options: ClassVar[Mapping[str, object]]
    _native_class: ClassVar[_native.Class]

    _native: _native.Object
    _devices: Device | tuple[Device, ...] | None = None

    @classmethod
    def options(cls: type[_Self], **options: Unpack[Options]) -> type[_Self]:
        """The same class, whose objects get these options.

        Args:
            timeout: The seconds for which the constructor, and each call, may run, sleep and do
                I/O. Waiting behind other guests does not count. There is none by default.
            memory_limit: The bytes that each instance may hold: 1 GiB by default, at most 4 GiB.
            read_dirs: Directories to read: the path on the host's machine, by the guest's path.
                It may be a URL instead: `s3://bucket/prefix`, `gs://…` or `az://…`.
            write_dirs: The same, to read and write.
            write_quota: The bytes that each of those may hold. By default there is no limit.
            scratch: Gives each instance a /tmp of its own, which may hold this many bytes.
            http: The origins that it may send requests to, such as `https://example.com`.
            env: Environment variables.
            restart: Whether a poisoned instance is constructed anew, by the first call that is
                submitted after its failure was reported.
            fresh: Whether every call gets a new instance.
        """
        settings = merged(cls._options, options)
        namespace = {
            "_options": settings,
            "_native_class": cls._component.find_class(cls._class.lookup_name, settings),
        }
        return type(
            cls.__name__, (cls,), {**namespace, "__doc__": cls.__doc__, "__module__": "alongside"}
        )

    @classmethod
    def restore(cls: type[_Self], saved: Saved) -> _Self:
        """A new object from a snapshot's bytes, or from the path of its file.

        Its first `on`, or else its first call, names all of its devices. Options are not saved, so
        give them again with `options(...).restore(saved)`; `restart` is refused.
        """
        restored = object.__new__(cls)
        restored._native = cls._native_class.restore(source(saved))
        return restored

    @property
    def snapshot(self) -> Snapshotter:
        """`snapshot()` gives every device's state as bytes, and `snapshot.submit()` a future."""
        return Snapshotter(self._native, self._context)

    def on(self: _Self, devices: Any) -> _Self:
        """A view of the same object, whose calls run on one device or on a list of them.

        The first `on`, or else the first call, also fixes the index, the count and the
        `per_device` values that the constructor sees on those devices.
        """
        ids = self._context.placement(devices)
        view = object.__new__(type(self))
        view._native = self._native.on(ids)
        view._devices = Device(ids) if isinstance(ids, int) else tuple(map(Device, ids))
        return view

    def close(self) -> None:
        """Removes the object from its devices, for all of its views, and waits. Calls already
        submitted finish first; then each sound instance runs its destructor. It can be repeated."""
        try:
            self._native.close()
        finally:
            self._context.log_output()

    def xla(self, **specs: Any) -> Any:
        """A named tuple of a handle and, for each method, `handle, result = fn(handle, *args)`,
        which works inside `jax.jit`. A method that returns tensors takes its specs by keyword.

        The object then lives until it is closed, or its cluster is.
        """
        from alongside._jax import xla

        return xla.build(self, specs)

    def __getitem__(self, name: str) -> Method:
        """The guest's method of this name, even if that is `close` or a keyword."""
        return self._method(name)

    def _method(self, name: str) -> Method:
        try:
            native = self._native.method(name)
        except InvalidArgumentError as error:
            raise UnknownNameError(str(error)) from None
        ids = None if self._devices is None else as_tuple(self._context.placement(self._devices))
        origin = Origin(self._context, native.signature(), ids)
        if returns_stream(origin.signature):
            return StreamingMethod._of(
                native, origin, self._native, isinstance(self._devices, Device)
            )
        return Method(native, origin)

    def __getattr__(self, name: str) -> Method:
        if name.startswith("_") or name in _native.RESERVED:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._method(name)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("an object cannot leave its process; load the component there")

    def __repr__(self) -> str:
        devices = self._devices
        ids = [device.id for device in devices] if isinstance(devices, tuple) else devices
        return f"<{type(self).__name__} {uid(self)}{'' if ids is None else f' on {ids}'}>"

    __iter__ = None


def uid(obj: Object) -> int:
    """An object's number, as `Cluster.instances` shows it. No other in this process has it."""
    return obj._native.uid()


class _Unbound:
    """A method as its class holds it. Binding it is done once for each view."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self.__name__ = self.__qualname__ = signature.python_name
        self.__doc__ = signature.docs
        self.__signature__ = for_inspect(signature, with_self=not signature.is_static)

    def __get__(self, instance: Object | None, owner: type[Object]) -> Any:
        if instance is not None:
            bound = vars(instance)[self.__name__] = instance[self._signature.name]
            return bound
        if self._signature.is_static:
            return function(owner._context, owner._component, self._signature, owner._options)
        return self

    def __call__(self, instance: Object, /, *args: Any, **kwargs: Any) -> Any:
        return instance[self._signature.name](*args, **kwargs)


def function(
    context: Context,
    component: _native.Component,
    signature: Signature,
    options: Mapping[str, object],
) -> Method:
    """A function or a static method."""
    native = component.find_function(signature.lookup_name, options)
    return Method(native, Origin(context, signature, None, component, options))


def define(
    context: Context, component: _native.Component, declared: ClassSignature
) -> type[Object]:
    """The Python class for one of a component's."""

    def __init__(self: Object, /, *args: Any, **kwargs: Any) -> None:
        self._native = self._native_class.create(context, args, kwargs)

    if declared.constructor:
        __init__.__doc__ = declared.constructor.docs
        vars(__init__)["__signature__"] = for_inspect(declared.constructor, with_self=True)
    namespace = {
        **{method.python_name: _Unbound(method) for method in filter(is_public, declared.methods)},
        "__init__": __init__,
        "__doc__": declared.docs,
        "__module__": "alongside",
        "_context": context,
        "_component": component,
        "_class": declared,
        "_options": {},
        "_native_class": component.find_class(declared.lookup_name, {}),
    }
    return type(declared.python_name, (Object,), namespace)
