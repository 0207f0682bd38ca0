"""A Python tool for a model: a session that keeps its state, and can branch and roll back."""

from __future__ import annotations

import ast
import contextlib
import io
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

import alongside

SHOWN_CHARACTERS = 2000


@alongside.colocated
class Interpreter:
    """The guest. It runs cells as a notebook does, and has nothing that helps it to be forked."""

    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"__name__": "__main__"}

    def run(self, cell: str) -> tuple[bool, str]:
        """Whether the cell ran to its end, and what it printed, with its last value or error."""
        printed, has_ended = io.StringIO(), False
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            try:
                statements = ast.parse(cell, "<cell>").body
                last = statements[-1:] if statements and type(statements[-1]) is ast.Expr else []
                first = ast.Module(statements[: len(statements) - len(last)], [])
                exec(compile(first, "<cell>", "exec"), self.scope)
                exec(compile(ast.Interactive(last), "<cell>", "single"), self.scope)
                has_ended = True
            except BaseException as error:
                traceback.print_exception(type(error), error, None)
        shown = printed.getvalue()[-SHOWN_CHARACTERS:]
        return has_ended, shown.encode(errors="backslashreplace").decode()


class Outcome(NamedTuple):
    is_ok: bool
    text: str
    """What the model is shown."""


class Session:
    """Each cell runs in a fork, so the state before it is still there if the cell goes wrong."""

    def __init__(
        self, cluster: alongside.Cluster, timeout: float = 1.0, memory_limit: int = 256 << 20
    ) -> None:
        loaded: Any = cluster.load(Interpreter)
        limited = loaded.options(timeout=timeout, memory_limit=memory_limit, scratch=16 << 20)
        self._state = limited().on(cluster.devices[0])
        self._state.run("")

    def try_each(self, cells: Sequence[str]) -> list[Outcome]:
        """Runs each cell from the present state, and goes on from the first that ends well."""
        with contextlib.ExitStack() as closing:
            forks = [closing.enter_context(alongside.fork(self._state)) for _ in cells]
            calls = [fork.run.submit(cell) for fork, cell in zip(forks, cells, strict=True)]
            outcomes = list(map(_outcome, calls))
            for nth, fork in enumerate(forks):
                if not outcomes[nth].is_ok:
                    continue
                try:
                    # This also shows that the next turn can fork it, which an open file prevents.
                    kept = alongside.fork(fork)
                except alongside.InvalidArgumentError as error:
                    outcomes[nth] = Outcome(False, f"The cell's state cannot be kept: {error}")
                    continue
                self._state.close()
                self._state = kept
                break
        return outcomes

    def close(self) -> None:
        self._state.close()


def _outcome(call: alongside.Future) -> Outcome:
    try:
        return Outcome(*call.result())
    except alongside.GuestTimeoutError:
        return Outcome(False, "The cell ran past its timeout.")
    except alongside.OutOfMemoryError:
        return Outcome(False, "The cell ran out of memory.")
    except (alongside.TrapError, alongside.GuestError):
        return Outcome(False, "The cell ended the interpreter.")
