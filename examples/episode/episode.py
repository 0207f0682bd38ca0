"""An episode in which a model solves a task with a Python tool, trying several cells each turn."""

from __future__ import annotations

import contextlib
import textwrap

from session import Outcome, Session

import alongside

TASK = "Which number below 30,000 starts the longest Collatz sequence, and how long is that?"

# What a model might write at each turn, the likeliest cell first.
SCRIPT = [
    ["def step(n):\n    return 3 * n + 1 if n % 2 else n // 2\nlengths = {1: 1}"],
    [
        "lengths.clear()\nn = 27\nwhile n not in lengths:\n    n = step(n)",
        "def length(n):\n"
        "    if n not in lengths:\n"
        "        lengths[n] = 1 + length(step(n))\n"
        "    return lengths[n]\n"
        "length(27)",
    ],
    ["del length\nmax(range(1, 30_000), key=length)"],
    ["best = max(range(1, 30_000), key=length)\nbest, length(best)"],
]


def model(task: str, history: list[list[Outcome]]) -> list[str]:
    """The cells to try next, or none at the end. Put a call to your own model here."""
    return SCRIPT[len(history)] if len(history) < len(SCRIPT) else []


def main() -> None:
    history: list[list[Outcome]] = []
    with alongside.Cluster.local() as cluster, contextlib.closing(Session(cluster, 2)) as session:
        while cells := model(TASK, history):
            history.append(outcomes := session.try_each(cells))
            print(f"turn {len(history)}")
            for cell, outcome in zip(cells, outcomes, strict=True):
                print(textwrap.indent(cell, "  >>> "))
                # A cell's words must not steer the terminal.
                for line in outcome.text.splitlines():
                    print(" ", line if line.isprintable() else ascii(line))
            if not any(outcome.is_ok for outcome in outcomes):
                print("  (rolled back)")


if __name__ == "__main__":
    main()
