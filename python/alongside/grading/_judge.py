"""From a solution's replies to its grade. No code of the solution takes part."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from alongside.grading._grades import Grade, zero
from alongside.grading._replies import Reply, to_bytes
from alongside.grading._solutions import Solution, Test
from alongside.grading._values import same, same_number, shown

_Failure = tuple[str, str]

# After any other, the remaining tests are not run, and the score is 0.
_ONE_TESTS_FAILURES = ("wrong", "error")
_NUMBER = re.compile(rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")


def judge(solution: Solution, replies: Iterable[Reply]) -> Grade:
    """It takes no more of `replies` than it needs."""
    failures: list[_Failure | None] = []
    printed = ""
    for nth, reply in enumerate(replies, 1):
        if not any(failures):
            printed = reply.printed
        if solution.form == "program":
            test = solution.tests[nth - 1]
            found = reply.failure or _compare_output(reply.output, test, solution.tolerance)
            failures.append(found and (found[0], f"test {nth}: {found[1]}"))
        elif reply.failure or solution.form == "check":
            failures.append(reply.failure)
        else:
            numbered = enumerate(zip(reply.results, solution.tests, strict=True), 1)
            failures += [_compare_result(n, *pair, solution.tolerance) for n, pair in numbered]
        for failure in failures[nth - 1 :]:
            if failure and failure[0] not in _ONE_TESTS_FAILURES:
                return replace(zero(solution.id, *failure), printed=reply.printed)
    if first := next(filter(None, failures), None):
        score = failures.count(None) / len(failures)
        return replace(zero(solution.id, *first), score=score, printed=printed)
    return Grade(solution.id, 1.0, "passed", "", printed)


def _compare_result(nth: int, result: Any, test: Test, tolerance: float) -> _Failure | None:
    match result:
        case {"value": value}:
            if same(value, test.expected, tolerance):
                return None
            return "wrong", f"test {nth}: returned {shown(value)}, not {shown(test.expected)}"
        case {"error": str(error)}:
            return "error", f"test {nth}: {error}"
    return "output", f"its result for test {nth} is malformed"


def _compare_output(output: bytes, test: Test, tolerance: float) -> _Failure | None:
    """By lines, without the space at the end of each, or the empty lines at the end of all."""
    got, expected = output.rstrip(), to_bytes(test.expected).rstrip()
    if got == expected:
        return None
    pairs = itertools.zip_longest(*(text.split(b"\n") if text else [] for text in (got, expected)))
    for nth, (line, wanted) in enumerate(pairs, 1):
        if line is None:
            return "wrong", f"its output ends before line {nth}, {_text(wanted)}"
        if wanted is None:
            return "wrong", f"line {nth} is {_text(line)}, after all that is expected"
        if not _same_line(line.rstrip(), wanted.rstrip(), tolerance):
            return "wrong", f"line {nth} is {_text(line)}, not {_text(wanted)}"
    return None


def _same_line(line: bytes, wanted: bytes, tolerance: float) -> bool:
    if line == wanted or not tolerance:
        return line == wanted
    words, wanted_words = line.split(), wanted.split()
    return len(words) == len(wanted_words) and all(
        a == b or _are_close(a, b, tolerance) for a, b in zip(words, wanted_words, strict=True)
    )


def _are_close(a: bytes, b: bytes, tolerance: float) -> bool:
    if not (_NUMBER.fullmatch(a) and _NUMBER.fullmatch(b)):
        return False
    # Two numbers that are too large for a float are not the same for that.
    return abs(float(b)) < float("inf") and same_number(float(a), float(b), tolerance)


def _text(line: bytes) -> str:
    return shown(line.rstrip().decode(errors="replace"))
