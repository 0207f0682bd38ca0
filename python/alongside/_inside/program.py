"""Runs a program: the user's own modules, and the steps that make a guest's globals again."""

import __future__

import contextlib
import importlib
import io
import logging
import operator
import pickle
import sys
import types
from collections.abc import Container
from typing import Any

from alongside._inside import files, importer
from alongside._inside.functions import Deferred
from alongside._inside.interface import Export
from alongside._inside.tracebacks import remember_lines

STEPS = "\0steps"
"""The member of a program's archive that holds its steps, pickled."""

# A snapshot's pickle names this module, so it is the same wherever the class was written.
MODULE = "__guest__"

EXPORTS = "__exports__"

_LASTING = (types.ModuleType, types.FunctionType, type, int, float, str, bytes, logging.Logger)

_own_modules: list[str] = []

additions: dict[bytes, tuple[str, bytes]] = {}
"""By their hash: the module that steps which came with arguments fill, and their pickle."""


def run(tree: files.Tree) -> list[Export]:
    files.trees.insert(0, tree)
    guest = sys.modules[MODULE] = types.ModuleType(MODULE)
    follow(pickle.loads(tree.members[STEPS].read(tree.read)), vars(guest), tree)
    exports: list[Export] = vars(guest).pop(EXPORTS)
    return exports


def add(key: bytes, module: str, steps: bytes, name: str) -> Any:
    """A global that the program may lack, with the steps that make it. Pickles name this."""
    if key not in additions:
        namespace = vars(sys.modules.setdefault(module, types.ModuleType(module)))
        follow(pickle.loads(steps), namespace, present=set(namespace))
        additions[key] = module, steps
    return operator.attrgetter(name)(sys.modules[module])


def restore(added: dict[bytes, tuple[str, bytes]], state: bytes) -> Any:
    """An object whose state may be of classes that came with arguments. Snapshots name this."""
    for key, (module, steps) in added.items():
        add(key, module, steps, "__name__")
    return pickle.loads(state)


def save(instance: Any) -> bytes:
    state = pickle.dumps(instance, protocol=5)
    return pickle.dumps(Deferred(restore, additions, state), protocol=5) if additions else state


def unload() -> bool:
    """Frees the user's globals, latest first, and says whether there were any.

    Code and constants stay, as finalizers use them.
    """
    own, found = (MODULE, *_own_modules), False
    for name in list(sys.modules) if _own_modules else own:
        if name.partition(".")[0] in own:
            namespace = getattr(sys.modules.get(name), "__dict__", {})
            for key in reversed(list(namespace)):
                if not key.startswith("__") and not isinstance(namespace.get(key), _LASTING):
                    namespace[key], found = None, True
    return found


def follow(
    steps: list[tuple[Any, ...]],
    namespace: dict[str, Any],
    tree: files.Tree | None = None,
    present: Container[str] = (),
) -> None:
    """Makes the guest's globals in `namespace`, but for those that are `present`."""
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
            case "log level", level if level != logging.root.level:
                logging.root.setLevel(level)
            case "import", name:
                # It may name a module's member. Any other failure shows where the guest imports it.
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            case "bind", name, pickled:
                unpickler: Any = _Unpickler(pickled, namespace, copied)
                owner, _, attribute = name.partition(".")
                value = unpickler.load()
                copied[name] = unpickler.memo.copy()
                if owner in present:
                    continue
                if attribute and isinstance(namespace[owner], type):  # Whatever its metaclass says.
                    type.__setattr__(namespace[owner], attribute, value)
                elif attribute:
                    setattr(namespace[owner], attribute, value)
                else:
                    namespace[name] = value
            case "take", name if name in vars(sys.modules[MODULE]):
                namespace[name] = getattr(sys.modules[MODULE], name)
            case "evaluate", name, keys if name not in present:
                _evaluate_annotations(namespace[name], keys, namespace)
            case "update", name, pickled:
                unpickler = _Unpickler(pickled, namespace, copied)
                _update(name, unpickler)
                copied[name] = unpickler.memo.copy()
            case "settings", settings:
                _apply(settings)
            case "at", filename, line:
                place = filename, line
            case "define", name, source if name not in present:
                remember_lines(source, *place)
                flags = __future__.annotations.compiler_flag
                exec(importer.compile_once(source, *place, flags), namespace)


def _update(name: str, unpickler: Any) -> None:
    """Gives a module's global the controller's value. An equal one stays: it may be a sentinel."""
    module, _, key = name.rpartition(".")
    try:
        namespace = vars(importlib.import_module(module))
    except Exception:  # It is optional, or else this shows where the guest imports it.
        return
    try:
        value = unpickler.load()
    except Exception as error:
        print(f"`{name}` is what its module makes, as copying failed: {error!r}", file=sys.stderr)
        return
    with contextlib.suppress(Exception):
        if pickle.dumps(namespace[key]) == pickle.dumps(value):
            return
    namespace[key] = value


def _apply(settings: dict[str, Any]) -> None:
    if "recursion limit" in settings:
        sys.setrecursionlimit(settings["recursion limit"])
    if "decimal" in settings:
        context = importlib.import_module("decimal").getcontext()
        context.prec, context.rounding = settings["decimal"]
    if "numpy" in settings and "numpy" in sys.modules:
        sys.modules["numpy"].seterr(**settings["numpy"])


def _evaluate_annotations(cls: Any, keys: list[str], namespace: dict[str, Any]) -> None:
    """They were compiled as text, since they may name what a sandbox lacks. Such ones stay text."""
    for key in keys:
        with contextlib.suppress(Exception):
            cls.__annotations__[key] = value = eval(cls.__annotations__[key], namespace)
            cls.__dataclass_fields__[key].type = value


class _Unpickler(pickle.Unpickler):
    def __init__(
        self, pickled: bytes, namespace: dict[str, Any], copied: dict[str | int, Any]
    ) -> None:
        """`copied` has the memo of each global so far by its name, and each set by its number."""
        super().__init__(io.BytesIO(pickled))
        self._namespace, self._copied = namespace, copied

    def persistent_load(self, reference: Any) -> Any:
        match reference:
            case "set", number, cls, items:
                return self._copied.setdefault(number, cls(items))
            case "copied", name, index:
                return self._copied[name][index]
            case "own", name:
                return self._namespace[name]
            case "member", owner, path:
                return operator.attrgetter(path)(owner)
            case ("globals",):
                return self._namespace
            case "import", module, name:
                found = importlib.import_module(module)
                return getattr(found, name) if name else found
        raise pickle.UnpicklingError(f"unknown reference {reference!r}")
