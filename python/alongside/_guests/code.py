"""The code that one guest's sandboxes have: what can be sent to them, and what can come back."""

from __future__ import annotations

import hashlib
import inspect
import os
import pickle
import sys
import threading
from typing import Any

from alongside._builder import standard_names
from alongside._builder.capture import Capture, NameTakenError
from alongside._builder.errors import BuildError
from alongside._builder.guest import Guest, is_users
from alongside._builder.selection import CONTROLLER_ONLY
from alongside._inside import program


class Code:
    def __init__(self, guest: Guest) -> None:
        self.capture = capture = guest.capture
        self._locator = capture.modules.locator
        self._tops = {*capture.modules.own, *(each.location.name for each in guest.packages)}
        self._namespaces = {program.MODULE: dict(capture.taken)}
        # By `id`. Each entry holds its class or function, or another could take its `id`.
        self._sent: dict[int, tuple[Any, Any]] = {}
        self._lock = threading.RLock()

    def has(self, module: str) -> bool:
        """Whether a sandbox can import this module."""
        top = module.partition(".")[0]
        if top == "alongside":
            return module.startswith(("alongside._inside", "alongside.colocated_python"))
        return top in self._tops or self._locator.find(top) == "standard"

    def require(self, module: str) -> None:
        if self.has(module) or module == "alongside":
            return
        top = module.partition(".")[0]
        advice = f'load the guest as `alongside.colocated(..., packages=["{top}"])`'
        if top == "numpy" and top not in self._locator.added:
            advice = "run `alongside packages add numpy`"
        elif top == "alongside" or top in CONTROLLER_ONLY:
            advice = "pass numbers, text and arrays, and keep that in the controller"
        raise BuildError(f"it needs `{top}`, which this guest's sandbox does not have", advice)

    def is_script(self, module: str) -> bool:
        """Whether its classes and functions must be sent as source."""
        return not self.has(module) and is_users(module, self._locator)

    def join(self, function: Any) -> Any:
        """The `__reduce__` value that makes a function among the guest's own globals."""
        with self._lock:
            return self._steps(function, shares_globals=True)

    def send(self, definition: Any) -> Any:
        """The `__reduce__` value that makes one of the script's classes or functions, once."""
        with self._lock:
            if id(definition) not in self._sent:
                self._sent[id(definition)] = (
                    definition,
                    self._steps(definition, shares_globals=False),
                )
            return self._sent[id(definition)][1]

    def known_class(self, module: Any, qualname: Any) -> Any:
        """The class that a guest means, if this program has it. Nothing is imported or run."""
        if (found := self._class_named(module, qualname)) is not None:
            return found
        others = (self._class_named(*name) for name in standard_names.other_names(module, qualname))
        return next(filter(None, others), None)

    def _class_named(self, module: Any, qualname: Any) -> Any:
        if module in self._namespaces:
            namespace: Any = self._namespaces[module]
        elif module in sys.modules and self.has(module):
            namespace = vars(sys.modules[module])
        else:
            return None
        for name in qualname.split("."):
            found = namespace.get(name)
            if not inspect.isclass(found):
                return None
            namespace = vars(found)
        return found

    def _steps(self, definition: Any, shares_globals: bool) -> Any:
        name = getattr(definition, "__name__", "")
        is_named = name.isidentifier() and inspect.isclass(definition)
        if not is_named or "." in definition.__qualname__.rpartition("<locals>.")[2]:
            name = f"<sent {os.urandom(8).hex()}>"
        made = Capture(self.is_script, self.capture.taken)
        made.add(name, definition, getattr(definition, "__name__", name))
        third_party = (module for module, user in made.modules.third_party.items() if user)
        for module in (*made.modules.own, *third_party):
            self.require(module)
        steps = pickle.dumps(made.steps, protocol=5)
        key, module = hashlib.blake2b(steps, digest_size=16).digest(), program.MODULE
        shared = self._namespaces[module]
        for taken, value in made.taken.items():
            if shared.get(taken, value) is not value and "." not in taken:
                if shares_globals:
                    raise NameTakenError(taken)
                module = f"__guest_{key.hex()}__"
        self._namespaces.setdefault(module, {}).update(made.taken)
        return program.add, (key, module, steps, name)
