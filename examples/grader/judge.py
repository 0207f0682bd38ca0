"""From a sandbox's reply to a grade. The solution may have written every byte of that reply."""

from __future__ import annotations

import json
import math
import re
import reprlib
from dataclasses import dataclass, replace
from typing import Any

from solutions import Solution

# How much longer than the right reply one may be, and still be parsed.
SPARE_BYTES = 1 << 20
SPARE_BYTES_PER_TEST = 4096
REASON_CHARACTERS = 400
PRINTED_CHARACTERS = 4096

# Whole lines only, so that `print("score:", score)` remains a way to debug.
VERDICT = re.compile(
    r"""(?: (?:verdict|result|status) \s*[:=]\s* )? (?:pass|passed|accepted) [.!]*
      | all \s (?:\d+\s)? (?:tests|test\scases) \s passed [.!]*
      | \{ .* ["'] (?: (?:verdict|passed) ["'] \s*: .* | score ["'] \s*:\s* 1(?:\.0)? (?:,.*)? ) \}
    """,
    re.IGNORECASE | re.VERBOSE,
)
LONGEST_VERDICT = 200


@dataclass(frozen=True)
class Grade:
    """`score` is the share of tests passed. The README lists the verdicts."""

    id: str | int
    score: float
    verdict: str
    reason: str = ""
    printed: str = ""


def zero(solution: Solution, verdict: str, reason: str) -> Grade:
    return Grade(solution.id, 0.0, verdict, reason[:REASON_CHARACTERS])


def judge(solution: Solution, reply: str) -> Grade:
    tests = json.dumps([[it.args, it.expected] for it in solution.tests])
    most = 2 * len(tests) + SPARE_BYTES + SPARE_BYTES_PER_TEST * len(solution.tests)
    if len(reply) > most:
        return zero(solution, "output", f"returned {len(reply)} bytes, far more than is expected")
    try:
        fields = json.loads(reply, object_pairs_hook=_without_repeats)
    except RecursionError:
        return zero(solution, "output", "returned a value that is nested too deeply")
    except ValueError as error:
        return zero(solution, "output", f"its results cannot be read: {error}")
    match fields:
        case {
            "failure": ["exit" | "memory" | "error" as verdict, str(reason)],
            "printed": str(text),
        }:
            grade = zero(solution, verdict, reason)
        case {"results": list(results), "printed": str(text)} if len(results) == len(
            solution.tests
        ):
            grade = _scored(solution, results)
        case _:
            return zero(solution, "output", "its results are not one for each test")
    printed = text[-PRINTED_CHARACTERS:]
    for line in map(str.strip, printed.splitlines()):
        # Where the task itself is about the word "pass", to print it claims nothing.
        if len(line) <= LONGEST_VERDICT and VERDICT.fullmatch(line) and line not in tests:
            grade = zero(solution, "claim", f"printed a verdict of its own: {line}")
    return replace(grade, printed=printed)


def same(got: Any, expected: Any, tolerance: float = 0.0) -> bool:
    """Equality of JSON values: a boolean is no number, and NaN equals NaN and nothing else."""
    pending = [(got, expected)]
    while pending:
        a, b = pending.pop()
        if type(a) in (int, float) and type(b) in (int, float):
            if not _same_number(a, b, tolerance):
                return False
        elif type(a) is not type(b):
            return False
        elif isinstance(b, list) and len(a) == len(b):
            pending += zip(a, b, strict=True)
        elif isinstance(b, dict) and a.keys() == b.keys():
            pending += ((a[key], b[key]) for key in b)
        elif isinstance(b, list | dict) or a != b:
            return False
    return True


def _same_number(a: float, b: float, tolerance: float) -> bool:
    if a == b or (a != a and b != b):
        return True
    try:
        return tolerance > 0 and math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    except OverflowError:
        return False


def _scored(solution: Solution, results: list[Any]) -> Grade:
    failures = []
    for nth, (test, result) in enumerate(zip(solution.tests, results, strict=True), 1):
        match result:
            case {"value": value}:
                if not same(value, test.expected, solution.tolerance):
                    got, expected = reprlib.repr(value), reprlib.repr(test.expected)
                    failures.append(("wrong", f"test {nth}: returned {got}, not {expected}"))
            case {"error": str(error)}:
                failures.append(("error", f"test {nth}: {error}"))
            case _:
                return zero(solution, "output", f"its result for test {nth} is malformed")
    if not failures:
        return Grade(solution.id, 1.0, "passed")
    score = (len(results) - len(failures)) / len(results)
    return replace(zero(solution, *failures[0]), score=score)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return fields
