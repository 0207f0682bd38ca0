"""Runs once, as an image is built, and leaves the memory that every instance starts from."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import logging
import marshal
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

import alongside
from alongside._inside import (
    archive,
    files,
    filesystem,
    importer,
    randomness,
    server,
    stdlib,
    warm_up,
)
from alongside._inside.bindings import runtime
from alongside._inside.tracebacks import report

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))

# An instance would otherwise spend milliseconds on importing each of these.
_PRELOADED = """
    array ast base64 bisect cmath collections copy csv dataclasses datetime decimal enum fractions
    functools hashlib heapq itertools json math operator pathlib random re statistics string struct
    textwrap time typing unicodedata
"""


def start(app: dict[str, Any]) -> None:
    """Follows the builder's plan, which lies beside the module whose globals are `app`."""
    folder = os.path.dirname(app["__file__"])
    with open(f"{folder}/plan.json") as file:
        plan = json.load(file)
    # componentize-py imports these later, from folders that `_mount` takes off `sys.path`.
    for name in ("componentize_py_types", "wit_world"):
        importlib.import_module(name)
    with contextlib.suppress(ModuleNotFoundError):  # Not every guest has HTTP.
        importlib.import_module("wit_world.imports.outgoing_handler")
    sys.dont_write_bytecode = True
    runtime.guard_stack()
    runtime.serve(server)
    # What the script imports to declare a guest is there too, and does nothing.
    sys.modules["alongside.colocated_python"] = vars(alongside)["colocated_python"] = (
        types.ModuleType("alongside.colocated_python")
    )
    stdlib.install()

    with open(f"{folder}/archive", "r+b") as stored, randomness.watching():

        def read(offset: int, length: int) -> bytes:
            stored.seek(offset)
            return stored.read(length)

        starts = [*plan["archives"], stored.seek(0, os.SEEK_END)]
        stored.write(archive.write(_own_modules(), compress=True))
        _mount([archive.members(read, start) for start in starts], read)
        _adapt_standard_library()
        for name in _PRELOADED.split():
            importlib.import_module(name)
        failures = {name: why for name in plan["imports"] if (why := _import(name))}
        if plan["program"] is not None:
            from alongside._inside import typed

            exports = server.run(files.Tree(archive.members(read, plan["program"]), read))
            app.update(typed.serve(exports))
        else:
            app["AlongsideUnused"] = type("AlongsideUnused", (), {"unused": lambda self: None})
            warm_up.run()
    for tree in files.trees:
        tree.read = runtime.read_archive
    with open(f"{folder}/report.json", "w") as file:
        json.dump({"failures": failures, "stack_hooks": runtime.stack_hooks()}, file)
    _freeze()


def _own_modules() -> Iterator[tuple[str, bytes]]:
    """This package's sources and their bytecode, as some are imported only by an instance."""
    for folder, _, names in os.walk(_OWN_FOLDER):
        for path in (f"{folder}/{name}" for name in sorted(names) if name.endswith(".py")):
            with open(path, "rb") as file:
                source = file.read()
            yield path, source
            yield path + files.BYTECODE, marshal.dumps(compile(source, path, "exec", 0, True))


def _mount(archives: list[dict[str, archive.Member]], read: archive.Read) -> None:
    tree = files.Tree({path: each[path] for each in archives for path in each}, read)
    sys.path[:] = [files.LIBRARY, files.PACKAGES]
    sys.path_importer_cache.clear()
    tree.list_below([*sys.path, _OWN_FOLDER])
    files.trees.append(tree)
    filesystem.install()
    importer.install()


def _adapt_standard_library() -> None:
    # The loggers' own levels decide what is shown, even if the guest sets no handler.
    vars(logging)["lastResort"].setLevel(logging.NOTSET)


def _import(name: str) -> str | None:
    """Why a module cannot be imported, if it cannot."""
    try:
        importlib.import_module(name)
    except Exception as error:
        return report(error)
    return None


def _freeze() -> None:
    """Counting references and collecting both write to objects, which would copy shared pages."""
    gc.collect()
    _make_immortal(gc.get_objects())
    gc.freeze()
    runtime.tidy_heap()


def _make_immortal(pending: list[Any]) -> None:
    while pending:
        found = pending.pop()
        if found is not pending and not vars(sys)["_is_immortal"](found):
            pending += gc.get_referents(found)
            if type(found) is types.CodeType:
                pending += [found.co_consts, found.co_names, found.co_filename, found.co_qualname]
            elif type(found) is dict:
                pending += found  # A dict does not show the collector keys that are all text.
            runtime.make_immortal(found)
