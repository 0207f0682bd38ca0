"""Noticing state that environments share in one process, but of which each sandbox has its own."""

from __future__ import annotations

import functools
import itertools
import operator
import pickle
import random
import sys
import types
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

_LIBRARIES = {"gymnasium", "numpy", "_alongside_gym", "alongside", *sys.stdlib_module_names}
_GLOBAL = "`random` or `np.random`"

Holder = tuple[str, Any]
"""A variable's name, and the namespace or the cell that holds it."""


class Watch:
    """It warns once, if a generator, an iterator or a counter has moved during a call.

    Args:
        makers: It watches the variables that their code names, and the global generators.
    """

    def __init__(self, makers: Iterable[Any]) -> None:
        self._holders = list(_watched(makers))
        self._steps, self._has_warned = 0, False

    def before(self) -> list[Any] | None:
        return None if self._has_warned else self._states()

    def before_step(self) -> list[Any] | None:
        """Ever fewer steps are watched, so that it costs a long run nothing."""
        self._steps += 1
        return self.before() if self._steps.bit_count() == 1 else None

    def after(self, before: list[Any] | None) -> None:
        if before is None or self._has_warned:
            return
        names = [_GLOBAL, *(f"`{name}`" for name, _ in self._holders)]
        for name, old, new in zip(names, before, self._states(), strict=True):
            if old != new:
                self._has_warned = True
                warnings.warn(
                    f"the environment changes or draws from {name}, of which each sandbox has its "
                    "own, so the run differs from `SyncVectorEnv`'s\n"
                    "  help: draw from `self.np_random`, pass a list with a function for each "
                    "environment, or keep all environments in one sandbox",
                    stacklevel=1,
                )
                return

    def _states(self) -> list[Any]:
        return [pickle.dumps(global_generators()), *(_state(_held(*it)) for it in self._holders)]


def global_generators() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state(legacy=False)


def _watched(makers: Iterable[Any]) -> Iterator[Holder]:
    waiting = list(makers)
    seen: dict[int, Any] = {}
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        for name, holder in _variables(value):
            if _state(held := _held(name, holder)) is None:
                waiting.append(held)
            else:
                yield name, holder


def _variables(value: Any) -> Iterator[Holder]:
    """Those that the user's function or class can reach. No code of the user's runs for this."""
    own: Any = {}
    if isinstance(value, functools.partial):
        own = {f"args[{nth}]": each for nth, each in enumerate(value.args)}
        own |= {"func": value.func, **value.keywords}
    elif isinstance(value, EnvSpec):
        entry: Any = value.entry_point
        if isinstance(entry, str):
            module, _, name = entry.partition(":")
            entry = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        own = {"entry_point": entry}
    elif isinstance(value, staticmethod | classmethod | types.MethodType):
        own = {"function": value.__func__}
    elif isinstance(value, type | types.FunctionType) and _is_users(value):
        if isinstance(value, type):
            own = vars(value)
            yield from (("base", {"base": base}) for base in value.__bases__)
        else:
            code = value.__code__
            yield from zip(code.co_freevars, value.__closure__ or (), strict=True)
            names = _names(code) & value.__globals__.keys()
            yield from ((name, value.__globals__) for name in sorted(names))
    yield from ((name, own) for name in list(own))


def _is_users(definition: Any) -> bool:
    return str(definition.__module__).partition(".")[0] not in _LIBRARIES


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _held(name: str, holder: Any) -> Any:
    try:
        return holder.cell_contents if isinstance(holder, types.CellType) else holder[name]
    except (ValueError, KeyError):
        return None


def _state(value: Any) -> Any:
    """What changes as it is used, or None if it is of no kind that is watched."""
    kind = type(value)
    if kind is int:
        return value
    if kind is itertools.count:
        return repr(value)
    if kind in (np.random.Generator, np.random.RandomState, np.random.SeedSequence, random.Random):
        return pickle.dumps(value)
    if kind.__module__ == "builtins" and hasattr(kind, "__length_hint__"):
        return operator.length_hint(value)
    return None
