"""Grades solutions, each in a new sandbox on whichever device is free."""

from __future__ import annotations

import queue
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from judge import Grade, judge, zero
from solutions import InputError, Solution

import alongside
import sandbox

_TRIPWIRE = re.compile(r"tripwire (files|memory): ?(.*)")


class Grader:
    """`timeout` is in seconds and `memory_limit` in bytes, for all of one solution's tests."""

    def __init__(
        self, cluster: alongside.Cluster, timeout: float = 2.0, memory_limit: int = 256 << 20
    ) -> None:
        run = cluster.load(sandbox.run).options(
            fresh=True, timeout=timeout, memory_limit=memory_limit
        )
        self._too_slow = f"ran past the timeout of {timeout:g} s"
        self._too_large = f"needed more than {memory_limit / (1 << 20):g} MiB"
        self._device_count = len(cluster.devices)
        self._free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for device in cluster.devices:
            self._free.put(run.on(device))
        # Limits in which no code can run are the user's mistake, and must not become zeros.
        try:
            run.on(cluster.devices)("def f(): pass", "f", "[[]]")
        except (alongside.GuestTimeoutError, alongside.OutOfMemoryError) as error:
            _, reason = self._blame(error)
            raise InputError(f"even an empty solution {reason}; raise that limit") from error

    def grade(self, solutions: Iterable[Solution]) -> Iterator[Grade]:
        """The grades, in order.

        Raises:
            alongside.Error: If a host is lost or full, which is no solution's fault.
        """
        with ThreadPoolExecutor(self._device_count) as threads:
            yield from threads.map(self._grade, solutions)

    def _grade(self, solution: Solution) -> Grade:
        try:
            grade = judge(solution, self._run(solution))
        except UnicodeEncodeError as error:
            return zero(solution, "error", f"the code is not Unicode: {error}")
        except alongside.Error as error:
            grade = zero(solution, *self._blame(error))
        return zero(solution, "memory", self._too_large) if grade.verdict == "memory" else grade

    def _run(self, solution: Solution) -> str:
        solution.code.encode()
        run = self._free.get()
        try:
            reply: str = run(*solution.request())
            return reply
        finally:
            self._free.put(run)

    def _blame(self, error: alongside.Error) -> tuple[str, str]:
        """The verdict and the reason, if the error is the solution's doing."""
        message = str(error).partition("\n")[0]
        started = "failed" in error.progress.values()
        match error:
            case alongside.GuestTimeoutError():
                return "timeout", self._too_slow
            case alongside.OutOfMemoryError() if "all guests" not in message:
                return "memory", self._too_large
            case alongside.LimitError() if started and "bulk data" in message:
                return "output", "returned more than a message can hold"
            case alongside.GuestError():
                return "error", str(error.value).rpartition("\n")[2]
            case alongside.TrapError() if tripped := _TRIPWIRE.search(message):
                return tripped[1], tripped[2]
            case alongside.TrapError() if "the guest exited" in message:
                return "exit", "ended the interpreter"
            case alongside.TrapError():
                return "crash", message.partition(": ")[2]
        raise error
