"""Pickling environments with all of their state. Only a sandbox ever unpickles them."""

from __future__ import annotations

import copyreg
import io
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from gymnasium.utils import EzPickle


def dumps(value: Any) -> bytes:
    """Gymnasium's wrappers hold lambdas, which need `cloudpickle`."""
    buffer = io.BytesIO()
    _Pickler(buffer, protocol=5).dump(value)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        # `EzPickle` keeps only the constructor's arguments, so the run would not go on as it was.
        if getattr(type(obj), "__getstate__", None) is EzPickle.__getstate__:
            return vars(copyreg)["__newobj__"], (type(obj),), vars(obj), None, None, _fill
        return super().reducer_override(obj)


def _fill(obj: Any, state: dict[str, Any]) -> None:
    vars(obj).update(state)
