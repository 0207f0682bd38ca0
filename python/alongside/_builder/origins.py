"""Where a class or a function was written, and what it is without the controller's decorators."""

from __future__ import annotations

import ast
import inspect
import sys
from types import FrameType
from typing import Any, NamedTuple

from alongside import _colocated
from alongside._builder import source

ORIGINAL = "__colocated_original__"
"""The attribute in which a wrapper of `alongside.colocated_python` has what it wraps."""

# Their decorators say where code runs, or how JAX sees it. A sandbox has no use for them.
_PLACING = ("ray", "alongside", "jax.experimental.colocated_python", "jax.tree_util")


class Origin(NamedTuple):
    filename: str
    globals: dict[str, Any]
    locals: dict[str, Any]
    """What it may name of an enclosing function's."""


def origin(definition: Any, near: Origin | None = None) -> Origin:
    """`near` is that of another definition of its module, which may not be in `sys.modules`."""
    name, enclosing = getattr(definition, "__module__", None) or "", _enclosing(definition)
    is_local = "<locals>" in getattr(definition, "__qualname__", "")
    if _colocated.is_colocated(definition):
        filename, namespace, classes = _colocated.surroundings(definition)
        if namespace.get("__name__") == name:  # Marking can also be a call, in another module.
            return Origin(filename, namespace, (classes if is_local else {}) | enclosing)
    for function in source.functions_of(definition):
        if function.__globals__.get("__name__") == name and function.__code__.co_filename[0] != "<":
            return Origin(function.__code__.co_filename, function.__globals__, enclosing)
    if near is not None:
        return near._replace(locals=(near.locals if is_local else {}) | enclosing)
    own = (function.__globals__ for function in source.functions_of(definition))
    scopes = [*own, *(frame.f_globals for frame in _frames())]
    namespace = vars(sys.modules[name]) if name in sys.modules else {}
    namespace = next((scope for scope in scopes if scope.get("__name__") == name), namespace)
    return Origin(namespace.get("__file__") or "", namespace, enclosing)


def original(value: Any) -> Any:
    """The class or function inside one of Ray's or of `colocated_python`'s, or else `value`."""
    own = vars(value) if callable(value) and hasattr(value, "__dict__") else {}
    if ORIGINAL in own:
        return own[ORIGINAL]
    if "__ray_metadata__" in own:
        return own["__ray_metadata__"].modified_class.__ray_actor_class__
    if type(value).__module__ == "ray.remote_function":
        return inspect.unwrap(own["_function"], stop=_is_not_rays)
    return value


def without_placing(text: str, scope: dict[str, Any]) -> str:
    """A definition, with empty lines for the decorators that only say where it runs."""
    lines = text.splitlines(keepends=True)
    for node in ast.walk(ast.parse(text)):
        for decorator in getattr(node, "decorator_list", ()):
            called = decorator.func if isinstance(decorator, ast.Call) else decorator
            if ast.unparse(called).endswith("partial") and getattr(decorator, "args", None):
                called = decorator.args[0]
            first, *rest = ast.unparse(called).split(".")
            found = scope.get(first)
            for name in rest:
                found = getattr(found, name, None) if inspect.ismodule(found) else None
            module = f"{getattr(found, '__module__', '')}."
            if module.startswith(tuple(f"{each}." for each in _PLACING)):
                span = range(decorator.lineno - 1, decorator.end_lineno)
                lines[span.start : span.stop] = ["\n"] * len(span)
    return "".join(lines)


def _is_not_rays(function: Any) -> bool:
    return not getattr(function, "__globals__", {}).get("__name__", "").startswith("ray.")


def _enclosing(definition: Any) -> dict[str, Any]:
    """The variables of the function that it was written in, as far as they can still be found."""
    found: dict[str, Any] = {}
    outer = getattr(definition, "__qualname__", "").rpartition(".<locals>.")[0]
    if not outer:
        return found
    for frame in _frames():
        same_module = frame.f_globals.get("__name__") == definition.__module__
        if same_module and frame.f_code.co_name == outer.rpartition(".")[2]:
            variables = _colocated.variables_of(frame)
            if any(original(value) is definition for value in variables.values()):
                found |= variables
    bases = getattr(definition, "__bases__", ())
    return found | {base.__name__: base for base in bases if "<locals>" in base.__qualname__}


def _frames() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while frames[-1].f_back:
        frames.append(frames[-1].f_back)
    return frames[1:]
