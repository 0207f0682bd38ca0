"""Whether a solution that has failed should run again, with `_inside.grading.workarounds`."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from alongside.grading._grades import Grade
from alongside.grading._replies import Reply, to_bytes
from alongside.grading._solutions import Solution
from alongside.grading._values import leaves, same

# A hash has 32 bits, so a solution that relies on one, or on the order of a set, meets no error.
_CALLS_HASH = re.compile(r"(?<![\w.])hash\(")
_MAKES_A_SET = re.compile(r"\b(?:frozen)?set\b|(?:[=(*]|\bin|\breturn)\s*\{[^{}:]+\}")
# To run such a solution again would give it a second chance.
_DRAWS_AT_RANDOM = re.compile(r"\brandom\b")


def worth_trying(solution: Solution, grade: Grade, replies: list[Reply]) -> list[str]:
    """The names of the workarounds, if any, that might let it pass."""
    met = {note.kind for reply in replies for note in reply.notes}
    wanted = sorted(met & {"stack", "word"})
    if grade.verdict == "wrong" and not _DRAWS_AT_RANDOM.search(solution.code):
        if _CALLS_HASH.search(solution.code) or _CALLS_HASH.search(solution.check):
            wanted.append("hash")
        if _MAKES_A_SET.search(solution.code) and _may_be_out_of_order(solution, replies):
            wanted.append("sets")
    return wanted


def _may_be_out_of_order(solution: Solution, replies: list[Reply]) -> bool:
    """Whether a wrong answer has the right one's parts. Ordered sets are too slow to try on all."""
    if solution.form == "check":
        return True
    if solution.form == "program":
        outputs = zip(replies, solution.tests, strict=False)
        pairs = [(_words(reply.output), _words(to_bytes(test.expected))) for reply, test in outputs]
    else:
        results = zip(replies[0].results, solution.tests, strict=True)
        pairs = [(result.get("value"), test.expected) for result, test in results]
    return any(
        not same(got, expected) and Counter(leaves(got)) == Counter(leaves(expected))
        for got, expected in pairs
    )


def _words(text: bytes) -> Any:
    return re.findall(rb"\w+", text)
