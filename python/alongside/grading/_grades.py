"""A solution's grade, and what many grades add up to."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

REASON_CHARACTERS = 400


@dataclass(frozen=True)
class Grade:
    """What a solution earned.

    Attributes:
        id: The solution's `id`, or else its `task_id`, or else its line or position, from 1.
        score: The share of its tests that it passed.
        verdict: `passed`, or how it failed. docs/reference/grading.md lists the verdicts.
        reason: The first failure, in words that may be the solution's own.
        printed: The last 4 KiB that it printed.
    """

    id: str | int
    score: float
    verdict: str
    reason: str = ""
    printed: str = ""

    def __str__(self) -> str:
        text = f"{self.score:4.2f}  {self.verdict:<8} {self.id!s:<20} {self.reason}".rstrip()
        # A solution's words must not start a line or steer the terminal.
        return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def zero(name: str | int, verdict: str, reason: str) -> Grade:
    return Grade(name, 0.0, verdict, reason[:REASON_CHARACTERS])


def pass_at_k(tasks: Iterable[Iterable[Grade]], k: int) -> float:
    """The chance that one of `k` samples passes, averaged over tasks.

    This is the unbiased estimate that HumanEval uses.

    Args:
        tasks: For each task, the grades of its samples. A sample passes if its score is 1.
        k: How many samples are drawn for each task.

    Raises:
        ValueError: If there is no task, or one has fewer than `k` samples.
    """
    chances = []
    for grades in tasks:
        failed = [grade.score < 1 for grade in grades]
        if not 0 < k <= len(failed):
            raise ValueError(f"k must be from 1 to a task's {len(failed)} samples, not {k}")
        chances.append(1 - math.comb(sum(failed), k) / math.comb(len(failed), k))
    if not chances:
        raise ValueError("pass@k needs at least one task")
    return math.fsum(chances) / len(chances)
