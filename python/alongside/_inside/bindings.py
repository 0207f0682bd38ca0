"""The native module that is linked into every image. Outside a sandbox there is none."""

import importlib
import marshal
import sys
from typing import Any

from alongside._inside.elements import DTYPES
from alongside._inside.interface import MARSHAL_VERSION

IN_SANDBOX = "componentize_py_runtime" in sys.builtin_module_names

runtime: Any = importlib.import_module("_alongside_runtime") if IN_SANDBOX else None


def new_handle(dtype: str, shape: tuple[int, ...], data: Any, like: Any = None) -> Any:
    """Copies the bytes of a contiguous buffer to the host, as a tensor."""
    return runtime.Handle(DTYPES.index(dtype), shape, like, data)


def dumps(value: Any) -> bytes:
    """A result as `marshal` writes it."""
    return (IN_SANDBOX and runtime.dumps(value)) or marshal.dumps(value, MARSHAL_VERSION)
