"""Devices, ours and JAX's."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alongside._context import Context


@dataclass(frozen=True, order=False, eq=False, slots=True)
class Device:
    """A place to run guests. It is known by its id alone, and compares equal to it."""

    id: int
    # Set by `Cluster.devices`, for what is given devices and no cluster.
    _context: Context | None = field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        return self.id == (other.id if isinstance(other, Device) else other)

    def __lt__(self, other: Device) -> bool:
        return self.id < other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __reduce__(self) -> tuple[type[Device], tuple[int]]:
        return Device, (self.id,)

    def __repr__(self) -> str:
        return f"Device({self.id})"


def is_jax(value: object, class_name: str) -> bool:
    """Whether `value` is an instance of `jax.CLASS_NAME`. It never imports JAX."""
    found: Any = sys.modules.get("jax")
    for name in class_name.split("."):
        found = getattr(found, name, None)
    return found is not None and isinstance(value, found)


def is_device(value: object) -> bool:
    """Whether `value` is one device, of either kind."""
    return isinstance(value, Device) or is_jax(value, "Device")


def is_foreign(jax_device: Any) -> bool:
    """Whether one of JAX's devices belongs to another process of the job."""
    return bool(jax_device.process_index != jax_device.client.process_index())


def is_partly_foreign(value: Any) -> bool:
    """Whether `value` is an array of JAX's that this process cannot read whole."""
    is_concrete = is_jax(value, "Array") and not is_jax(value, "core.Tracer")
    return is_concrete and not (value.is_fully_addressable or value.is_fully_replicated)
