"""Progress and totals, on standard error."""

from __future__ import annotations

import sys
import time
from collections import Counter
from dataclasses import replace

from alongside.grading._grades import Grade, pass_at_k
from alongside.grading._solutions import Solution

_SECONDS_ON_A_TERMINAL, _SECONDS_IN_A_LOG = 0.1, 5.0


class Report:
    """A terminal gets one line that changes. Anything else gets a line now and then."""

    def __init__(self, total: int) -> None:
        self._total, self._count = total, 0
        self._verdicts: Counter[str] = Counter()
        self._tasks: dict[object, list[Grade]] = {}
        self._is_terminal, self._is_shown = sys.stderr.isatty(), False
        self._began = self._shown_at = time.perf_counter()
        if not self._is_terminal:
            note(f"grading {total} solutions")

    def add(self, solution: Solution, grade: Grade, line: str) -> None:
        """Prints a grade's line on standard output."""
        if sys.stdout.isatty():
            self.clear()
        print(line, flush=True)
        self._count += 1
        self._verdicts[grade.verdict] += 1
        task = (self._count,) if solution.task is None else solution.task
        self._tasks.setdefault(task, []).append(replace(grade, reason="", printed=""))
        now = time.perf_counter()
        pause = _SECONDS_ON_A_TERMINAL if self._is_terminal else _SECONDS_IN_A_LOG
        if now - self._shown_at >= pause:
            self._shown_at, self._is_shown = now, self._is_terminal
            text = f"graded {self._count} of {self._total}; {self._verdicts['passed']} passed"
            sys.stderr.write(f"\r{text}\x1b[K" if self._is_terminal else f"{text}\n")
            sys.stderr.flush()

    def clear(self) -> None:
        if self._is_shown:
            self._is_shown = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def end(self, devices: int, ks: list[int] | None) -> None:
        """Without `ks`, it gives those of 1, 10 and 100 that every task has samples for."""
        rate = self._count / (time.perf_counter() - self._began)
        passed = self._verdicts.pop("passed", 0)
        note(f"{passed} of {self._count} passed; {rate:.1f} solutions/s on {devices} devices")
        if self._verdicts:
            note(", ".join(f"{count} {verdict}" for verdict, count in self._verdicts.most_common()))
        fewest = min(map(len, self._tasks.values()))
        for k in ks or [k for k in (1, 10, 100) if k <= fewest]:
            if k <= fewest:
                note(f"pass@{k}: {pass_at_k(self._tasks.values(), k):.4f}")
            else:
                note(f"pass@{k} needs {k} samples of every task, and one has only {fewest}")


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
