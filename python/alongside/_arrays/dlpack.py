"""Giving an array's value to another library by DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from alongside import _native
from alongside._arrays import tensors

if TYPE_CHECKING:
    from numpy.typing import NDArray

CPU = (1, 0)

# DLPack's codes for the dtypes that NumPy cannot export. It numbers float8 in our order.
_CODES = {"bfloat16": 4, **{name: 7 + nth for nth, name in enumerate(tensors.FLOAT8)}}


def export(value: NDArray[Any], options: dict[str, Any]) -> Any:
    """A capsule with a copy of `value`.

    `value` may be the very memory of a device's shard. DLPack can mark that as read-only, but
    consumers such as PyTorch ignore the mark.
    """
    if options.pop("copy", None) is False:
        raise BufferError("an Array is immutable, so DLPack gets a copy; leave out `copy=False`")
    name = tensors.dtype_name(value.dtype)
    if name in tensors.FOUR_BIT:
        raise BufferError(
            f"DLPack packs {name} two to a byte; convert `numpy.asarray(array)` first"
        )
    if name not in _CODES:
        return value.copy().__dlpack__(**options)
    if options.get("max_version"):
        options["max_version"] = min(options["max_version"], (1, 1))
    capsule = value.copy().view(f"u{value.itemsize}").__dlpack__(**options)
    _native.set_dlpack_code(capsule, _CODES[name])
    return capsule
