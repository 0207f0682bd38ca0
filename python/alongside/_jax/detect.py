"""Recognizing JAX's values, without importing JAX."""

import sys
from typing import Any

_CLASSES: dict[str, type] = {}


def is_jax(value: object, class_name: str) -> bool:
    """Whether `value` is an instance of `jax.CLASS_NAME`. It never imports JAX."""
    if class_name not in _CLASSES:
        found: Any = sys.modules.get("jax")
        for name in class_name.split("."):
            if (found := getattr(found, name, None)) is None:
                return False
        _CLASSES[class_name] = found
    return isinstance(value, _CLASSES[class_name])


def is_foreign(jax_device: Any) -> bool:
    """Whether one of JAX's devices belongs to another process of the job."""
    return bool(jax_device.process_index != jax_device.client.process_index())


def cuda_ordinal(jax_device: Any) -> int | None:
    """CUDA's number for one of this process's JAX devices, if it is an NVIDIA GPU."""
    # AMD's GPUs have the same platform, and a version that names ROCm.
    if jax_device.platform != "gpu" or "cuda" not in jax_device.client.platform_version.lower():
        return None
    ordinal: int | None = jax_device.local_hardware_id
    return ordinal


def is_partly_foreign(value: Any) -> bool:
    """Whether `value` is an array of JAX's that this process cannot read whole."""
    is_concrete = is_jax(value, "Array") and not is_jax(value, "core.Tracer")
    return is_concrete and not (value.is_fully_addressable or value.is_fully_replicated)
