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
        self.first, self.native, self.code = function, native, code
        self._state: dict[str, bytes | None] = {}
        self._named: set[str] = set()
        self._note(guest.capture)

    @property
    def has_state(self) -> bool:
        """Whether a later function could have anything to share with these."""
        return bool(self._state)

    def shared_with(self, capture: Capture) -> list[str]:
        """The globals that both use, and that can change."""
        theirs = _state(capture)
        changing = self._state.keys() | theirs.keys()
        return sorted(
            changing & (self._named | self._state.keys()) & (capture.named | theirs.keys())
        )

    def join(self, function: Any, capture: Capture) -> Deferred | None:
        """What stands for `function` in these instances, unless the script has moved on."""
        shared, theirs = self.shared_with(capture), _state(capture)
        changed = [name for name in theirs if self._state.get(name, theirs[name]) != theirs[name]]
        name, first = function.__name__, self.first.__name__
        try:
            if changed:
                raise BuildError(f"`{changed[0]}` has changed since", "load both before that")
            sent = self.code.send(function, shares_globals=True)
        except BuildError as error:
            if shared and name != first:
                warnings.warn(
                    f"`{name}` and `{first}` each get their own `{shared[0]}`: {error}",
                    stacklevel=5,
                )
            return None
        self._note(capture)
        return Deferred(sent[0], *sent[1])

    def _note(self, capture: Capture) -> None:
        self._state = _state(capture) | self._state
        self._named |= capture.named


def _state(capture: Capture) -> dict[str, bytes | None]:
    """The globals and modules that its code could change, with a hash of each one's value here."""
    state: dict[str, bytes | None] = dict.fromkeys(capture.modules.own)
    for name in capture.named:
        value = capture.taken.get(name)
        if name in capture.assigned or not _is_constant(value):
            state[name] = None
            with contextlib.suppress(Exception):
                state[name] = hashlib.blake2b(pickle.dumps(value)).digest()
    return state


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    is_code = inspect.ismodule(value) or inspect.isroutine(value) or type(value).__name__ == "ufunc"
    return is_code or type(value) in _CONSTANTS
