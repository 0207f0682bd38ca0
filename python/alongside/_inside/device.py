"""Where a guest is running. Outside a sandbox, as in a unit test, that is device 0 of 1."""

from alongside._inside import bindings as _bindings

__all__ = ["count", "id", "index"]


def id() -> int:
    """The device's id, which is unique in the cluster."""
    return int(_bindings.runtime.device_id()) if _bindings.IN_SANDBOX else 0


def index() -> int:
    """The device's position among the call's devices, from 0."""
    return int(_bindings.runtime.device_index()) if _bindings.IN_SANDBOX else 0


def count() -> int:
    """How many devices the call runs on."""
    return int(_bindings.runtime.device_count()) if _bindings.IN_SANDBOX else 1
