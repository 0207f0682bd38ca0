"""The result of a jitted call that has no type. JAX knows its tree, so only the leaves cross."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from alongside._inside import ndarrays

Path = tuple[tuple[bool, Any], ...]
"""The way to a leaf. Each step says whether it is an attribute, and has its name, key or index."""


class Leaves(NamedTuple):
    expected: list[tuple[Path, str]]
    """Each leaf of the specs, with its dtype."""

    def pick(self, value: Any) -> tuple[bytes, list[Any]]:
        """A byte in place of the data, and the handle of each leaf."""
        handles = [_handle(value, path, dtype) for path, dtype in self.expected]
        if (found := _count(value)) != len(handles):
            raise TypeError(
                f"the result has {found} arrays and numbers, but there are specs for {len(handles)}"
                "\n  help: give `xla()` a tree of specs like the result, under the method's name"
            )
        return b"\0", handles


def _handle(value: Any, path: Path, dtype: str) -> Any:
    import numpy as np

    place = "result" + "".join(f".{key}" if is_name else f"[{key!r}]" for is_name, key in path)
    try:
        for is_name, key in path:
            value = getattr(value, key) if is_name else value[key]
    except (AttributeError, LookupError, TypeError):
        raise TypeError(f"the value has no `{place}`, which its specs have") from None
    array = np.asarray(value)
    is_whole = array.dtype.kind in "iu" and np.dtype(dtype).kind in "iu"
    if not is_whole and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"`{place}` is of {array.dtype}, but its spec says {dtype}")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype, copy=False)
    if (
        converted is not array
        and (converted != array if is_whole else np.isinf(converted) != np.isinf(array)).any()
    ):
        raise OverflowError(f"`{place}` does not fit {dtype}")
    return ndarrays.to_host(converted)


def _count(value: Any) -> int:
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value):
        fields = (each for each in dataclasses.fields(value) if not _is_static(each.metadata))
        value = [getattr(value, field.name) for field in fields]
    return sum(map(_count, value)) if isinstance(value, list | tuple) else int(value is not None)


def _is_static(metadata: Mapping[str, Any]) -> bool:
    """Whether JAX keeps a dataclass's field in the tree itself."""
    return bool(metadata.get("static"))
