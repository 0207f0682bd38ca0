"""One environment in a sandbox of its own, which another can replace if it fails."""

from __future__ import annotations

import contextlib
import copy
import secrets
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from alongside import _errors
from alongside._calls.fork import fork
from alongside._calls.future import Future
from alongside.gym._batch import Batch
from alongside.gym._inside.rows import INFO, OBSERVATION, STEPS, TERMINATED, TRUNCATED, Row

# The environment's own failures. Those of its host, and Ctrl-C, still end the run.
_FAILURES = (
    _errors.GuestError,
    _errors.TrapError,
    _errors.GuestTimeoutError,
    _errors.OutOfMemoryError,
    _errors.PoisonedError,
    _errors.InvalidResultError,
)
_MAX_REPLACEMENTS = 3
"""How many new environments in a row may fail to start an episode."""


class Member:
    """A pool's environment. `finish` must come between one step or reset and the next.

    Args:
        make: Gives a new environment, as this one was at first.
        truncates: Whether a failure ends the episode, and is not raised.
    """

    def __init__(
        self, number: int, batch: Batch, make: Callable[[], Batch], truncates: bool
    ) -> None:
        self.number, self.batch, self._make, self._truncates = number, batch, make, truncates
        self.calls: list[Future] = []
        """Those of the step or the reset that is under way."""
        self.row: Row | None = None
        self.seed: int | None = None
        """The latest that it was given."""
        self.failures = 0
        """Since that seed."""
        self.is_new = False
        """Whether it has replaced one that failed, and has had no reset yet."""
        self._attributes: dict[str, Any] = {}
        self._is_resetting = False
        self._options: Mapping[str, Any] | None = None

    @property
    def has_ended(self) -> bool:
        return self.row is not None and bool(self.row[TERMINATED] or self.row[TRUNCATED])

    def start_reset(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        self.calls = self.batch.start_reset([(0, self._seed_for(seed))], options)
        self._is_resetting, self._options = True, options

    def start_step(self, request: Any) -> None:
        if not self.is_new:
            self.calls, self._is_resetting = self.batch.start_step(request), False
        elif self.batch.mode is not AutoresetMode.DISABLED or not self.has_ended:
            self.start_reset(None, None)
        elif self.row is not None:  # It stands still, as any does whose episode has ended.
            self.row = self.row[OBSERVATION], 0.0, False, True, self.row[STEPS], {}, None

    def finish(self) -> None:
        """Waits for what is under way."""
        calls, self.calls = self.calls, []
        if not calls:
            return
        try:
            self.row, self.is_new = self.batch.row(self.batch.wait(calls)), False
        except _FAILURES as error:
            if not self._truncates:
                raise
            self._recover(error)

    def set_attr(self, name: str, value: Any) -> None:
        self.batch.set_attr(name, [value])
        if self._truncates:
            self._attributes = {**self._attributes, name: copy.deepcopy(value)}

    def fork(self) -> Member:
        twin = copy.copy(self)
        twin.batch = self.batch.like(fork(self.batch.object))
        return twin

    def _seed_for(self, given: int | None) -> int | None:
        """A new environment gets one that follows from the latest, so that a seeded run repeats."""
        if given is not None:
            self.seed, self.failures = given, 0
        if given is not None or not self.is_new:
            return given
        if self.seed is None:
            return secrets.randbits(31)
        return int(np.random.SeedSequence([self.seed, self.failures]).generate_state(1)[0] >> 1)

    def _recover(self, error: _errors.Error) -> None:
        failure = {"failed": True, "failure": f"{error.kind}: {error}"}
        last = self.row
        self._replace()
        if self._is_resetting or last is None:  # There is no episode to end.
            first = self._first_row(self._options)
            self.row = (*first[:INFO], first[INFO] | failure, None)
            return
        observation, steps = last[OBSERVATION], 1 if self.has_ended else last[STEPS] + 1
        self.row = observation, 0.0, False, True, steps, failure, None
        if self.batch.mode is AutoresetMode.SAME_STEP:
            first = self._first_row(None)
            info, final = first[INFO] | failure, (observation, failure)
            self.row = first[OBSERVATION], 0.0, False, True, steps, info, final

    def _replace(self) -> None:
        failed, self.batch, self.is_new = self.batch, self._make(), True
        with contextlib.suppress(*_FAILURES):
            failed.close()
        self.failures += 1
        for name, value in self._attributes.items():
            self.batch.set_attr(name, [value])

    def _first_row(self, options: Mapping[str, Any] | None, tries: int = _MAX_REPLACEMENTS) -> Row:
        try:
            calls = self.batch.start_reset([(0, self._seed_for(None))], options)
            row = self.batch.row(self.batch.wait(calls))
        except _FAILURES:
            self._replace()
            if tries == 1:
                raise
            return self._first_row(options, tries - 1)
        self.is_new = False
        return row
