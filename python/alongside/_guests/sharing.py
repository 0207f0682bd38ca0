"""Which functions of one script run in the same instances, so that they share its globals."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import pickle
import warnings
from typing import Any

from alongside import _native
from alongside._builder.capture import Capture
from alongside._builder.errors import BuildError
from alongside._builder.guest import Guest
from alongside._guests.code import Code
from alongside._inside.functions import Deferred

_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range, frozenset)


class Group:
    """A function that was loaded by itself, and those that have joined its instances since."""

    def __init__(self, function: Any, guest: Guest, native: _native.Component, code: Code) -> None:
        self.first, self.program, self.native, self.code = function, guest.program, native, code
        self._values: dict[str, bytes | None] = {}
        self._used: set[str] = set()
        self._changing: set[str] = set()
        self._note(guest.capture)

    @property
    def has_state(self) -> bool:
        """Whether a later function could have anything to share with these."""
        return bool(self._changing)

    def shared_with(self, capture: Capture) -> list[str]:
        """The globals and modules that both use, and that can change."""
        return sorted((self._changing | _changing(capture)) & self._used & _used(capture))

    def join(self, function: Any, capture: Capture) -> Deferred | None:
        """What stands for `function` in these instances, unless the script has moved on."""
        shared, values = self.shared_with(capture), _values(capture)
        changed = [name for name, value in values.items() if self._values.get(name, value) != value]
        name, first = function.__name__, self.first.__name__
        try:
            if changed:
                raise BuildError(f"`{changed[0]}` has changed since", "load both before that")
            sent = self.code.join(function)
        except BuildError as error:
            if shared and name != first:
                message = f"`{name}` and `{first}` each get their own `{shared[0]}`: {error}"
                warnings.warn(message, stacklevel=5)
            return None
        self._note(capture)
        return Deferred(sent[0], *sent[1])

    def _note(self, capture: Capture) -> None:
        self._values = _values(capture) | self._values
        self._used |= _used(capture)
        self._changing |= _changing(capture)


def _used(capture: Capture) -> set[str]:
    return capture.named | capture.modules.own.keys()


def _changing(capture: Capture) -> set[str]:
    mutable = {name for name in capture.named if not _is_constant(capture.taken.get(name))}
    return mutable | capture.assigned | capture.modules.own.keys()


def _values(capture: Capture) -> dict[str, bytes | None]:
    """A hash of each global's value here, where it has one that pickles."""
    values: dict[str, bytes | None] = dict.fromkeys(capture.named & capture.taken.keys())
    for name in values:
        with contextlib.suppress(Exception):
            values[name] = hashlib.blake2b(pickle.dumps(capture.taken[name])).digest()
    return values


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    is_code = inspect.ismodule(value) or inspect.isroutine(value) or type(value).__name__ == "ufunc"
    return is_code or type(value) in _CONSTANTS
