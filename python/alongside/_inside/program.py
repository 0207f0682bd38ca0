"""Runs a program: the user's own modules, and the steps that make a guest's globals again."""

import __future__

import contextlib
import importlib
import io
import linecache
import logging
import operator
import pickle
import sys
import types
from typing import Any

from alongside._inside import files, importer
from alongside._inside.interface import Export

STEPS = "\0steps"
"""The member of a program's archive that holds its steps, pickled."""

# A snapshot's pickle names this module, so it is the same wherever the class was written.
MODULE = "__guest__"

EXPORTS = "__exports__"

_LASTING = (types.ModuleType, types.FunctionType, type, int, float, str, bytes, logging.Logger)

_own_modules: list[str] = []


def run(tree: files.Tree) -> list[Export]:
    files.trees.insert(0, tree)
    guest = sys.modules[MODULE] = types.ModuleType(MODULE)
    follow(pickle.loads(tree.members[STEPS].read(tree.read)), vars(guest), tree)
    exports: list[Export] = vars(guest).pop(EXPORTS)
    return exports


def unload() -> None:
    """Frees the user's globals, latest first. Code and constants stay, as finalizers use them."""
    own = (MODULE, *_own_modules)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in own:
            namespace = getattr(module, "__dict__", {})
            for key in reversed(list(namespace)):
                if not key.startswith("__") and not isinstance(namespace.get(key), _LASTING):
                    namespace[key] = None


def follow(
    steps: list[tuple[Any, ...]], namespace: dict[str, Any], tree: files.Tree | None = None
) -> None:
    """Makes the guest's globals in `namespace`."""
    copied: dict[str | int, Any] = {}
    place = "<guest>", 1
    for step in steps:
        match step:
            case "modules", roots, names if tree:
                tree.list_below(roots)
                sys.path[:0] = roots
                _own_modules.extend(names)
                for name in names:  # The user's module hides one of the image's, as in the script.
                    sys.modules.pop(name, None)
            case "script", name:
                sys.argv[:] = [name]
            case "log level", level:
                logging.root.setLevel(level)
            case "import", name:
                # It may name a module's member. Any other failure shows where the guest imports it.
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            case "bind", name, pickled:
                unpickler: Any = _Unpickler(pickled, copied)
                owner, _, attribute = name.partition(".")
                if attribute:  # Past any metaclass that forbids it.
                    type.__setattr__(namespace[owner], attribute, unpickler.load())
                else:
                    namespace[name] = unpickler.load()
                copied[name] = unpickler.memo.copy()
            case "at", filename, line:
                place = filename, line
            case "define", _, source:
                _remember_lines(source, *place)
                flags = __future__.annotations.compiler_flag
                exec(importer.compile_once(source, *place, flags), namespace)


def _remember_lines(source: str, filename: str, line: int) -> None:
    """Gives tracebacks these lines of the script, whose other lines stay outside the sandbox."""
    known: Any = linecache.cache.get(filename)
    lines = list(known[2]) if known and len(known) == 4 else []
    lines += ["\n"] * (line - 1 - len(lines))
    added = source.splitlines(keepends=True)
    if added[0] == "if True:\n":  # It only stands for the block that the definition is in.
        added[0] = lines[line - 1] if line <= len(lines) else "\n"
    lines[line - 1 : line - 1 + len(added)] = added
    linecache.cache[filename] = (0, None, lines, filename)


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
            case "logger", name, level:
                logging.getLogger(name).setLevel(level)
                return logging.getLogger(name)
            case "own", name:
                return getattr(sys.modules[MODULE], name)
            case "member", owner, path:
                return operator.attrgetter(path)(owner)
            case "import", module, name:
                found = importlib.import_module(module)
                return getattr(found, name) if name else found
        raise pickle.UnpicklingError(f"unknown reference {reference!r}")
