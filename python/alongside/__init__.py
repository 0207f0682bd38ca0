"""Run stateful classes in WebAssembly sandboxes beside every accelerator of a job.

>>> import alongside
>>> with alongside.Cluster.local(devices=4) as cluster:
...     counter = cluster.load("example:counter").Counter(5).on(cluster.devices)
...     counter.add(1)
[6, 6, 6, 6]
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from alongside import _native
from alongside._arrays.array import Array, Shard
from alongside._arrays.mesh import Mesh, PartitionSpec
from alongside._arrays.sharding import NamedSharding, Sharding, SingleDeviceSharding, SplitSharding
from alongside._arrays.spec import ShapeDtypeStruct
from alongside._calls.component import Component
from alongside._calls.fork import fork
from alongside._calls.future import Future
from alongside._calls.method import Method
from alongside._calls.object import Object, uid
from alongside._calls.snapshot import save_snapshot
from alongside._calls.stream import Stream
from alongside._calls.values import Variant, per_device
from alongside._cluster.cluster import Cluster
from alongside._cluster.device import Device
from alongside._cluster.reports import Gpu, Instance, Traffic, Usage
from alongside._cluster.timeline import trace
from alongside._colocated import colocated
from alongside._errors import (
    CancelledError,
    DeletedError,
    DeniedError,
    Error,
    GuestError,
    GuestTimeoutError,
    HostLostError,
    InvalidArgumentError,
    InvalidComponentError,
    InvalidResultError,
    LimitError,
    OutOfMemoryError,
    PoisonedError,
    TrapError,
)
from alongside._guest_api import Tensor, device, place

if TYPE_CHECKING:
    from alongside import colocated_python as colocated_python
    from alongside import grading as grading
    from alongside import gym as gym
    from alongside import ray as ray
else:

    def __getattr__(name: str) -> object:
        # These are slow to import, and most of them need optional packages.
        if name in ("colocated_python", "grading", "gym", "ray"):
            return _import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


P = PartitionSpec

__version__ = _native.VERSION

__all__ = [
    "Array",
    "CancelledError",
    "Cluster",
    "Component",
    "DeletedError",
    "DeniedError",
    "Device",
    "Error",
    "Future",
    "Gpu",
    "GuestError",
    "GuestTimeoutError",
    "HostLostError",
    "Instance",
    "InvalidArgumentError",
    "InvalidComponentError",
    "InvalidResultError",
    "LimitError",
    "Mesh",
    "Method",
    "NamedSharding",
    "Object",
    "OutOfMemoryError",
    "P",
    "PartitionSpec",
    "PoisonedError",
    "ShapeDtypeStruct",
    "Shard",
    "Sharding",
    "SingleDeviceSharding",
    "SplitSharding",
    "Stream",
    "Tensor",
    "Traffic",
    "TrapError",
    "Usage",
    "Variant",
    "colocated",
    "device",
    "fork",
    "per_device",
    "place",
    "save_snapshot",
    "trace",
    "uid",
]

# Tracebacks and pickles then name these by where they will stay.
for _name in __all__:
    globals()[_name].__module__ = __name__

del TYPE_CHECKING
