"""What a sandbox is told, and what it answers. The solution may have written all of the answer."""

from __future__ import annotations

import marshal
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from alongside.grading._solutions import Solution
from alongside.grading._values import loads_untrusted

# How much longer than the right answer one may be, and still be read.
SPARE_BYTES = 1 << 20
_SPARE_BYTES_PER_TEST = 4096
_PRINTED_CHARACTERS = 4096
# The last version in which equal lists do not become one list.
_MARSHAL_VERSION = 2
_FAILURES = {"assertion", "crash", "error", "exit", "memory", "output"}


class Note(NamedTuple):
    """An error that may be the sandbox's doing. `_inside.grading.watch` makes these."""

    kind: str
    subject: str
    error: str


@dataclass
class Reply:
    failure: tuple[str, str] | None = None
    """A verdict and a reason, if the code did not run to its end."""
    results: list[Any] = field(default_factory=list)
    output: bytes = b""
    printed: str = ""
    notes: list[Note] = field(default_factory=list)


def requests(solution: Solution) -> list[tuple[Any, ...]]:
    """One for each sandbox that the solution needs. They leave out what is expected."""
    if solution.form == "check":
        return [("check", solution.code, solution.check)]
    if solution.form == "function":
        cases = [test.given for test in solution.tests]
        return [("function", solution.code, solution.function, cases)]
    return [
        ("program", solution.code, to_bytes(test.given), _output_limit(test.expected))
        for test in solution.tests
    ]


def pack(request: tuple[Any, ...]) -> bytes:
    return marshal.dumps(request, _MARSHAL_VERSION)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _output_limit(expected: str) -> int:
    """In whole MiB, so that it says little about the answer."""
    return (2 * len(to_bytes(expected)) // SPARE_BYTES + 2) * SPARE_BYTES


def read(solution: Solution, data: bytes, output: bytes = b"") -> Reply:
    if len(data) > SPARE_BYTES and len(data) > _longest_reply(solution):
        return _unreadable(f"returned {len(data)} bytes, far more than is expected")
    try:
        fields = loads_untrusted(data.decode())
    except RecursionError:
        return _unreadable("returned a value that is nested too deeply")
    except ValueError as error:
        return _unreadable(f"its results cannot be read: {error}")
    is_function = solution.form == "function"
    match fields:
        case {"failure": [str(kind), str(reason)], "printed": str()} if kind in _FAILURES:
            reply = Reply(("wrong" if kind == "assertion" else kind, reason))
        case {"results": list(results), "printed": str()} if is_function:
            if len(results) != len(solution.tests):
                return _unreadable("its results are not one for each test")
            reply = Reply(results=results)
        case {"finished": True, "printed": str()} if not is_function:
            reply = Reply(output=output)
        case _:
            return _unreadable("its results are malformed")
    reply.printed = fields["printed"][-_PRINTED_CHARACTERS:]
    for note in notes if isinstance(notes := fields.get("notes"), list) else ():
        match note:
            case [str(kind), str(subject), str(text)]:
                reply.notes.append(Note(kind, subject, text))
    return reply


def _longest_reply(solution: Solution) -> int:
    tests = [tuple(test) for test in solution.tests if solution.form == "function"]
    # JSON takes up to six bytes for a character that `marshal` writes as one.
    return 6 * len(pack((tests,))) + SPARE_BYTES + _SPARE_BYTES_PER_TEST * len(tests)


def _unreadable(reason: str) -> Reply:
    return Reply(("output", reason))
