"""Makes again what `pickle` cannot, above all a function from its source. Pickles name these."""

from __future__ import annotations
import __future__

import ast
import builtins
import functools
import importlib
import logging
import threading
import types
from typing import Any, NamedTuple

from alongside._inside.tracebacks import remember_lines


class Code(NamedTuple):
    """A `def` or a lambda. The controller's Python may be older, so it cannot send bytecode."""

    text: str
    filename: str
    line: int
    free: tuple[str, ...]
    """The variables of enclosing functions that it uses."""
    owner: str
    """The class that it was written in, which its private names are mangled with, or ""."""


class Deferred:
    """Is unpickled as what a function returns."""

    def __init__(self, function: Any, *args: Any) -> None:
        self._reduced = function, args

    def __reduce__(self) -> Any:
        return self._reduced


def make(code: Code, namespace: dict[str, Any], cells: dict[str, types.CellType]) -> Any:
    compiled = _compile(code)
    namespace.setdefault("__builtins__", builtins)
    closure = tuple(cells[name] for name in compiled.co_freevars)
    return types.FunctionType(compiled, namespace, closure=closure)


def fill(function: Any, state: tuple[dict[str, Any], list[str], dict[str, Any]]) -> None:
    """Gives a function what may lead back to itself."""
    used, modules, attributes = state
    for module in modules:
        importlib.import_module(module)
    function.__globals__.update(used)
    for name, value in attributes.items():
        setattr(function, name, value)


def new_cell() -> types.CellType:
    return types.CellType()


def fill_cell(cell: types.CellType, contents: list[Any]) -> None:
    for value in contents:
        cell.cell_contents = value


def globals_of(module: str) -> dict[str, Any]:
    return vars(importlib.import_module(module))


def cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def read_only(items: dict[Any, Any]) -> Any:
    return types.MappingProxyType(items)


def new_lock(reentrant: bool) -> Any:
    return threading.RLock() if reentrant else threading.Lock()


def logger(name: str, level: int) -> logging.Logger:
    logging.getLogger(name).setLevel(level)
    return logging.getLogger(name)


def member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def refill(collection: Any, contents: Any) -> None:
    collection.clear()
    (collection.update if type(collection) is dict else collection.extend)(contents)


def register(function: Any, implementations: list[tuple[type, Any]]) -> None:
    for cls, implementation in implementations:
        function.register(cls, implementation)


@functools.lru_cache(maxsize=256)
def _compile(code: Code) -> types.CodeType:
    definition: Any = ast.parse("\n" * (code.line - 1) + code.text).body[0]
    if isinstance(definition, ast.If):  # It only stands for the block that the `def` is in.
        definition = definition.body[0]
    if isinstance(definition, ast.Expr):
        node: Any = definition.value
    else:
        remember_lines(code.text, code.filename, code.line)
        node, definition.decorator_list, definition.type_params = definition, [], []
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    # In the class's body, the function's own name is not a variable that it could take for free.
    free, owner = ", ".join(code.free), code.owner or "_"
    frame: Any = ast.parse(f"def outer({free}):\n class {owner}: pass")
    frame.body[0].body[0].body = [definition]
    if owner not in code.free:
        frame.body[0].body.insert(0, ast.parse(f"global {owner}").body[0])
    flags = __future__.annotations.compiler_flag
    compiled: types.CodeType = compile(frame, code.filename, "exec", flags, dont_inherit=True)
    for name in ("outer", owner, getattr(node, "name", "<lambda>")):
        inner = (each for each in compiled.co_consts if isinstance(each, types.CodeType))
        compiled = next(each for each in inner if each.co_name == name)
    return compiled
