"""The classes that componentize-py calls, each of which wraps the user's own."""

from __future__ import annotations

import contextlib
import keyword
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from typing import Any

from alongside._inside import bindings, thaw
from alongside._inside.interface import RESHARD, RESHARD_HOOK, RESTORE, SAVE, Export, Function
from alongside._inside.values import class_name, lift, lower

# A host cuts a message at 4,000 characters, and it is the end of a traceback that says what failed.
_MAX_TRACEBACK = 3900


def serve(exports: list[Export]) -> dict[str, type]:
    """The classes that the app's module must hold, by their names."""
    classes = {class_name(it.wit_name): _resource(it) for it in exports if it.is_class}
    functions = {_member_name(it.wit_name): _function(it) for it in exports if not it.is_class}
    return {**classes, "AlongsideExports": type("AlongsideExports", (), functions)}


def _function(export: Export) -> Any:
    def call(*arguments: Any) -> Any:
        function = export.functions[0]
        return lower(function.result, _call(export.definition, function, arguments))

    return staticmethod(_guarded(call))


def _resource(export: Export) -> type:
    cls, (constructor, *methods) = export.definition, export.functions

    def construct(self: Any, *arguments: Any) -> None:
        self._instance = _call(cls, constructor, arguments)

    def member(function: Function) -> Any:
        def call(owner: Any, *arguments: Any) -> Any:
            target = getattr(cls if function.role == "static" else owner._instance, function.name)
            return lower(function.result, _call(target, function, arguments))

        return classmethod(_guarded(call)) if function.role == "static" else _guarded(call)

    def adopt(resource: type, instance: Any) -> Any:
        if not isinstance(instance, cls):
            raise TypeError(f"expected a `{cls.__name__}`, but got a `{type(instance).__name__}`")
        made: Any = object.__new__(resource)
        made._instance = instance
        return made

    def save(self: Any) -> bytes:
        return pickle.dumps(self._instance, protocol=5)

    def restore(resource: type, state: bytes) -> Any:
        return adopt(resource, pickle.loads(state))

    def reshard(resource: type, states: list[bytes]) -> Any:
        return adopt(resource, getattr(cls, RESHARD_HOOK)([pickle.loads(it) for it in states]))

    members = {
        **{it.wit_name: member(it) for it in methods},
        "__init__": _guarded(construct),
        SAVE: _guarded(save),
        RESTORE: classmethod(_guarded(restore)),
        RESHARD: classmethod(_guarded(reshard)),
    }
    return type(cls.__name__, (), {_member_name(name): it for name, it in members.items()})


def _call(target: Any, function: Function, arguments: tuple[Any, ...]) -> Any:
    positional, named = [], {}
    for parameter, argument in zip(function.parameters, arguments, strict=True):
        if parameter.has_default and argument is None:
            continue
        if parameter.positional_only:
            positional.append(lift(parameter.type, argument))
        else:
            named[parameter.name] = lift(parameter.type, argument)
    return target(*positional, **named)


def _guarded(call: Callable[..., Any]) -> Callable[..., Any]:
    """Makes any exception, `SystemExit` too, WIT's `err`, so that the instance lives."""

    def guarded(*arguments: Any) -> Any:
        try:
            thaw.once()
            return call(*arguments)
        except BaseException as error:
            report = _report(error)
        finally:
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):  # The guest may have closed or replaced it.
                    stream.flush()
        raise bindings.types.Err(report)

    return guarded


def _report(error: BaseException) -> str:
    frames, ours = error.__traceback__, os.path.dirname(__file__)
    while frames and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    text = text.encode(errors="backslashreplace").decode()
    half = _MAX_TRACEBACK // 2
    return text if len(text) <= _MAX_TRACEBACK else f"{text[:half]}\n…\n{text[-half:]}"


def _member_name(wit_name: str) -> str:
    name = wit_name.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name
