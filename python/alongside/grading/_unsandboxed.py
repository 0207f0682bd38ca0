"""Runs trusted solutions in processes, with no sandbox, to show what the sandbox costs."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from alongside._inside.grading import forms
from alongside.grading import _replies
from alongside.grading._grades import Grade
from alongside.grading._judge import judge
from alongside.grading._replies import Reply
from alongside.grading._solutions import Solution


def in_subprocesses(
    trusted: Iterable[Solution], workers: int, timeout: float, packages: Iterable[str] = ()
) -> Iterator[Grade]:
    names = ["numpy", "sympy", "mpmath", *packages]

    def grade(solution: Solution) -> Grade:
        # `-S` leaves out the site's packages and `exit`, and is the quickest that Python starts.
        text = solution.code + solution.check
        needs_site = any(word in text for word in [*names, "exit(", "quit("])
        python = [sys.executable, "-I", *["-S"] * (not needs_site)]
        requests = _replies.requests(solution)
        return judge(solution, (_run(python, solution, each, timeout) for each in requests))

    with ThreadPoolExecutor(workers) as threads:
        yield from threads.map(grade, trusted)


def _run(python: list[str], solution: Solution, request: tuple[Any, ...], timeout: float) -> Reply:
    with tempfile.TemporaryDirectory() as folder:
        script, given = Path(forms.__file__), _replies.pack(request)
        if solution.form == "program":
            script, given = Path(folder, forms.SOLUTION), request[2]
            script.write_bytes(_replies.to_bytes(solution.code))
        # A file, as a judge gives one: programs ask for its size.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(given)
            stdin.seek(0)
            try:
                done = subprocess.run(
                    [*python, script], stdin=stdin, capture_output=True, timeout=timeout, cwd=folder
                )
            except subprocess.TimeoutExpired:
                return Reply(("timeout", ""))
    if solution.form != "program":
        return _replies.read(solution, done.stdout)
    failure = ("error", done.stderr.decode(errors="replace")[-300:]) if done.returncode else None
    return Reply(failure, output=done.stdout)
