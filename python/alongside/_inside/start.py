"""Runs once, at build time, and leaves the memory that every instance starts from."""

import __future__

import gc
import importlib
import io
import linecache
import operator
import os
import pickle
import sys
import types
from typing import Any

from alongside._inside import exports, thaw
from alongside._inside.library import Library

# A snapshot's pickle names this module, so it is the same wherever the class was written.
_MODULE = "__guest__"

# An instance would otherwise compile each of these as it imports it.
_PRELOADED = """
    array ast base64 bisect cmath collections copy csv dataclasses datetime decimal enum fractions
    functools hashlib heapq itertools json math operator random re statistics string struct textwrap
    time typing unicodedata
"""


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, copied: dict[str | int, Any]) -> None:
        """`copied` has the memo of each global so far by its name, and each set by its number."""
        super().__init__(io.BytesIO(pickled))
        self._copied = copied

    def persistent_load(self, reference: Any) -> Any:
        match reference:
            case "set", number, cls, items:
                return self._copied.setdefault(number, cls(items))
            case "copied", name, index:
                return self._copied[name][index]
            case "own", name:
                return getattr(sys.modules[_MODULE], name)
            case "member", owner, path:
                return operator.attrgetter(path)(owner)
            case "import", module, name:
                found = importlib.import_module(module)
                return getattr(found, name) if name else found
        raise pickle.UnpicklingError(f"unknown reference {reference!r}")


def start(app: dict[str, Any]) -> None:
    """Follows the steps that the builder left beside the module whose globals are `app`."""
    folder = os.path.dirname(app["__file__"])
    thaw.mend_clocks()
    library = Library()
    library.add(os.environ["PYTHONHOME"])
    library.add(f"{folder}/modules")
    library.install()
    for name in _PRELOADED.split():
        importlib.import_module(name)

    guest = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    with open(f"{folder}/steps.pickle", "rb") as file, thaw.watching_generators():
        follow(pickle.load(file), vars(guest))
    app.update(exports.serve(vars(guest).pop("__exports__")))

    # A collection would write to every object, and so copy the shared image into each instance.
    gc.collect()
    gc.freeze()


def follow(steps: list[tuple[Any, ...]], namespace: dict[str, Any]) -> None:
    """Makes the guest's globals in `namespace`."""
    copied: dict[str | int, Any] = {}
    for step in steps:
        match step:
            case "import", name:
                importlib.import_module(name)
            case "bind", name, pickled:
                unpickler: Any = _Unpickler(pickled, copied)
                owner, _, attribute = name.partition(".")
                if attribute:  # Past any metaclass that forbids it.
                    type.__setattr__(namespace[owner], attribute, unpickler.load())
                else:
                    namespace[name] = unpickler.load()
                copied[name] = unpickler.memo.copy()
            case "define", name, source:
                filename = f"{name}.py"
                linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
                flags = __future__.annotations.compiler_flag
                exec(compile(source, filename, "exec", flags), namespace)
