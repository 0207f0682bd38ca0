"""From `VectorEnv`'s arguments to its environments: one object for all, or one for each."""

from __future__ import annotations

import functools
import numbers
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from alongside._calls import snapshot
from alongside._calls.object import Object
from alongside._errors import GuestError, InvalidArgumentError, PoisonedError
from alongside.gym import _arguments, _pool_snapshot, _program, _python
from alongside.gym._batch import Batch
from alongside.gym._component import ComponentBatch
from alongside.gym._lockstep import Lockstep
from alongside.gym._member import Member
from alongside.gym._pool import Pool
from alongside.gym._python import PythonBatch
from alongside.gym._source import Source

_KEYWORDS = ("batch_size", "seed", "on_failure", "sandbox")
"""These are `VectorEnv`'s own, unless the environment has a parameter of the name."""


def make(source: Source, count: int, mode: str, params: Mapping[str, Any]) -> Lockstep | Pool:
    params, ours = _split_keywords(source, count, mode, params)
    batch_size, on_failure = ours.get("batch_size", count), ours.get("on_failure", "raise")
    if not isinstance(batch_size, numbers.Integral) or not 0 < int(batch_size) <= count:
        raise InvalidArgumentError(f"`batch_size` must be from 1 to {count}, not {batch_size!r}")
    if on_failure not in ("raise", "truncate"):
        raise InvalidArgumentError(
            f"`on_failure` must be 'raise' or 'truncate', not {on_failure!r}"
        )
    seeds = [seed for _, seed in _arguments.seeds(count, ours.get("seed"), None)]
    cls = _class(source, params, ours)

    made: Lockstep | Pool
    if batch_size == count and on_failure == "raise":
        last = 0 if source.makers else _arguments.settings(params)
        made = Lockstep(_batch(source, source.place(cls(count, mode, last))), has_started=False)
    else:
        each: Any = (
            range(count) if source.makers else _own_settings(source, cls, count, mode, params)
        )

        def one(number: int) -> Batch:
            return _batch(source, source.place_one(cls(1, mode, each[number]), number))

        truncates = on_failure == "truncate"
        made = Pool(_members(one, count, truncates), int(batch_size), truncates)
    if "seed" in ours:
        made.seed(seeds)
    return made


def restore(source: Source, saved: snapshot.Saved, params: Mapping[str, Any]) -> Lockstep | Pool:
    ours = {"sandbox": params["sandbox"]} if isinstance(params.get("sandbox"), Mapping) else {}
    cls = _class(source, {name: params[name] for name in params if name not in ours}, ours)

    def restored(placed: Object) -> Batch:
        try:
            return (
                PythonBatch(placed, is_restored=True) if source.makers else ComponentBatch(placed)
            )
        except (GuestError, PoisonedError) as error:
            raise InvalidArgumentError(f"the snapshot cannot be restored: {error}") from None

    data = snapshot.source(saved)
    if isinstance(data, str) and os.path.isfile(data):
        with open(data, "rb") as file:
            is_pools = file.read(len(_pool_snapshot.MARK)) == _pool_snapshot.MARK
        data = Path(data).read_bytes() if is_pools else data
    if isinstance(data, bytes) and data.startswith(_pool_snapshot.MARK):
        return _pool_snapshot.restore(
            data, lambda number, state: restored(source.place_one(cls.restore(state), number))
        )
    return Lockstep(restored(source.place(cls.restore(data))), has_started=True)


def _split_keywords(
    source: Source, count: int, mode: str, given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The environment's parameters, and those of `_KEYWORDS` that are not among them."""
    params = dict(given)
    names = [name for name in _KEYWORDS if name in params]
    if source.makers:
        names = [name for name in names if not _program.declares(source.makers[0], name)]
    elif names:
        names = _refused_by_component(source, count, mode, params, names)
    ours = {name: params.pop(name) for name in names}
    return params, {name: value for name, value in ours.items() if value is not None}


def _refused_by_component(
    source: Source, count: int, mode: str, params: Mapping[str, Any], names: list[str]
) -> list[str]:
    """A component says which parameters it has only by refusing the others."""
    cls: Any = source.batch
    refused = [name for name in names if isinstance(params[name], Mapping | None)]
    while len(refused) < len(names):
        settings = _arguments.settings(
            {name: params[name] for name in params if name not in refused}
        )
        try:
            ComponentBatch(source.place_one(cls(count, mode, settings), 0)).close()
        except InvalidArgumentError as error:
            found = re.search(r"no parameter `(\w+)`", str(error))
            if not found or found[1] not in names or found[1] in refused:
                raise
            refused.append(found[1])
        else:
            break
    return refused


def _class(source: Source, params: Mapping[str, Any], ours: Mapping[str, Any]) -> Any:
    sandbox = ours.get("sandbox", {})
    if not isinstance(sandbox, Mapping):
        raise InvalidArgumentError(f"`sandbox` must be a dict of options, not {sandbox!r}")
    cls = source.batch or _program.load(source.cluster, source.makers, params)
    options = {**source.options, **sandbox}
    if source.makers and (options.get("restart") or options.get("fresh")):
        raise InvalidArgumentError(
            "with `restart` or `fresh`, environments would lose their episodes in silence\n"
            '  help: pass `on_failure="truncate"`'
        )
    return cls.options(**options) if options else cls


def _batch(source: Source, placed: Object) -> Batch:
    return PythonBatch(placed) if source.makers else ComponentBatch(placed)


def _own_settings(
    source: Source, cls: Any, count: int, mode: str, params: Mapping[str, Any]
) -> list[list[tuple[str, str]]]:
    """Each environment's parameters. Only the component knows which lists have a value for each."""
    settings = _arguments.settings(params)
    if not any("," in text for _, text in settings):
        return [settings] * count
    whole = ComponentBatch(source.place_one(cls(count, mode, settings), 0))
    try:
        return whole.own_parameters() or [settings] * count
    finally:
        whole.close()


def _members(one: Callable[[int], Batch], count: int, truncates: bool) -> list[Member]:
    makers = [functools.partial(one, number) for number in range(count)]
    members = [Member(number, make(), make, truncates) for number, make in enumerate(makers)]
    spaces = [(member.batch.action_space, member.batch.observation_space) for member in members]
    for own in spaces[1:]:
        _python.expect_same_spaces(spaces[0], own)
    return members
