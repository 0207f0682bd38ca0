"""The steps that make a guest again in a sandbox, without the rest of its script.

Classes and functions of the guest's own module travel as source. Any other global that they use
travels by pickle, so as its present value, or as a reference into another module.
"""

from __future__ import annotations

import dataclasses
import enum
import inspect
import io
import logging
import os
import pickle
import random
import re
import sys
import typing
from typing import Any

from alongside import _guest_api
from alongside._builder import imports, selection, source
from alongside._builder.errors import BuildError
from alongside._builder.modules import Modules
from alongside._colocated import named_packages, surroundings
from alongside._inside.interface import Export
from alongside._inside.program import EXPORTS

# Annotations are not evaluated in the sandbox, but `dataclass` looks these up by their text.
_MARKERS = [typing, dataclasses, typing.ClassVar, dataclasses.InitVar, dataclasses.KW_ONLY]

# The sandbox has its own of each. `from random import choice` leads to the hidden generator.
_AMBIENT = [
    *((_guest_api, "alongside", name) for name in _guest_api.__all__),
    *((it, it.__name__, name) for it, name in [(random, "_inst"), (os, "environ")]),
    *((sys, "sys", name) for name in ["stdout", "stderr"]),
]


class Capture:
    def __init__(self, exports: list[Export]) -> None:
        self.steps: list[tuple[Any, ...]] = []
        self.modules = Modules()
        self._filename, self._globals, _ = surroundings(exports[0].definition)
        self._module = exports[0].definition.__module__
        self._scope = dict(self._globals)
        for export in exports:
            self._scope |= surroundings(export.definition)[2]
        self._taken: dict[str, Any] = {}
        self._later: list[tuple[str, Any, str]] = []
        # By `id`, so that what two globals share is one object there too. Each entry holds its
        # object, or another could take its `id`.
        self._copied: dict[int, tuple[tuple[Any, ...], Any]] = {}

        for export in exports:
            self._add_packages(export)
        self._bind(EXPORTS, exports, exports[0].definition.__name__)
        while self._later:
            self._bind(*self._later.pop(0))
        self.steps += [("import", it) for it in dict.fromkeys(self.modules.required)]

    def _add_packages(self, export: Export) -> None:
        """Those that the guest needs although its code may not name them."""
        user = export.definition.__name__
        types = [ty for function in export.functions for ty in function.types]
        if any(ty.holds("ndarray") for ty in types):
            self.modules.require("numpy", user)
        for package in named_packages(export.definition):
            for module in selection.modules_of(package, self.modules.locator):
                self.modules.add(module, f"`{user}`", needed=True)

    def _claim(self, name: str, value: Any) -> bool:
        """Whether `name` has yet to be made."""
        if name not in self._taken:
            self._taken[name] = value
            return True
        if self._taken[name] is not value:
            raise BuildError(
                f"the guest uses two different things that are both named `{name}`",
                "rename one; in a notebook, run again the cells that use the older",
            )
        return False

    def _is_own(self, value: Any) -> bool:
        is_code = inspect.isclass(value) or (
            callable(value) and inspect.isfunction(inspect.unwrap(value))
        )
        if not is_code or inspect.ismethod(value) or value.__module__ != self._module:
            return False
        # A nested class or a method is reached through its class.
        return "." not in value.__qualname__.rpartition("<locals>.")[2]

    def _bind(self, name: str, value: Any, user: str) -> None:
        if self._is_own(value) and value.__name__ == name:
            self._define(value)
        elif self._claim(name, value):
            self.steps.append(("bind", name, self._pickle(name, value, user)))

    def _define(self, definition: Any) -> None:
        name = definition.__name__
        if not self._claim(name, definition):
            return
        text, *place = source.find(definition, self._filename, self._globals)
        scope = self._scope | _enclosed(definition)
        uses = [it for it in source.global_names(text) if it[0] in scope]
        self.modules.add_imports_of(text, name)
        # `import xml.dom` binds only `xml`, and it is the use that shows what else is wanted.
        for first, rest in re.findall(r"(?<![\w.])(\w+)((?:\.\w+)+)", text):
            if inspect.ismodule(scope.get(first)) and first in dict(uses):
                for module in imports.prefixes(scope[first].__name__ + rest):
                    if module in sys.modules:
                        self.modules.require(module, name)
        for word in re.findall(r"\w+", text):
            if word in scope and any(scope[word] is it for it in _MARKERS):
                self._bind(word, scope[word], name)
        mark = len(self._later)
        for used, at_once in uses:
            if at_once:
                self._bind(used, scope[used], name)
        # A decorator, or a helper that a class's body calls, needs its own globals by then.
        while ready := [it for it in self._later[mark:] if not inspect.isclass(it[1])]:
            self._later[mark:] = [it for it in self._later[mark:] if inspect.isclass(it[1])]
            for it in ready:
                self._bind(*it)
        self._later += [(it, scope[it], name) for it, at_once in uses if not at_once]
        self.steps += [("at", *place), ("define", name, text)]
        # The script may have set these since the class was written.
        if inspect.isclass(definition) and not issubclass(definition, enum.Enum):
            for key, value in list(vars(definition).items()):
                if not key.startswith("__") and _is_plain(value, set()):
                    self._bind(f"{name}.{key}", value, name)

    def _pickle(self, name: str, value: Any, user: str) -> bytes:
        def refer(it: Any) -> Any:
            for owner, module, attribute in _AMBIENT:
                if it is getattr(owner, attribute):
                    return "import", module, attribute
            if (numpy := sys.modules.get("numpy.random.mtrand")) and it is numpy._rand:
                self.modules.require(numpy.__name__, user)
                return "import", numpy.__name__, "_rand"
            if id(it) in self._copied:
                return self._copied[id(it)][0]
            if type(it) in (set, frozenset):  # Their order differs from one run to the next.
                reference = "set", len(self._copied), type(it), sorted(it, key=repr)
                self._copied[id(it)] = reference, it
                return reference
            if type(it) is logging.Logger:
                return "logger", it.name, it.level
            if inspect.ismodule(it):
                self.modules.require(it.__name__, user)
                return "import", it.__name__, None
            if self._is_own(it):
                self._define(it)
                return "own", it.__name__
            if inspect.isclass(it) or inspect.isroutine(it):
                module = getattr(it, "__module__", "")
                if module == self._module and not inspect.ismethod(it):
                    outer, _, inner = it.__qualname__.rpartition("<locals>.")[2].partition(".")
                    return "member", self._scope[outer], inner
                if module and module != self._module:
                    self.modules.require(module, user)
            elif type(it).__module__ not in ("builtins", self._module):
                # Some objects, such as NumPy's ufuncs, are pickled by a name and not by a class.
                self.modules.add(type(it).__module__, f"`{user}`", needed=False)
            return None

        class Pickler(pickle.Pickler):
            def persistent_id(self, obj: Any) -> Any:
                return refer(obj)

        buffer = io.BytesIO()
        pickler = Pickler(buffer, protocol=5)
        try:
            pickler.dump(value)
        except BuildError:
            raise
        except Exception as error:
            raise BuildError(
                f"`{user}` uses the global `{name}`, which cannot be copied to a sandbox: {error}",
                "make it in the constructor, or pass what it holds as an argument",
            ) from None
        memo: Any = pickler.memo
        for index, it in memo.copy().values():
            if not isinstance(it, str | bytes | tuple):
                self._copied[id(it)] = ("copied", name, index), it
        return buffer.getvalue()


def _is_plain(value: Any, seen: set[int]) -> bool:
    """Whether it is only numbers and text, in built-in collections."""
    if type(value) not in (list, tuple, set, frozenset, dict):
        return type(value) in (type(None), bool, int, float, complex, str, bytes)
    if id(value) in seen:
        return True
    seen.add(id(value))
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    return all(_is_plain(it, seen) for it in parts)


def _enclosed(definition: Any) -> dict[str, Any]:
    """The variables of enclosing functions that `definition` uses."""
    return {
        name: cell.cell_contents
        for it in source.functions_of(definition)
        for name, cell in zip(it.__code__.co_freevars, it.__closure__ or (), strict=True)
    }
