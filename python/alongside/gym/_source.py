"""What `VectorEnv` is to run and where, from any of the forms in which it takes them."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from alongside._arrays.mesh import Mesh
from alongside._calls.component import Component
from alongside._calls.object import Object
from alongside._cluster.cluster import Cluster
from alongside._cluster.context import Context
from alongside._cluster.device import Device, is_device
from alongside._errors import InvalidArgumentError, InvalidComponentError
from alongside._guests.method import PythonMethod
from alongside._guests.objects import PythonObject
from alongside._jax.detect import is_jax
from alongside.gym import _program

_METHODS = {"describe", "reset", "step", "observe"}


class Source(NamedTuple):
    """It has either `batch` or `makers`."""

    batch: type[Object] | None
    makers: tuple[Any, ...]
    """A spec, a class or a function for each of Gymnasium's environments, or one for all."""
    options: Mapping[str, Any]
    """Those of a `gymnasium.Env` class that was loaded."""
    cluster: Cluster
    devices: tuple[Device, ...]
    is_own_cluster: bool
    """Whether the cluster was started for the environments, and ends with them."""

    def place(self, made: Object) -> Object:
        return made.on(self.devices if len(self.devices) > 1 else self.devices[0])

    def place_one(self, made: Object, number: int) -> Object:
        return made.on(self.devices[number % len(self.devices)])


def find(component: Any, devices: Any) -> Source:
    is_class = isinstance(component, type) and issubclass(component, Object)
    is_loaded = is_class or isinstance(component, Component)
    makers = _makers(component)
    settings = devices._settings if isinstance(devices, Cluster) else {}
    if isinstance(devices, Cluster):
        devices = devices.devices
    is_count = isinstance(devices, numbers.Integral)
    listed = None if devices is None or is_count else _listed(devices)

    own = None
    contexts = {
        device._context for device in listed or () if isinstance(device, Device) and device._context
    }
    if is_loaded:
        contexts.add(component._context)
    if len(contexts) > 1:
        raise InvalidArgumentError("the component and all devices must be of one cluster")
    if contexts:
        context: Context = contexts.pop()
    else:
        own = _start(devices if is_count else 1, listed)
        context = own._context

    cluster = own or Cluster._of(context, settings)
    if listed is None:
        listed, available = cluster.devices[:devices], len(cluster.devices)
        if is_count and not 0 < devices <= available:
            raise InvalidArgumentError(f"`devices` is {devices}, but there are {available}")
    ids = [context.id_of(device) for device in listed]
    if not context.foreign.isdisjoint(ids):
        raise InvalidArgumentError(
            "a batch of environments cannot span processes\n"
            "  help: give each process a batch on `jax.local_devices()`, with seeds of its own"
        )
    batch = None if makers else _batch_class(component if is_loaded else cluster.load(component))
    options = component._options if is_class and makers else {}
    return Source(batch, makers, options, cluster, tuple(map(Device, ids)), own is not None)


def _makers(given: Any) -> tuple[Any, ...]:
    """What makes Gymnasium's environments, or nothing if `given` is a batch."""
    if isinstance(given, list | tuple):
        each = [_makers(item) for item in given]
        if not each or any(len(makers) != 1 for makers in each):
            raise InvalidArgumentError(
                "a list must have a function, a class or an id in each place"
            )
        return tuple(makers[0] for makers in each)
    if isinstance(given, gymnasium.Env):
        raise InvalidArgumentError(
            f"{given} has been made in this process\n"
            "  help: pass its id, its class, or a function that makes it"
        )
    if isinstance(given, str):
        is_path = given.endswith(".wasm") or (os.path.exists(given) and not os.path.isdir(given))
        return () if is_path or given.startswith("example:") else (_program.find_spec(given),)
    if isinstance(given, PythonMethod):
        raise InvalidArgumentError(f"pass the function `{given.__name__}` itself, without `load`")
    if isinstance(given, type):
        written = given._constructor.owner if issubclass(given, PythonObject) else given
        return (written,) if issubclass(written, gymnasium.Env) else ()
    return (given,) if callable(given) or isinstance(given, EnvSpec) else ()


def _listed(devices: Any) -> list[Any]:
    if isinstance(devices, Mesh) or is_jax(devices, "sharding.Mesh"):
        devices = devices.devices
    if isinstance(devices, np.ndarray):
        devices = devices.flat
    listed = list(devices) if isinstance(devices, Iterable) else [devices]
    if not listed or not all(map(is_device, listed)):
        raise InvalidArgumentError(
            f"`devices` must be devices, a mesh, a cluster or a number, not {devices!r}"
        )
    return listed


def _start(count: int, listed: list[Any] | None) -> Cluster:
    if listed is None:
        return Cluster.local(count)
    if any(isinstance(device, Device) for device in listed):
        raise InvalidArgumentError(
            f"the devices {listed} do not say which cluster they are of\n"
            "  help: take them from `cluster.devices`, or pass `cluster.load(component)`"
        )
    return Cluster.beside(listed)


def _batch_class(loaded: Any) -> type[Object]:
    classes = [loaded]
    if isinstance(loaded, Component):
        classes = [loaded[name] for name in loaded._classes.values()]
    found: list[type[Object]] = [
        cls
        for cls in classes
        if isinstance(cls, type)
        and issubclass(cls, Object)
        and {method.name for method in cls._class.methods} >= _METHODS
    ]
    if len(found) > 1:
        names = ", ".join(cls.__name__ for cls in found)
        raise InvalidArgumentError(f"the component has several batches, so pass one of {names}")
    if not found:
        raise InvalidComponentError(
            f"{loaded!r} is not a batch of environments, which needs a class with the methods "
            f"{', '.join(sorted(_METHODS))}\n"
            "  help: one in Python derives from `gymnasium.Env`; see docs/guides/environments.md"
        )
    return found[0]
