"""One sandbox's share of a batch of Gymnasium's environments. It steps as `SyncVectorEnv` does."""

from __future__ import annotations

import contextlib
import itertools
import marshal
import pickle
import random
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space, iterate

from alongside._inside import device, program

from . import actions, frames, rows, saving, sharing, trees, values
from .rows import INFO, OBSERVATION, STEPS, TERMINATED, TRUNCATED, Row

MAKERS = "__environments__"
"""The program's global with a label, and a function that makes each environment or one for all."""

_NUMBERS = frozenset((bool, int, float, np.int64, np.float32, np.float64))


class Environments:
    """Devices share the environments out as wit/environments.wit says.

    Args:
        offset: The number that the user knows the first of them by.
    """

    def __init__(self, count: int, mode: str, offset: int) -> None:
        self._place(count, mode, offset)
        makers = _program()[1]
        before = self._watch.before() if self._watch else None
        for number in self._numbers:
            env = makers[(offset + number) % len(makers)]()
            if not isinstance(env, gymnasium.Env):
                raise TypeError(f"the function gave {env!r}, which is not a `gymnasium.Env`")
            self._envs.append(env)
        if self._watch:
            self._watch.after(before)
        self._rows: list[Any] = [None] * len(self._envs)
        self._seeds: list[int | None] = [None] * len(self._envs)
        spaces = [(env.action_space, env.observation_space) for env in self._envs]
        for number, own in zip(self._numbers, spaces, strict=True):
            if own != spaces[0]:
                raise ValueError(
                    f"environment {offset + number} has the spaces {own}, but environment "
                    f"{offset + self._numbers[0]} has {spaces[0]}"
                )
        self._inspect()

    def describe(self) -> bytes:
        description: list[Any] = [self._count, self._mode]
        for env in self._envs[:1]:
            description += [
                env.action_space,
                env.observation_space,
                dict(env.metadata),
                env.render_mode,
            ]
        return values.write(values.encode_leniently(description))

    def seed(self, seeds: Any) -> None:
        """Keeps a seed for each environment's first reset that has none."""
        self._seeds = [seeds[number] for number in self._numbers]

    def reset(self, seeds: Any, options: Any) -> bytes:
        self._reset(seeds, options)
        self._start()
        return rows.write(rows.after_reset(self._rows, self._numbers, dict(seeds)), self._leaves)

    def step_array(self, request: bytes) -> bytes:
        """Takes one array's dtype, shape and bytes, which is the quickest way in."""
        dtype, shape, data = marshal.loads(request)
        self._advance(np.ndarray(shape, dtype, data)[self._share].copy())
        return rows.write(self._rows, self._leaves)

    def step(self, batched: Any) -> bytes:
        self._advance(self._own(batched))
        return rows.write(self._rows, self._leaves)

    def observe(self) -> bytes:
        self._start()
        return rows.write(self._rows, self._leaves)

    def jitted(self, plan: bytes, operands: bytes) -> bytes:
        if not self._envs:
            return bytes(frames.Plan.decode(plan).size)
        if (writer := self._writers.get(plan)) is None:
            writer = self._writers[plan] = frames.Writer(frames.Plan.decode(plan), self._leaves)
        operation, arrays = writer.plan.operation, writer.plan.unpack(operands)
        if operation in ("step", "send"):
            self._advance(self._checked(arrays))
        elif operation in ("reset", "async_reset"):
            self._reset(seeds := frames.seeds(*arrays), None)
        self._start()
        if operation in ("send", "async_reset"):
            return bytes(writer.plan.size)
        if operation == "reset":
            return writer.write(rows.after_reset(self._rows, self._numbers, dict(seeds)))
        return writer.write(self._rows)

    def try_step(self) -> bytes:
        """The fields of `info` after a reset and a step. It is called on a fork."""
        infos = [row[INFO] for row in self._rows if row]
        for number, env in zip(self._numbers, self._envs, strict=True):
            with contextlib.suppress(Exception):  # It may refuse this action in this state.
                infos.append(_copied(env.reset(seed=number)[1]))
                plainest = (check.plainest() for check in self._checks)
                infos.append(env.step(trees.build(self._action_space, plainest))[4])
        found = (pair for info in infos for pair in frames.numbers_in(info or {}))
        return values.write(list({(path, each.dtype.name, each.shape): 0 for path, each in found}))

    def call(self, name: Any, args: Any, kwargs: Any) -> bytes:
        found = (env.get_wrapper_attr(name) for env in self._envs)
        results = [each(*args, **kwargs) if callable(each) else each for each in found]
        return values.write(values.encode(results, name))

    def set_attr(self, name: Any, given: Any) -> None:
        for number, env in zip(self._numbers, self._envs, strict=True):
            env.set_wrapper_attr(name, given[number])

    def finish(self) -> None:
        for env in self._envs:
            env.close()

    def __getstate__(self) -> dict[str, Any]:
        members = list(zip(self._numbers, self._envs, self._rows, self._seeds, strict=True))
        return {
            "label": _program()[0],
            "place": (self._count, self._mode, self._offset),
            "members": saving.dumps(members),
            "generators": sharing.global_generators(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        label = _program()[0]
        if label and state["label"] and label != state["label"]:
            raise ValueError(f"the snapshot is of {state['label']}, and does not fit {label}")
        self._saved = state

    @classmethod
    def __reshard__(cls, saved: list[Environments]) -> Environments:
        made = object.__new__(cls)
        states = [each._saved for each in saved]
        # Any further device keeps its own generators, or two would draw the same numbers.
        made._restore(states, states[device.index()] if device.index() < len(states) else None)
        return made

    def resume(self) -> None:
        """Takes up a snapshot's state, if `__reshard__` has not done so."""
        if state := vars(self).pop("_saved", None):
            self._restore([state], state)

    def _restore(self, states: list[dict[str, Any]], own: dict[str, Any] | None) -> None:
        self._place(*states[0]["place"])
        self._rows, self._seeds = [], []
        for state in states:
            for number, env, row, seed in pickle.loads(state["members"]):
                if number in self._numbers:
                    self._envs.append(env)
                    self._rows.append(row)
                    self._seeds.append(seed)
        if own is not None:
            random.setstate(own["generators"][0])
            np.random.set_state(own["generators"][1])
        self._inspect()

    def _place(self, count: int, mode: str, offset: int) -> None:
        self._count, self._mode, self._offset = count, mode, offset
        size = -(-count // device.count())
        self._share = slice(device.index() * size, (device.index() + 1) * size)
        self._numbers = range(count)[self._share]
        self._envs: list[Any] = []
        self._writers: dict[bytes, frames.Writer] = {}
        # One warning is enough, and only a batch with a second sandbox needs it.
        is_second = device.index() == 1 or offset == 1
        self._watch = sharing.Watch(_program()[1]) if is_second else None

    def _inspect(self) -> None:
        self._leaves: list[trees.Leaf] = []
        for env in self._envs[:1]:
            self._leaves = trees.leaves(env.observation_space)
            self._action_space = env.action_space
            self._batched_space = batch_space(env.action_space, self._count)
            self._checks = list(map(actions.Check, trees.leaves(env.action_space)))

    def _own(self, batched: Any) -> Iterable[Any]:
        if not self._envs:
            return ()
        return itertools.islice(
            iterate(self._batched_space, batched), self._share.start, self._share.stop
        )

    def _checked(self, arrays: list[Any]) -> Iterable[Any]:
        """Every device checks all actions, so that none moves if one is wrong."""
        if len(arrays) > len(self._checks):
            order = actions.order(arrays.pop(), self._count)
            arrays = [array[order] for array in arrays]
        arrays = [
            check.widened(check.values(array, range(self._count)))
            for check, array in zip(self._checks, arrays, strict=True)
        ]
        if len(arrays) == 1 and not self._checks[0].leaf.path:
            return arrays[0][self._share]  # type: ignore[no-any-return]
        return self._own(trees.build(self._action_space, iter(arrays)))

    def _start(self) -> None:
        if None in self._rows:
            unstarted = zip(self._numbers, self._rows, strict=True)
            self._reset([(number, None) for number, row in unstarted if row is None], None)

    def _reset(self, seeds: Sequence[tuple[int, int | None]], options: Any) -> None:
        before = self._watch.before() if self._watch else None
        self._reset_each(seeds, options)
        if self._watch:
            self._watch.after(before)

    def _reset_each(self, seeds: Sequence[tuple[int, int | None]], options: Any) -> None:
        for number, seed in seeds:
            if number in self._numbers:
                nth = number - self._numbers[0]
                first, self._seeds[nth] = self._seeds[nth], None
                try:
                    observation, info = self._envs[nth].reset(
                        seed=first if seed is None else seed, options=options
                    )
                except Exception as error:
                    self._name(nth, error)
                    raise
                self._rows[nth] = observation, 0.0, False, False, 0, _kept(info), None

    def _advance(self, own: Iterable[Any]) -> None:
        self._start()
        envs, latest, nth = self._envs, self._rows, 0
        resets_at_once, stands_still = self._mode == "same-step", self._mode == "disabled"
        before = self._watch.before_step() if self._watch else None
        try:
            for nth, action in enumerate(own):
                row: Row = latest[nth]
                steps, final = row[STEPS] + 1, None
                if row[TERMINATED] or row[TRUNCATED]:
                    if stands_still:
                        latest[nth] = row[OBSERVATION], 0.0, *row[TERMINATED:INFO], {}, None
                        continue
                    if not resets_at_once:
                        observation, info = envs[nth].reset()
                        latest[nth] = observation, 0.0, False, False, 0, _kept(info), None
                        continue
                    steps = 1
                observation, reward, terminated, truncated, info = envs[nth].step(action)
                if resets_at_once and (terminated or truncated):
                    final = _copied(observation), _copied(info)
                    # If the reset fails, `observe` still tells how the episode ended.
                    latest[nth] = final[0], reward, terminated, truncated, steps, final[1], None
                    observation, info = envs[nth].reset()
                is_flat = not info or _NUMBERS.issuperset(map(type, info.values()))
                info = {**info} if is_flat else _kept(info)
                latest[nth] = observation, reward, terminated, truncated, steps, info, final
        except Exception as error:
            self._name(nth, error)
            raise
        if self._watch:
            self._watch.after(before)

    def _name(self, nth: int, error: Any) -> None:
        error.add_note(f"in environment {self._offset + self._numbers[nth]}")


def with_time_limit(make: Any, steps: int) -> Any:
    return gymnasium.wrappers.TimeLimit(make(), steps)


def _program() -> tuple[str, tuple[Any, ...]]:
    found: tuple[str, tuple[Any, ...]] = getattr(sys.modules[program.MODULE], MAKERS)
    return found


def _kept(info: dict[Any, Any]) -> dict[Any, Any]:
    """A copy of what Gymnasium batches at once, for environments that share a dict or an array."""
    kept = {**info}
    for key, value in kept.items():
        if isinstance(value, dict):
            kept[key] = _kept(value)
        elif isinstance(value, np.ndarray):
            kept[key] = value.copy()
    return kept


def _copied(value: Any) -> Any:
    """A copy of the arrays and the collections in it, which a reset may write to."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return value
