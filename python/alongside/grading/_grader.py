"""Grades solutions on whichever device is free."""

from __future__ import annotations

import queue
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from alongside._cluster.cluster import Cluster
from alongside._cluster.device import Device
from alongside.grading import _limits, _replies
from alongside.grading._grades import Grade, zero
from alongside.grading._judge import judge
from alongside.grading._offences import offence
from alongside.grading._replies import Reply
from alongside.grading._sandboxes import Sandboxes
from alongside.grading._solutions import InputError, Solution, from_mapping
from alongside.grading._workarounds import worth_trying

# Enough that the other devices have work while the oldest solution runs into its timeout.
_AHEAD_PER_DEVICE = 4096


class Grader:
    """Runs each solution in a new sandbox, on all of a cluster's devices. Threads may share one.

    Args:
        cluster: Where the solutions run, one at a time on each device.
        timeout: Seconds for all of a solution's tests, or for each test of a program.
        memory_limit: Bytes for each sandbox, with its interpreter.
        scratch: Bytes that a solution's files may hold. With 0, it has no folder.
        packages: What solutions may import beside the standard library, NumPy and SymPy.

    Raises:
        InputError: If the limits are too small for Python itself, or a package is not installed.
    """

    def __init__(
        self,
        cluster: Cluster,
        *,
        timeout: float = 2.0,
        memory_limit: int = 256 << 20,
        scratch: int = 64 << 20,
        packages: Iterable[str] = (),
    ) -> None:
        names = [packages] if isinstance(packages, str) else packages
        self._sandboxes = Sandboxes(cluster, timeout, memory_limit, scratch, names)
        self._device_count = len(cluster.devices)
        self._free: queue.SimpleQueue[Device] = queue.SimpleQueue()
        for device in cluster.devices:
            self._free.put(device)

    def grade(self, solutions: Iterable[Solution | Mapping[str, Any]]) -> Iterator[Grade]:
        """Yields the grades, in the order of `solutions`. Nothing runs until you iterate.

        Args:
            solutions: Each is a `Solution`, or a mapping with the fields of a file's line.
                docs/reference/grading.md lists the fields.

        Raises:
            InputError: If a mapping is in none of the forms. The grades before it come first.
            alongside.Error: If a host is lost or full, which is no solution's fault.
        """
        if isinstance(solutions, Mapping | str):
            raise InputError("`grade` takes a list of solutions; `read_solutions` reads a file")
        threads = ThreadPoolExecutor(self._device_count, "alongside-grading")
        pending: deque[Future[Grade]] = deque()
        try:
            for number, solution in enumerate(solutions, 1):
                pending.append(threads.submit(self._grade, solution, number))
                while pending and (
                    pending[0].done() or len(pending) > _AHEAD_PER_DEVICE * self._device_count
                ):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _grade(self, solution: Solution | Mapping[str, Any], number: int) -> Grade:
        try:
            solution = (
                solution if isinstance(solution, Solution) else from_mapping(solution, number)
            )
            solution.code.encode()
        except InputError as error:
            raise InputError(f"solution {number}: {error}") from None
        except UnicodeEncodeError as error:
            assert isinstance(solution, Solution)
            return zero(solution.id, "error", f"the code is not Unicode: {error}")
        grade, replies = self._attempt(solution, workarounds=[])
        if grade.score < 1 and (workarounds := worth_trying(solution, grade, replies)):
            again, more = self._attempt(solution, workarounds)
            # The workarounds are slow, which is not the solution's fault.
            says_more = _limits.cause(replies) and again.verdict != "timeout"
            if again.score > grade.score or (again.score == grade.score and says_more):
                grade, replies = again, more
        if found := offence(solution, replies[0], grade.score == 1):
            return replace(zero(solution.id, *found), printed=grade.printed)
        if grade.score < 1 and (cause := _limits.cause(replies)):
            unsupported = zero(solution.id, "unsupported", cause)
            return replace(unsupported, score=grade.score, printed=grade.printed)
        return grade

    def _attempt(self, solution: Solution, workarounds: list[str]) -> tuple[Grade, list[Reply]]:
        replies = []

        def run(request: tuple[Any, ...]) -> Reply:
            device = self._free.get()
            try:
                reply = self._sandboxes.run(solution, request, device, workarounds)
            finally:
                self._free.put(device)
            replies.append(reply)
            return reply

        return judge(solution, map(run, _replies.requests(solution))), replies
