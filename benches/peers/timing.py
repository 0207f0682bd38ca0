"""Turns a call into a `Measure` of its time."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# Long enough that reading the clock costs nothing.
BATCH_SECONDS = 0.002
# A process that has been stopped wakes to cold caches and to timers that are due.
WARM_UP_SHARE = 0.25


class WrongResultError(Exception):
    """A contender did not do the row's work."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise WrongResultError(f"expected {what}")


class Timed(Generic[T]):
    """The median time of one operation, over batches of calls.

    Args:
        call: Does the work, and returns only when it is finished.
        is_right: Judges a call's result, given the operations so far. It is not timed.
        operations: How many operations one call makes.
    """

    def __init__(
        self, call: Callable[[], T], is_right: Callable[[T, int], object], operations: int = 1
    ) -> None:
        self._call, self._is_right, self._operations = call, is_right, operations
        self._calls = 0
        self._batch = 1

    def __call__(self, seconds: float) -> float:
        warm = statistics.median(self._times(seconds * WARM_UP_SHARE))
        self._batch = max(1, round(BATCH_SECONDS / warm))
        return statistics.median(self._times(seconds)) / self._operations

    def _times(self, seconds: float) -> list[float]:
        call, batch, times = self._call, self._batch, []
        deadline = time.perf_counter() + seconds
        while True:
            began = time.perf_counter()
            for _ in itertools.repeat(None, batch):
                result = call()
            ended = time.perf_counter()
            times.append((ended - began) / batch)
            if ended >= deadline:
                break
        self._calls += batch * len(times)
        done = self._calls * self._operations
        if not self._is_right(result, done):
            raise WrongResultError(f"after {done} operations, the result was {result!r}")
        return times
