"""Answers a host, through the interface in python/sandbox/runtime/wit.

`load`, `call` and `close` are its three functions. One that fails gives a traceback, as a `str`.
"""

from __future__ import annotations

import _io
import atexit
import contextlib
import functools
import gc
import io
import itertools
import logging
import marshal
import os
import pickle
import sys
import time
import types
from collections.abc import Callable
from typing import Any

from alongside._inside import (
    archive,
    arguments,
    bindings,
    files,
    importer,
    ndarrays,
    program,
    randomness,
    results,
    stdlib,
    untyped,
    values,
)
from alongside._inside.bindings import runtime
from alongside._inside.interface import (
    DATA,
    NEXT,
    PACKED,
    RESHARD,
    RESHARD_HOOK,
    RESTORE,
    SAVE,
    Export,
    Function,
    Type,
)
from alongside._inside.tracebacks import report

_BYTES = Type("bytes")

_LAST_STANDARD_DESCRIPTOR = 2
_is_file_type = _io._IOBase.__subclasscheck__

Target = Callable[[Any, list[Any], list[Any]], Any]
"""Takes the object, if there is one, the encoded arguments, and the tensors beside them."""

targets: dict[str, tuple[Target, Type | None]] = {}
"""What can be called, by its path in WIT, and the type of its result. A constructor has none."""

_object: Any = None

_has_program = False
"""Whether a controller in Python sent the program. Only that knows the program's exceptions."""


def load(source: Any, bytecode: bytes) -> bytes | str:
    global _has_program
    try:
        wake()
        if source is None:
            return b""
        _has_program = True
        importer.bytecode.update(marshal.loads(bytecode) if bytecode else {})
        run(files.Tree(archive.members(source.read), source.read))
        return b"" if bytecode else marshal.dumps(importer.bytecode)
    except BaseException as error:
        return report(error)
    finally:
        importer.bytecode.clear()
        flush()


def call(request: bytes, tensors: list[Any]) -> tuple[bytes, list[Any]] | str:
    global _object
    try:
        path, *given = marshal.loads(request)
        target, result = targets[path]
        if result is None:
            _object = invoke(target, None, given, tensors)
            return marshal.dumps(None), []
        returned: list[Any] = []
        value = values.encode(result, invoke(target, _object, given, tensors), returned)
        return bindings.dumps(value), returned
    except BaseException as error:  # `SystemExit` too, so that the instance lives.
        described = ""
        with contextlib.suppress(Exception):
            described = results.exception(error) if _has_program else ""
        return report(error) + described
    finally:
        flush()


def close() -> None:
    """Does what CPython does as it exits, once the object itself is gone."""
    global _object
    stdlib.shutdown()
    untyped.close_all()
    _object = None
    gc.collect()
    if has_callbacks := atexit._ncallbacks() > 0:
        atexit._run_exitfuncs()
    if program.unload() or has_callbacks:
        gc.collect()
    # Each call of a `fresh` object comes here, so the search runs no Python.
    everything = gc.get_objects()
    opened = list(itertools.compress(everything, map(_is_file_type, map(type, everything))))
    for file in opened:
        with contextlib.suppress(Exception):  # It may be closed, or only for reading.
            file.flush()
    for file in opened:  # One in an object store appears only now.
        with contextlib.suppress(Exception):
            if type(file) is io.FileIO and file.fileno() > _LAST_STANDARD_DESCRIPTOR:
                file.close()
    flush()


@functools.cache
def wake() -> None:
    """Renews what must differ from the image, once in each instance."""
    for entry in runtime.environment():
        name, _, value = entry.partition("=")
        os.environ[name] = value
    if not sys.argv:
        sys.argv.append("guest")
    vars(logging)["_startTime"] = time.time_ns()
    randomness.reseed()


def reseed(_: None, given: list[int], __: list[Any]) -> bool:
    """Serves the option `fresh`, which starts each call from one copy of the memory.

    It gives False if the user's modules have seeded the generators or drawn from them, since that
    copy then cannot stand for a new instance.
    """
    (free_bytes,) = given
    if free_bytes:
        gc.collect()  # Or each call would collect the same garbage.
        with contextlib.suppress(MemoryError):
            io.BufferedReader(io.BytesIO(), free_bytes)  # Allocates, and writes nothing.
    wake()
    return randomness.renew()


targets["alongside-reseed"] = reseed, Type("bool")


def run(tree: files.Tree) -> list[Export]:
    exports = program.run(tree)
    for export in exports:
        for function in export.functions:
            result = None if function.role == "constructor" else function.result
            target = functools.partial(_apply, export.definition, function)
            targets[export.path(function)] = target, result
        if export.is_class:
            _add_snapshots(export.wit_name, export.definition)
    return exports


def forget(kept: dict[str, tuple[Target, Type | None]]) -> None:
    """Drops the object, and all targets but these."""
    global _object, targets
    _object, targets = None, kept


def invoke(target: Target, receiver: Any, given: list[Any], tensors: list[Any]) -> Any:
    stdlib.begin_call()
    try:
        return target(receiver, given, tensors)
    finally:
        ndarrays.arguments.clear()
        stdlib.end_call()


def _apply(
    definition: Any, function: Function, receiver: Any, given: list[Any], tensors: list[Any]
) -> Any:
    if function.name in untyped.BUILT_IN:
        definition = functools.partial(untyped.BUILT_IN[function.name], receiver)
    elif function.role in ("method", "static"):
        definition = getattr(receiver if function.role == "method" else definition, function.name)
    args, kwargs, conventions = _arguments(function, given, tensors)
    returned = [definition(*args, **kwargs)]
    if type(returned[0]) is types.CoroutineType:
        returned[0] = untyped.finish(returned[0])
    if function.result == DATA and function.name != NEXT:
        return untyped.result(returned, receiver, conventions)
    return returned[0]


def _arguments(function: Function, given: list[Any], tensors: list[Any]) -> tuple[Any, Any, Any]:
    if function.parameters == PACKED:
        return arguments.read(values.decode(PACKED[0].type, given[0], tensors))
    positional, named = [], {}
    for parameter, argument in zip(function.parameters, given, strict=True):
        if parameter.positional_only:
            positional.append(values.decode(parameter.type, argument, tensors))
        elif argument is not None or not parameter.has_default:
            named[parameter.name] = values.decode(parameter.type, argument, tensors)
    return positional, named, None


def _add_snapshots(name: str, cls: Any) -> None:
    def unpickle(state: Any, tensors: list[Any]) -> Any:
        return pickle.loads(values.decode(_BYTES, state, tensors))

    def checked(made: Any) -> Any:
        if not isinstance(made, cls):
            raise TypeError(f"expected a `{cls.__name__}`, but got a `{type(made).__name__}`")
        return made

    def restore(_: None, given: list[Any], tensors: list[Any]) -> Any:
        return checked(unpickle(given[0], tensors))

    def reshard(_: None, given: list[Any], tensors: list[Any]) -> Any:
        saved = [unpickle(state, tensors) for state in given[0]]
        return checked(getattr(cls, RESHARD_HOOK)(saved))

    targets[f"{name}.{SAVE}"] = lambda receiver, *_: program.save(receiver), _BYTES
    targets[f"{name}.{RESTORE}"] = restore, None
    targets[f"{name}.{RESHARD}"] = reshard, None


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (this is on the way of every call)
            stream.flush()
        except Exception:  # The guest may have closed or replaced it.
            pass
