"""The steps that make a guest again in a sandbox, without the rest of its script.

Classes and functions of the guest's own module travel as source. Any other global that they use
travels by pickle, so as its present value, or as a reference into another module.
"""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import io
import pickle
import re
import typing
from collections.abc import Callable
from typing import Any

from alongside._builder import (
    by_value,
    changes,
    origins,
    source,
    standard_names,
    submodules,
    used_names,
)
from alongside._builder.errors import BuildError
from alongside._builder.modules import Modules
from alongside._builder.warning import warn
from alongside._inside import arguments, functions
from alongside._inside.functions import Deferred

# Annotations are not evaluated in the sandbox, but `dataclass` looks these up by their text.
_MARKERS = [typing, dataclasses, typing.ClassVar, dataclasses.InitVar, dataclasses.KW_ONLY]

_MAX_MODULE_VALUE_BYTES = 64 << 20

_GLOBALS = object()
"""Stands in a pickle for the namespace that the steps fill."""


class NameTakenError(BuildError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the guest uses two different things that are both named `{name}`",
            "rename one; in a notebook, run again the cells that use the older",
        )


class Capture:
    """Collects steps as values are added.

    Args:
        is_script: Whether a module's code travels as source, and is not imported.
        present: The globals that the sandbox has already.
    """

    def __init__(
        self, is_script: Callable[[str], bool], present: dict[str, Any] | None = None
    ) -> None:
        self.steps: list[tuple[Any, ...]] = []
        self.modules = Modules()
        self.taken: dict[str, Any] = {}
        """The value here of each global that the steps make."""
        self.named: set[str] = set()
        """Every global that the code reads or assigns to, whether or not it exists."""
        self.assigned: set[str] = set()
        self.texts: list[str] = []
        self._is_script, self._present = is_script, present or {}
        self._origins: dict[str, origins.Origin] = {}
        self._defining: set[int] = set()
        self._patched: set[int] = set()
        self._fillings: list[tuple[str, Any, str]] = []
        self._last: list[tuple[Any, ...]] = []
        self._later: list[tuple[str, Any, str]] = []
        # By `id`, so that what two globals share is one object there too. Each entry holds its
        # object, or another could take its `id`.
        self._copied: dict[int, tuple[tuple[Any, ...], Any]] = {}
        # What the script has imported from the standard library: by its name, and by its `id`.
        self._imported: dict[str | int, tuple[Any, Deferred]] = {}

    def add(self, name: str, value: Any, user: str) -> None:
        """Makes `value` the global `name`, with all that it uses. Errors blame `user`."""
        self._bind(name, value, user)
        self._bind_the_rest()
        self._add_module_changes(user)
        self._bind_the_rest()
        self.steps += self._last
        self.steps += [("import", module) for module in dict.fromkeys(self.modules.required)]
        self._origins.clear()  # They hold variables that the guest does not use.

    def is_own(self, value: Any) -> bool:
        """Whether it is a class or a function that travels as source."""
        is_code = inspect.isclass(value) or (
            callable(value) and inspect.isfunction(inspect.unwrap(value))
        )
        if not is_code or inspect.ismethod(value) or not hasattr(value, "__qualname__"):
            return False
        if standard_names.reduce(value):
            return False
        return "<" in value.__qualname__ or self._is_script(value.__module__ or "__main__")

    def _bind_the_rest(self) -> None:
        while pending := self._later or self._fillings:
            self._bind(*pending.pop(0))

    def _origin(self, definition: Any) -> origins.Origin:
        found = origins.origin(definition, self._origins.get(definition.__module__))
        self._origins.setdefault(definition.__module__, found)
        return found

    def _claim(self, name: str, value: Any) -> bool:
        """Whether `name` has yet to be made."""
        if name in self.taken:
            if self.taken[name] is not value:
                raise NameTakenError(name)
            return False
        self.taken[name] = value
        if name in self._present and self._present[name] is value:
            self.steps.append(("take", name))
            return False
        return True

    def _bind(self, name: str, value: Any, user: str) -> None:
        if name in self._imported and self._imported[name][0] is value:
            if self._claim(name, value):
                self.steps.append(("bind", name, pickle.dumps(self._imported[name][1], protocol=5)))
            return
        value = origins.original(value)
        is_named = self.is_own(value) and value.__name__ == name
        if (is_named and self._define(value)) or not self._claim(name, value):
            return
        is_collection = type(value) in (dict, list) and id(value) not in self._copied
        members = () if not is_collection else value.values() if type(value) is dict else value
        if "." in name or not any(map(self.is_own, filter(callable, members))):
            self.steps.append(("bind", name, self._pickle(name, value, user)))
            return
        # A registry must be there before its members are, whose decorators add them to it.
        self.steps.append(("bind", name, pickle.dumps(type(value)())))
        self._copied[id(value)] = ("own", name), value
        filling = f"<{name}>", Deferred(functions.refill, value, value.copy()), user
        if self._defining.isdisjoint(map(id, members)):
            self._bind(*filling)
        else:
            self._fillings.append(filling)

    def _define(self, definition: Any) -> bool:
        """Has the sandbox run the statement that made it, if that is known to make it again."""
        name = definition.__name__
        if "." in definition.__qualname__.rpartition("<locals>.")[2] or name == "<lambda>":
            return False
        if self.taken.get(name) is definition and inspect.isclass(definition):
            return True
        filename, namespace, enclosing = self._origin(definition)
        scope = namespace | enclosing | _enclosed(definition)
        if not inspect.isclass(definition):
            is_local = "<locals>" in definition.__qualname__
            if not is_local and origins.original(namespace.get(name)) is not definition:
                return False
        text, filename, line = source.find(definition, filename, namespace)
        text = origins.without_placing(text, scope)
        if not inspect.isclass(definition) and not source.makes_again(text, definition):
            return False
        if not self._claim(name, definition):
            return True

        source.warn_if_edited(definition)
        self._defining.add(id(definition))
        code = source.compiled(text)
        uses = self._note(code, text, scope, name)
        if "<locals>" in definition.__qualname__:
            gone = source.enclosing_names(filename, line + 1, name) - {
                *enclosing,
                *_enclosed(definition),
            }
            if lost := next((used for used, at_once in uses if at_once and used in gone), None):
                raise BuildError(
                    f"`{name}` was made with `{lost}`, a variable of a function that has returned",
                    f"use `{lost}` inside one of its methods too, or pass it to the constructor",
                )
        uses = [use for use in uses if use[0] in scope]
        for word in re.findall(r"\w+", text):
            if word in scope and _is_for_annotations(word, scope[word]):
                self._bind(word, scope[word], name)
        mark = len(self._later)
        for used, at_once in uses:
            if at_once:
                self._bind(used, scope[used], name)
                self._import_submodules(scope[used])
        # A decorator, or a helper that a class's body calls, needs its own globals by then.
        while ready := [each for each in self._later[mark:] if not inspect.isclass(each[1])]:
            self._later[mark:] = [each for each in self._later[mark:] if inspect.isclass(each[1])]
            for each in ready:
                self._bind(*each)
        self._later += [(used, scope[used], name) for used, at_once in uses if not at_once]
        self.steps += [("at", filename, line), ("define", name, text)]
        self._defining.remove(id(definition))
        self._add_changes(definition, filename)
        return True

    def _import_submodules(self, package: Any) -> None:
        """Those that are wanted so far, for a statement that uses `package` as it runs."""
        if inspect.ismodule(package):
            wanted = dict.fromkeys(self.modules.required)
            inside = f"{package.__name__}."
            self.steps += [("import", module) for module in wanted if module.startswith(inside)]

    def _note(
        self, code: Any, text: str, scope: dict[str, Any], user: str
    ) -> list[tuple[str, bool]]:
        """Records what some code imports and names, and gives the globals that it reads."""
        self.texts.append(text)
        self.modules.add_imports_of(text, user)
        uses = list(used_names.global_names(code))
        for module in used_names.modules_named(text, {name: scope.get(name) for name, _ in uses}):
            self.modules.require(module, user)
        self.modules.offer(submodules.of_values_in(text, scope), user)
        for name, (module, found) in standard_names.imported(dict(uses), scope).items():
            self.modules.require(module, user)
            self._imported[name] = self._imported[id(scope[name])] = scope[name], found
        self.assigned |= used_names.assigned_globals(code)
        self.named |= self.assigned | dict(uses).keys()
        return uses

    def _add_changes(self, definition: Any, filename: str) -> None:
        name = definition.__name__
        for key, value, is_certain in changes.of_definition(definition, filename):
            self._patched.add(id(value))
            with contextlib.suppress(*[BuildError] * (not is_certain)):
                self._bind(f"{name}.{key}", value, name)
        if inspect.isclass(definition):
            written = inspect.get_annotations(definition).items()
            if keys := [key for key, value in written if not isinstance(value, str)]:
                self._last.append(("evaluate", name, keys))
        elif hasattr(definition, "registry") and hasattr(definition, "dispatch"):
            added = [pair for pair in definition.registry.items() if pair[0] is not object]
            self._later.append((f"<{name}>", Deferred(functions.register, definition, added), name))

    def _add_module_changes(self, user: str) -> None:
        for module in list(self.modules.followed):
            for key, value, _ in changes.of_module(module, self._is_script):
                name, before = f"{module}.{key}", dict(self._copied)
                with contextlib.suppress(BuildError):  # Then it is what the module makes.
                    pickled = self._pickle(name, value, user)
                    if len(pickled) <= _MAX_MODULE_VALUE_BYTES:
                        self.steps.append(("update", name, pickled))
                        continue
                    warn(f"`{name}` is too large to copy, so guests have what its module makes")
                self._copied = before

    def _pickle(self, name: str, value: Any, user: str) -> bytes:
        capture = self

        class Pickler(pickle.Pickler):
            def persistent_id(self, obj: Any) -> Any:
                if inspect.ismodule(obj) and (obj is not value or "." in name):
                    for origin in capture._origins.values():
                        capture.modules.offer(submodules.of(obj, origin.globals), user)
                return capture._reference(obj, user)

            def reducer_override(self, obj: Any) -> Any:
                return capture._reduce(obj, user)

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
        for index, copied in memo.copy().values():
            if not isinstance(copied, str | bytes | tuple):
                self._copied[id(copied)] = ("copied", name, index), copied
        return buffer.getvalue()

    def _reference(self, value: Any, user: str) -> Any:
        """How the sandbox finds a value that is not to be copied, or None."""
        if type(value) in (int, float, str, bytes):
            return None
        if value is _GLOBALS:
            return ("globals",)
        if found := by_value.ambient(value):
            self.modules.require(found[0], user)
            return "import", *found
        if id(value) in self._copied:
            return self._copied[id(value)][0]
        if type(value) in (set, frozenset):
            # The order of other things than numbers differs from one run to the next.
            is_numbers = set(map(type, value)) <= {int, float}
            items = list(value) if is_numbers else sorted(value, key=repr)
            reference = "set", len(self._copied), type(value), items
            self._copied[id(value)] = reference, value
            return reference
        if inspect.ismodule(value):
            self.modules.require(value.__name__, user)
            return "import", value.__name__, None
        value = origins.original(value)
        if self.is_own(value):
            if self._define(value):
                return "own", value.__name__
            outer, _, inner = value.__qualname__.rpartition("<locals>.")[2].partition(".")
            _, namespace, enclosing = self._origin(value)
            owner = origins.original((namespace | enclosing).get(outer))
            is_written = id(value) not in self._patched or inspect.isclass(value)
            if inner and is_written and _member(owner, inner) is value and inspect.isclass(owner):
                return "member", owner, inner
        elif inspect.isclass(value) or inspect.isroutine(value):
            module = getattr(value, "__module__", None)
            if module and not inspect.ismethod(value):
                self.modules.require(module, user)
        elif not self._is_script(module := type(value).__module__):
            # Some objects, such as NumPy's ufuncs, are pickled by a name and not by a class.
            self.modules.add(module, f"`{user}`", needed=False)
        return None

    def _reduce(self, value: Any, user: str) -> Any:
        if (plain := origins.original(value)) is not value:
            return arguments.same, (plain,)
        if id(value) in self._imported and not callable(value):  # It may be a sentinel.
            return self._imported[id(value)][1].__reduce__()
        if public := standard_names.reduce(value):
            return public
        if not (inspect.isfunction(value) and self.is_own(value)):
            return by_value.other(value)
        module = value.__globals__.get("__name__", "__main__")
        if not self._is_script(module):
            self.modules.require(module, user)
            return by_value.function(value, Deferred(functions.globals_of, module), {}, [])
        text = source.code_of(value.__code__, value.__qualname__).text
        uses = self._note(value.__code__, text, value.__globals__, user)
        scope = value.__globals__
        self._later += [(used, scope[used], user) for used, _ in uses if used in scope]
        return by_value.function(value, _GLOBALS, {}, [])


def _is_for_annotations(name: str, value: Any) -> bool:
    return vars(typing).get(name, _GLOBALS) is value or any(value is each for each in _MARKERS)


def _member(owner: Any, path: str) -> Any:
    for name in path.split("."):
        owner = getattr(owner, name, None)
    return owner


def _enclosed(definition: Any) -> dict[str, Any]:
    """The variables of enclosing functions that `definition` uses."""
    return {
        name: value
        for function in source.functions_of(definition)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        )
        for value in by_value.contents(cell)
    }
