"""From a component and devices, in any of their forms, to a batch's class and where it runs."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from alongside._arrays.mesh import Mesh
from alongside._calls.component import Component
from alongside._calls.object import Object
from alongside._cluster.cluster import Cluster
from alongside._cluster.context import Context
from alongside._cluster.device import Device, is_device
from alongside._errors import InvalidArgumentError, InvalidComponentError
from alongside._jax.detect import is_jax

_METHODS = {"describe", "reset", "step", "observe"}


class Source(NamedTuple):
    batch: type[Object]
    devices: tuple[Device, ...]
    own_cluster: Cluster | None
    """The cluster that was started for the batch, and ends with it."""


def find(component: Any, devices: Any) -> Source:
    is_class = isinstance(component, type) and issubclass(component, Object)
    is_loaded = is_class or isinstance(component, Component)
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

    cluster = Cluster._of(context, {})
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
    loaded = component if is_loaded else cluster.load(component)
    return Source(_batch_class(loaded), tuple(map(Device, ids)), own)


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
            "  help: see docs/environments.md, or try `example:cartpole`"
        )
    return found[0]
