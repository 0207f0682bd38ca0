"""The steps that make a guest again in a sandbox, without the rest of its script.

Classes and functions of the guest's own module travel as source. Any other global that they use
travels by pickle, so as its present value, or as a reference into another module.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import inspect
import io
import linecache
import pickle
import re
import typing
import warnings
from collections.abc import Callable
from typing import Any

from alongside._builder import by_value, origins, source
from alongside._builder.errors import BuildError
from alongside._builder.modules import Modules
from alongside._inside import arguments, functions
from alongside._inside.functions import Deferred

# Annotations are not evaluated in the sandbox, but `dataclass` looks these up by their text.
_MARKERS = [typing, dataclasses, typing.ClassVar, dataclasses.InitVar, dataclasses.KW_ONLY]

_ASSIGNS = r"\s*(?::[^=\n]+)?[-+*/]?=(?!=)"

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
        self._last: list[tuple[Any, ...]] = []
        self._later: list[tuple[str, Any, str]] = []
        # By `id`, so that what two globals share is one object there too. Each entry holds its
        # object, or another could take its `id`.
        self._copied: dict[int, tuple[tuple[Any, ...], Any]] = {}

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
        return "<" in value.__qualname__ or self._is_script(value.__module__ or "__main__")

    def _bind_the_rest(self) -> None:
        while self._later:
            self._bind(*self._later.pop(0))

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
        value = origins.original(value)
        is_named = self.is_own(value) and value.__name__ == name
        if not (is_named and self._define(value)) and self._claim(name, value):
            self.steps.append(("bind", name, self._pickle(name, value, user)))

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
            if word in scope and any(scope[word] is marker for marker in _MARKERS):
                self._bind(word, scope[word], name)
        mark = len(self._later)
        for used, at_once in uses:
            if at_once:
                self._bind(used, scope[used], name)
        # A decorator, or a helper that a class's body calls, needs its own globals by then.
        while ready := [each for each in self._later[mark:] if not inspect.isclass(each[1])]:
            self._later[mark:] = [each for each in self._later[mark:] if inspect.isclass(each[1])]
            for each in ready:
                self._bind(*each)
        self._later += [(used, scope[used], name) for used, at_once in uses if not at_once]
        self.steps += [("at", filename, line), ("define", name, text)]
        self._add_changes(definition, filename)
        return True

    def _note(
        self, code: Any, text: str, scope: dict[str, Any], user: str
    ) -> list[tuple[str, bool]]:
        """Records what some code imports and names, and gives the globals that it reads."""
        self.texts.append(text)
        self.modules.add_imports_of(text, user)
        uses = list(source.global_names(code))
        for module in source.modules_named(text, {name: scope.get(name) for name, _ in uses}):
            self.modules.require(module, user)
        self.assigned |= source.assigned_globals(code)
        self.named |= self.assigned | dict(uses).keys()
        return uses

    def _add_changes(self, definition: Any, filename: str) -> None:
        """What the script has done to a class or a function since its statement."""
        name = definition.__name__
        if not inspect.isclass(definition):
            if hasattr(definition, "registry") and hasattr(definition, "dispatch"):
                added = [pair for pair in definition.registry.items() if pair[0] is not object]
                self._later.append(
                    (f"<{name}>", Deferred(functions.register, definition, added), name)
                )
        elif issubclass(definition, enum.Enum):
            return
        script = "".join(linecache.getlines(filename))
        changed = re.findall(rf"\b{name}\.(\w+){_ASSIGNS}", script)
        for key, value in list(vars(definition).items()):
            is_plain = not key.startswith("__") and _is_plain(value, set())
            if is_plain or key in changed or _is_patched_in(value, definition):
                self._bind(f"{name}.{key}", value, name)
            elif _is_data(key, value):
                with contextlib.suppress(BuildError):  # Then it is what its statement makes.
                    self._bind(f"{name}.{key}", value, name)
        if inspect.isclass(definition):
            written = inspect.get_annotations(definition).items()
            if keys := [key for key, value in written if not isinstance(value, str)]:
                self._last.append(("evaluate", name, keys))

    def _add_module_changes(self, user: str) -> None:
        """What the script has assigned to its own modules' attributes."""
        for filename, namespace, _ in list(self._origins.values()):
            script = "".join(linecache.getlines(filename))
            for alias, key in dict.fromkeys(re.findall(rf"\b(\w+)\.(\w+){_ASSIGNS}", script)):
                module = namespace.get(alias)
                is_own = (
                    inspect.ismodule(module)
                    and module.__name__.partition(".")[0] in self.modules.own
                )
                if is_own and hasattr(module, key):
                    change = Deferred(setattr, module, key, getattr(module, key))
                    try:
                        self._bind(f"<{alias} {key}>", change, user)
                    except BuildError as error:
                        warnings.warn(
                            f"the guest has its own `{alias}.{key}`: {error}", stacklevel=1
                        )

    def _pickle(self, name: str, value: Any, user: str) -> bytes:
        capture = self

        class Pickler(pickle.Pickler):
            def persistent_id(self, obj: Any) -> Any:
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
        if type(value) in (set, frozenset):  # Their order differs from one run to the next.
            reference = "set", len(self._copied), type(value), sorted(value, key=repr)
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
            if inner and _member(owner, inner) is value and inspect.isclass(owner):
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


def _member(owner: Any, path: str) -> Any:
    for name in path.split("."):
        owner = getattr(owner, name, None)
    return owner


def _is_data(key: str, value: Any) -> bool:
    """Whether a class attribute is copied. A random generator is not, so instances differ."""
    is_random = "random" in type(value).__module__.split(".")
    return not (key.startswith("_") or callable(value) or hasattr(value, "__get__") or is_random)


def _is_patched_in(value: Any, cls: Any) -> bool:
    """Whether it is a function of the script that was written outside any class or function."""
    is_function = inspect.isfunction(value) and not hasattr(value, "__wrapped__")
    return is_function and value.__module__ == cls.__module__ and "." not in value.__qualname__


def _is_plain(value: Any, seen: set[int]) -> bool:
    """Whether it is only numbers and text, in built-in collections."""
    if type(value) not in (list, tuple, set, frozenset, dict):
        return type(value) in (type(None), bool, int, float, complex, str, bytes)
    if id(value) in seen:
        return True
    seen.add(id(value))
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    return all(_is_plain(part, seen) for part in parts)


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
