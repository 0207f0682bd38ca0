"""The controller's view of all devices."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypedDict, TypeVar, overload

from alongside import _native
from alongside._arrays import tensors
from alongside._arrays.array import Array
from alongside._arrays.sharding import lengths
from alongside._builder.progress import progress
from alongside._calls.component import Component
from alongside._calls.method import Path
from alongside._cluster.context import Context
from alongside._cluster.device import Device
from alongside._cluster.events import dispatcher
from alongside._cluster.reports import Gpu, Instance, Traffic, Usage
from alongside._errors import InvalidArgumentError
from alongside._jax import keys
from alongside._jax.detect import cuda_ordinal, is_foreign, is_jax

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from alongside._guests.typing import ClassOf, LoadedClass, LoadedFunction

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class HostSettings(TypedDict, total=False):
    """An embedded host's settings. Sizes are in bytes. See docs/reference/limits.md."""

    cache_directory: Path | None
    allow_read: Sequence[Path]
    allow_write: Sequence[Path]
    allow_http: Sequence[str]
    max_instances: int
    max_guest_memory: int
    max_array_memory: int
    max_component_size: int
    max_message_size: int
    max_list_items: int
    max_nesting: int


class Cluster:
    """The devices of a job, from `local`, `beside` or `connect`.

    It closes at the end of a `with` block, when nothing refers to it or to anything made from it,
    or when the interpreter exits.
    """

    _context: Context
    _settings: HostSettings

    def __init__(self) -> None:
        raise TypeError("use `Cluster.local`, `Cluster.beside` or `Cluster.connect`")

    @classmethod
    def local(cls, devices: int | Literal["gpu"] = 1, **settings: Unpack[HostSettings]) -> Cluster:
        """Starts a host in this process.

        Args:
            devices: How many devices it serves, or "gpu" for one beside each visible GPU.
            **settings: The host's `cache_directory`, and its limits, such as `allow_read` and
                `max_instances`. docs/reference/limits.md lists them.
        """
        count = None if devices == "gpu" else device_count(devices)
        events = dispatcher()
        native = _native.Cluster.local(events.native, count, settings)
        return cls._of(Context(native, events, None), settings)

    @classmethod
    def beside(cls, jax_devices: Iterable[Any], **settings: Unpack[HostSettings]) -> Cluster:
        """Starts a host in this process, with one device beside each of JAX's, in their order.

        A `jax.Array` then sends each shard to the device beside it, and JAX's devices, meshes and
        shardings can be used wherever this package's can. A device beside an NVIDIA GPU knows that
        GPU, and runs its guests on the cores near it.

        Under `jax.distributed`, every process gives the whole job's devices, and runs those that
        it can address. docs/reference/clusters.md says what calls then mean.
        """
        pairing = _pairing(jax_devices)
        foreign = [nth for nth, device in enumerate(pairing) if is_foreign(device)]
        if foreign and len(foreign) == len(pairing):
            raise InvalidArgumentError(
                f"this process can address none of JAX's devices {pairing}\n"
                "  help: give every process the whole job's, `jax.devices()`"
            )
        events = dispatcher()
        gpus = [cuda_ordinal(device) for device in pairing if not is_foreign(device)]
        native = _native.Cluster.beside(events.native, gpus, foreign, settings)
        events.log_output()
        return cls._of(Context(native, events, pairing), settings)

    @classmethod
    def connect(
        cls,
        addresses: str | Iterable[str],
        *,
        token: str | None = None,
        timeout: float = 30.0,
        lease: float | None = None,
        tls_ca: Path | bytes | None = None,
        beside: Iterable[Any] | None = None,
    ) -> Cluster:
        """Connects to hosts that `alongside host` started, and numbers their devices in order.

        Args:
            addresses: Each is `unix:PATH`, `tcp://HOST:PORT` or `tls://HOST:PORT`.
            token: The hosts' token, in place of `$ALONGSIDE_TOKEN`.
            timeout: The seconds to wait for hosts that are still starting.
            lease: The seconds that either side may be silent, if that is more than a host's own.
            tls_ca: A PEM file, or its bytes, of certificates to trust in place of the system's.
            beside: One of JAX's devices for each of the hosts', to pair as `Cluster.beside` does.
        """
        listed = [addresses] if isinstance(addresses, str) else list(addresses)
        pairing = None if beside is None else _pairing(beside)
        if any(map(is_foreign, pairing or ())):
            raise InvalidArgumentError(
                "`beside` has devices of other processes\n"
                "  help: give it `jax.local_devices()`, or span processes with `Cluster.beside`"
            )
        trust = (None, tls_ca) if isinstance(tls_ca, bytes) else (tls_ca, None)
        events = dispatcher()
        native = _native.Cluster.connect(events.native, listed, token, (timeout, lease), trust)
        if pairing is not None and len(pairing) != native.device_count():
            raise InvalidArgumentError(
                f"the hosts have {native.device_count()} devices, but `beside` has {len(pairing)}"
            )
        return cls._of(Context(native, events, pairing), {})

    @classmethod
    def _of(cls, context: Context, settings: HostSettings) -> Cluster:
        cluster = object.__new__(cls)
        cluster._context, cluster._settings = context, settings
        return cluster

    @property
    def devices(self) -> list[Device]:
        """All devices, in id order."""
        return self._devices.copy()

    @functools.cached_property
    def _devices(self) -> list[Device]:
        count = self._context.native.device_count()
        return [Device(device_id, self._context) for device_id in range(count)]

    @property
    def addressable_devices(self) -> list[Device]:
        """The devices that this process runs: all of them, unless it is one of a JAX job's."""
        return self._addressable_devices.copy()

    @functools.cached_property
    def _addressable_devices(self) -> list[Device]:
        return [device for device in self._devices if device.id not in self._context.foreign]

    @overload
    def load(self, component: Path | bytes) -> Component: ...
    @overload
    def load(  # type: ignore[overload-overlap]
        self, component: ClassOf[_Parameters, _Result]
    ) -> LoadedClass[_Parameters, _Result]: ...
    @overload
    def load(self, component: Callable[_Parameters, Any]) -> LoadedFunction[_Parameters]: ...
    def load(self, component: Any) -> Any:
        """Prepares a class, a function or a compiled component to run in sandboxes.

        A component is compiled once, and so is a Python interpreter for each set of third-party
        packages. Both are kept on disk for later runs.

        Args:
            component: Your own class or function. Or a component: its path, its bytes, or the
                name of a bundled one, such as "example:counter".

        Returns:
            For a class, a subclass of `Object`, which you call to create an object. For a
                function, a `Method`. For a component, a `Component`.
        """
        if callable(component):
            from alongside._guests import loading

            return loading.load(component, self._settings, self._context)
        native = self._context.native
        with progress("Compiling"):
            if isinstance(component, bytes | bytearray | memoryview):
                return Component(native.load_bytes(bytes(component)), self._context)
            if isinstance(component, str | os.PathLike):
                return Component(native.load(component), self._context)
        raise InvalidArgumentError(
            f"expected a class, a function, or a component's path or bytes, but got {component!r}"
        )

    def put(self, value: Any, sharding: Any = None) -> Array:
        """Copies an array to devices, or reshards one that is there.

        Args:
            value: Anything that NumPy can read, a DLPack tensor, a `jax.Array` or an `Array`.
            sharding: A sharding, one device, or a list of devices to split the first axis over.
                Without one, a `jax.Array` stays where it is.
        """
        context = self._context
        resolved = None if sharding is None else context.resolve(sharding)
        label = keys.label(value)
        if context.pairing is not None and is_jax(value, "Array"):
            from alongside._jax import arrays as jax_arrays

            if resolved is not None:
                value = jax_arrays.within_reach(context, value, resolved)
            if resolved is None or jax_arrays.lies_as(context, value, resolved):
                value = placed = context.array(context.jax_transfers.put(context, value))
                if resolved is None:
                    return placed
        if resolved is None:
            raise InvalidArgumentError("`put` needs a sharding, a device or a list of devices")
        weak_type = type(value) in (int, float, complex) or bool(getattr(value, "weak_type", False))
        source = (
            value._native
            if isinstance(value, Array)
            else tensors.from_numpy(tensors.as_numpy(value))
        )
        return context.array(context.native.put(source, resolved, weak_type).labelled(label))

    def put_shards(self, shape: Iterable[int], sharding: Any, shards: Iterable[Any]) -> Array:
        """Makes an array from one buffer for each device of `sharding`, in the sharding's order.

        Each must be that device's part of `shape`, and replicas must be equal. Under
        `jax.distributed`, give those of the addressable devices alone.
        """
        context = self._context
        copies = [tensors.from_numpy(tensors.as_numpy(shard)) for shard in shards]
        if not copies:
            raise InvalidArgumentError("no shards were given")
        spec = _native.Spec(copies[0].dtype(), lengths(shape), context.resolve(sharding), False)
        return context.array(context.native.put_shards(spec, copies))

    def instances(self) -> list[Instance]:
        """The live instances on all devices, as `alongside ps` shows them."""
        return [
            Instance(Device(fields[0]), *fields[1:]) for fields in self._context.native.instances()
        ]

    def gpu(self, device: Any) -> Gpu | None:
        """The GPU that a device is beside: one of JAX's, or of a host's `gpu` devices."""
        found = self._context.native.gpu(self._context.id_of(device))
        return None if found is None else Gpu(*found)

    def address(self, device: Any) -> str | None:
        """The address of a device's host, unless that is embedded."""
        return self._context.native.address(self._context.id_of(device))

    def usage(self) -> Usage:
        """What the controller and its hosts hold now."""
        return Usage(*self._context.native.usage())

    def traffic(self) -> Traffic:
        """What has passed between the controller and its hosts."""
        return Traffic(*self._context.native.traffic())

    def close(self) -> None:
        """Waits until all that the cluster owned is freed. Closing twice is harmless.

        Pending calls get 5 seconds and are then cancelled. Instances that are not poisoned run
        their destructors.
        """
        self._context.close()

    def __enter__(self) -> Cluster:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Cluster:
        """Gymnasium's registry copies its keywords, and a copy must lead to the same hosts."""
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a cluster cannot leave its process; make or connect one there")

    def __repr__(self) -> str:
        return f"<alongside.Cluster with {len(self.devices)} devices>"


def device_count(devices: Any) -> int:
    """A number of devices that a user gave, checked."""
    if isinstance(devices, bool) or not hasattr(devices, "__index__") or not 0 <= devices < 1 << 32:
        raise InvalidArgumentError(
            f'`devices` must be a number of devices or "gpu", not {devices!r}'
        )
    return int(devices)


def _pairing(jax_devices: Iterable[Any]) -> list[Any]:
    listed = isinstance(jax_devices, Iterable)
    devices = list(getattr(jax_devices, "flat", jax_devices)) if listed else [jax_devices]
    seen = set()
    for device in devices:
        if not is_jax(device, "Device"):
            raise InvalidArgumentError(
                f"expected JAX's devices, as from `jax.devices()`: {device!r}"
            )
        if device in seen:
            raise InvalidArgumentError(f"JAX's {device!r} is named twice")
        seen.add(device)
    return devices
