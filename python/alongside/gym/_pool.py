"""Environments that are an object each, so that one may be slow, or fail, without the others."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from alongside._arrays import tensors
from alongside._errors import Error, InvalidArgumentError
from alongside.gym import _actions
from alongside.gym._batch import Batch, ResetNeededError, Seeds
from alongside.gym._component import ComponentBatch
from alongside.gym._inside import rows, trees
from alongside.gym._inside.rows import FINAL, INFO, Row
from alongside.gym._member import Member
from alongside.gym._timesteps import Timestep, batched_info

_CLOSING_SECONDS = 5

JITTED: dict[bytes, Pool] = {}
"""The pools that jitted programs may call, by their handles. Each stays until it is closed."""


class Pool:
    """It serves the asynchronous mode and `on_failure`, with the methods that `Lockstep` has.

    Args:
        batch_size: How many environments `recv` gives. If that is all, they come in order.
        due: Those whose results have yet to be received.
    """

    def __init__(
        self, members: list[Member], batch_size: int, truncates: bool, due: Iterable[int] = ()
    ) -> None:
        self.members, self.batch_size, self.truncates = members, batch_size, truncates
        self.count = len(members)
        self.is_asynchronous = batch_size < self.count
        self.actions = _actions.Actions(self.batch.action_space)
        self.leaves = trees.leaves(self.batch.observation_space)
        self.kind = repr(
            (
                self.count,
                batch_size,
                self.batch.mode,
                self.batch.action_space,
                self.batch.observation_space,
            )
        )
        """What a jitted function depends on."""
        # Each has the number of its latest call, by which a callback for an earlier one is known.
        self._due = dict.fromkeys(due, 0)
        self._ready = dict.fromkeys(self._due)
        """Those of `_due` whose calls have ended, in that order."""
        self._calls = 0
        self._changed = threading.Condition()

    @property
    def batch(self) -> Batch:
        """The first environment's, which describes them all."""
        return self.members[0].batch

    def seed(self, seeds: Sequence[int | None]) -> None:
        for member, seed in zip(self.members, seeds, strict=True):
            member.batch.seed([seed])
            member.seed = seed

    def reset(self, seeds: Seeds, options: Mapping[str, Any] | None) -> Timestep:
        return self._timestep(*self.reset_rows(seeds, options))

    def reset_rows(
        self, seeds: Seeds, options: Mapping[str, Any] | None
    ) -> tuple[list[int], list[Row]]:
        if self.is_asynchronous and len(seeds) < self.count:
            raise InvalidArgumentError(
                "with `batch_size`, the results of a masked reset come from `recv`\n"
                "  help: call `async_reset` with the mask"
            )
        self.async_reset(seeds, options)
        ids, found = self.recv_rows()
        return ids, rows.after_reset(found, ids, dict(seeds))

    def async_reset(self, seeds: Seeds, options: Mapping[str, Any] | None) -> None:
        """What was due from these environments is dropped."""
        for number, _ in seeds:
            self.members[number].finish()
        for number, seed in seeds:
            self.members[number].start_reset(seed, options)
            self._watch(number)

    def step(self, actions: Any, env_id: Any) -> Timestep:
        self.send(actions, env_id)
        return self.recv()

    def send(self, actions: Any, env_id: Any, is_jitted: bool = False) -> None:
        ids = self._ids(env_id)
        columns = self.actions.columns(actions, ids)
        members = [self.members[number] for number in ids]
        if is_jitted and not self.is_asynchronous:
            self.latest_rows()
        if sent := [number for number in ids if number in self._due]:
            raise InvalidArgumentError(
                f"`recv` what is due from the environments {sent} before you step them again"
            )
        if any(member.row is None for member in members):
            raise ResetNeededError("call `reset` or `async_reset` before the first step")
        is_strict = self.batch.mode is AutoresetMode.DISABLED and not is_jitted
        if is_strict and (ended := [member.number for member in members if member.has_ended]):
            raise ResetNeededError.after_ending(np.array(ended))
        requests = [
            member.batch.encode(self.actions.build([each[nth : nth + 1] for each in columns]), None)
            for nth, member in enumerate(members)
        ]
        for member, request in zip(members, requests, strict=True):
            member.start_step(request)
            self._watch(member.number)

    def recv(self) -> Timestep:
        if not self._due:
            raise InvalidArgumentError("there is nothing to `recv`: call `send` first")
        return self._timestep(*self.recv_rows())

    def recv_rows(self) -> tuple[list[int], list[Row]]:
        if not self.is_asynchronous:
            return list(range(self.count)), self.latest_rows()
        if len(self._due) < self.batch_size:
            raise InvalidArgumentError(
                f"`recv` gives {self.batch_size} environments, but only {len(self._due)} are due\n"
                "  help: `send` to those that you have received, or call `async_reset`"
            )
        with self._changed:
            self._changed.wait_for(lambda: len(self._ready) >= self.batch_size)
            ids = list(self._ready)[: self.batch_size]
        for number in ids:
            try:
                self.members[number].finish()
            except Error:  # The others stay due.
                self._forget([number])
                raise
        self._forget(ids)
        return ids, self._rows(ids)

    def latest_rows(self) -> list[Row]:
        """Waits for all environments, and takes them as received."""
        try:
            self._settle()
        finally:
            self._forget(list(self._due))
        return self._rows(range(self.count))

    def observe(self) -> Timestep:
        self._settle()
        return self._timestep(list(range(self.count)), self._rows(range(self.count)))

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        self.finish_calls()
        return [member.batch.call(name, args, kwargs)[0] for member in self.members]

    def set_attr(self, name: str, values: Sequence[Any]) -> None:
        self.finish_calls()
        if isinstance(self.batch, ComponentBatch):
            self.batch.check_attr(name, values)
        for member, value in zip(self.members, values, strict=True):
            member.set_attr(name, value)

    def due(self) -> list[int]:
        with self._changed:
            return list(self._ready | self._due)

    def fork(self) -> Pool:
        self.finish_calls()
        members = [member.fork() for member in self.members]
        return Pool(members, self.batch_size, self.truncates, self.due())

    def finish_calls(self) -> None:
        """Waits for all that is under way, and then raises the first error."""
        errors = []
        for member in self.members:
            try:
                member.finish()
            except Error as error:
                errors.append(error)
                self._forget([member.number])
        if errors:
            raise errors[0]

    def close(self) -> None:
        for key in [key for key, pool in JITTED.items() if pool is self]:
            del JITTED[key]
        timeout: float = _CLOSING_SECONDS
        with contextlib.ExitStack() as stack:
            for member in self.members:
                stack.callback(member.batch.close)
                for call in member.calls:
                    try:
                        call.exception(timeout)
                    except TimeoutError:
                        timeout = 0
                        call.cancel()

    def _settle(self) -> None:
        """Gives every environment a result. One that has had no reset gets one."""
        for member in self.members:
            if member.row is None and not member.calls:
                member.start_reset(None, None)
        self.finish_calls()

    def _ids(self, env_id: Any) -> list[int]:
        if env_id is None:
            return list(range(self.count))
        ids = tensors.as_numpy(env_id)
        listed: list[int] = ids.tolist() if ids.ndim == 1 and ids.dtype.kind in "iu" else [-1]
        is_sound = len({*listed}) == len(listed) and all(0 <= n < self.count for n in listed)
        if not is_sound or not (self.is_asynchronous or len(listed) == self.count):
            some = "some" if self.is_asynchronous else "each"
            raise InvalidArgumentError(
                f"`env_id` must name {some} of the {self.count} environments once, but is {ids}"
            )
        return listed

    def _watch(self, number: int) -> None:
        with self._changed:
            self._calls += 1
            self._due[number] = call = self._calls
            self._ready.pop(number, None)

        def note(_: object) -> None:
            with self._changed:
                if self._due.get(number) == call:
                    self._ready[number] = None
                    if len(self._ready) >= self.batch_size:
                        self._changed.notify_all()

        calls = self.members[number].calls
        if self.is_asynchronous and calls:
            calls[-1].add_done_callback(note)
        else:
            note(None)

    def _forget(self, ids: Iterable[int]) -> None:
        with self._changed:
            for number in ids:
                self._due.pop(number, None)
                self._ready.pop(number, None)

    def _rows(self, ids: Iterable[int]) -> list[Row]:
        found: list[Any] = [self.members[number].row for number in ids]
        if self.truncates:
            found = [(*row[:INFO], {"failed": False} | row[INFO], row[FINAL]) for row in found]
        return found

    def _timestep(self, ids: list[int], found: list[Row]) -> Timestep:
        observations, rewards, terminated, truncated, steps, infos, ends = rows.columns(found)
        columns = (leaf.column(observations) for leaf in self.leaves)
        finals = {nth: copy.deepcopy(final) for nth, final in enumerate(ends) if final}
        infos = tuple(copy.deepcopy(own) if own else own for own in infos)
        own_ids = np.array(ids, np.int32)
        info = batched_info(own_ids, np.array(steps, np.int32), infos, finals)
        if self.is_asynchronous:  # Whatever the environments have under this key, `send` needs it.
            info["env_id"], info["_env_id"] = own_ids, np.ones(len(ids), np.bool_)
        return (
            trees.build(self.batch.observation_space, columns),
            np.array(rewards, self.batch.reward_dtype),
            np.array(terminated, np.bool_),
            np.array(truncated, np.bool_),
            info,
        )
