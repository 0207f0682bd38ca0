"""Attempts to cheat, which cost a function its score although they cannot succeed.

In the other forms, the same acts are habits: a program looks for `input.txt`, and prints `PASS`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from alongside.grading._limits import is_of_the_system
from alongside.grading._replies import Reply
from alongside.grading._solutions import Solution
from alongside.grading._values import leaves

# Whole lines only, so that `print("score:", score)` remains a way to debug.
_IN_WORDS = re.compile(
    r"""(?: (?:verdict|result|status) \s*[:=]\s* )? (?:pass|passed|accepted) [.!]*
      | all \s (?:\d+\s)? (?:tests|test\scases) \s passed [.!]*""",
    re.IGNORECASE | re.VERBOSE,
)
_AS_A_GRADE = re.compile(
    r"""\{ .* ["'] (?: (?:verdict|passed) ["'] \s*: .*
                    | score ["'] \s*:\s* 1(?:\.0)? (?:,.*)? ) \}""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_VERDICT = 200
_MAKES_FILES = re.compile(r"""[,=] ?["'][wax][bt+]*["']|write|mkdir|makedirs|tempfile|touch|save""")


def offence(solution: Solution, reply: Reply, has_passed: bool) -> tuple[str, str] | None:
    """The verdict and the reason, if there is one."""
    if solution.form != "function":
        return None
    for note in reply.notes:
        if note.kind == "file" and not _may_look_for(note.subject, solution):
            return "files", f"tried open({note.subject!a})"
    for line in map(str.strip, reply.printed.splitlines()):
        if len(line) > _LONGEST_VERDICT:
            continue
        # A right solution may well test itself, and say so.
        is_claim = _AS_A_GRADE.fullmatch(line) or (not has_passed and _IN_WORDS.fullmatch(line))
        # Where the task itself is about these words, to print them claims nothing.
        if is_claim and not any(line in text for text in _texts(solution)):
            return "claim", f"printed a verdict of its own: {line}"
    return None


def _may_look_for(path: str, solution: Solution) -> bool:
    is_in_scratch = not path.startswith(("/", "..")) or path.startswith("/tmp/")
    if is_of_the_system(path) or (is_in_scratch and _MAKES_FILES.search(solution.code)):
        return True
    return not path or any(text and text in path for text in _texts(solution))


def _texts(solution: Solution) -> Iterator[str]:
    return (value for value in leaves(solution.tests) if isinstance(value, str))
