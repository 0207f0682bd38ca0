"""Devices, ours and JAX's."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from alongside._jax.detect import is_jax

if TYPE_CHECKING:
    from alongside._cluster.context import Context


@dataclass(frozen=True, order=False, eq=False, slots=True)
class Device:
    """A place to run guests. It is known by its id alone, and compares equal to it.

    Attributes:
        id: Its position in `Cluster.devices`.
    """

    id: int
    # Set by `Cluster.devices`, for what is given devices and no cluster.
    _context: Context | None = field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        return self.id == (other.id if isinstance(other, Device) else other)

    def __lt__(self, other: Device) -> bool:
        return self.id < other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __deepcopy__(self, memo: object) -> Device:
        """Gymnasium's registry copies its keywords, and a copy must lead to the same hosts."""
        return self

    def __reduce__(self) -> tuple[type[Device], tuple[int]]:
        return Device, (self.id,)

    def __repr__(self) -> str:
        return f"Device({self.id})"


def is_device(value: object) -> bool:
    """Whether `value` is one device, of either kind."""
    return isinstance(value, Device) or is_jax(value, "Device")
