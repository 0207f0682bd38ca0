"""Environments that are one object, so that each call steps all of them."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from alongside._calls.fork import fork
from alongside._calls.future import Future
from alongside._errors import InvalidArgumentError
from alongside.gym._batch import Batch, ResetNeededError, Seeds
from alongside.gym._timesteps import Timestep


class Lockstep:
    def __init__(self, batch: Batch, has_started: bool) -> None:
        self.batch, self._has_started = batch, has_started
        self.count = self.batch_size = batch.count
        self._is_manual = batch.mode is AutoresetMode.DISABLED
        self._sent: list[Future] | None = None
        self._has_unread_reset = self._is_jitted = False
        # Whether the latest timestep has been seen here, and had no ended episode.
        self._are_all_running = False

    def seed(self, seeds: Sequence[int | None]) -> None:
        self.batch.seed(seeds)

    def reset(self, seeds: Seeds, options: Mapping[str, Any] | None) -> Timestep:
        self._expect_nothing_sent("reset")
        self._are_all_running = False
        reply = self.batch.wait(self.batch.start_reset(seeds, options))
        self._has_started, self._has_unread_reset = True, False
        return self._seen(self.batch.timestep(reply, is_reset=True))

    def async_reset(self, seeds: Seeds, options: Mapping[str, Any] | None) -> None:
        self.reset(seeds, options)
        self._has_unread_reset = True

    def step(self, actions: Any, env_id: Any) -> Timestep:
        timestep = self.batch.step(self._prepare(actions, env_id))
        return self._seen(timestep) if self._is_manual else timestep

    def send(self, actions: Any, env_id: Any) -> None:
        self._sent = self.batch.start_step(self._prepare(actions, env_id))

    def recv(self) -> Timestep:
        sent, self._sent = self._sent, None
        if sent is not None:
            return self._seen(self.batch.timestep(self.batch.wait(sent)))
        if not self._has_unread_reset:
            raise InvalidArgumentError("there is nothing to `recv`: call `send` first")
        self._has_unread_reset = False
        return self.observe()

    def observe(self) -> Timestep:
        return self._seen(self.batch.timestep(self.batch.object.observe()))

    def call(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        return self.batch.call(name, args, kwargs)

    def set_attr(self, name: str, values: Sequence[Any]) -> None:
        self.batch.set_attr(name, values)

    def snapshot(self) -> bytes:
        saved: bytes = self.batch.object.snapshot()
        return saved

    def fork(self) -> Lockstep:
        twin = copy.copy(self)
        twin.batch = self.batch.like(fork(self.batch.object))
        return twin

    def begin_jitting(self) -> None:
        self._has_started = self._is_jitted = True

    def close(self) -> None:
        self.batch.close()

    def _prepare(self, actions: Any, env_id: Any) -> Any:
        if self._sent is not None:
            self._expect_nothing_sent("step again")
        if not self._has_started:
            raise ResetNeededError("call `reset` before the first step")
        if self._is_manual:
            self._expect_no_ended_episode()
        self._has_unread_reset = False
        return self.batch.encode(actions, env_id)

    def _expect_nothing_sent(self, attempt: str) -> None:
        if self._sent is not None:
            raise InvalidArgumentError(f"`recv` the step that was sent before you {attempt}")

    def _expect_no_ended_episode(self) -> None:
        # Jitted steps leave no trace here, so where there may be any the guests are asked.
        if self._is_jitted or not self._are_all_running:
            _, _, terminated, truncated, _ = self.observe()
            if (ended := np.flatnonzero(terminated | truncated)).size:
                raise ResetNeededError.after_ending(ended)
        self._are_all_running = False

    def _seen(self, timestep: Timestep) -> Timestep:
        if self._is_manual:
            self._are_all_running = not np.count_nonzero(timestep[2] | timestep[3])
        return timestep
