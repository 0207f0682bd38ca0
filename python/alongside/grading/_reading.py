"""Solutions from JSON Lines, plain or gzipped."""

from __future__ import annotations

import gzip
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from alongside.grading._solutions import InputError, Solution, parse
from alongside.grading._values import loads_trusted, shown

_GZIP = b"\x1f\x8b"


def read_solutions(
    path: str | os.PathLike[str], problems: str | os.PathLike[str] | None = None
) -> list[Solution]:
    """Reads and checks all of a file's solutions, so that a bad line is found before any runs.

    Args:
        path: A file of JSON Lines, plain or gzipped, with a solution on each line.
        problems: A file with a line for each `task_id`. A solution takes from it the fields that
            its own line lacks, as HumanEval's samples do.

    Raises:
        InputError: If a line is malformed. It names the file and the line.
        OSError: If a file cannot be read.
    """
    tasks = None if problems is None else _tasks(problems)
    solutions = []
    for number, line in _lines(path):
        try:
            if tasks is not None and isinstance(line, dict):
                if (task := _task_of(line)) not in tasks:
                    raise InputError(f"{problems} has no task {shown(task)}")
                line = tasks[task] | {key: line[key] for key in line if line[key] is not None}
            solutions.append(parse(line, number))
        except InputError as error:
            is_sample = isinstance(line, dict) and "completion" in line and "prompt" not in line
            advice = "; name the file of tasks with `--problems`" * (is_sample and tasks is None)
            raise InputError(f"{path}:{number}: {error}{advice}") from None
    if not solutions:
        raise InputError(f"{path} holds no solutions")
    return solutions


def _tasks(path: str | os.PathLike[str]) -> dict[str | int, dict[str, Any]]:
    tasks = {}
    for number, line in _lines(path):
        try:
            if (task := _task_of(line)) in tasks:
                raise InputError(f"an earlier line has the task {shown(task)} too")
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from None
        # A data set's own answer must never be graded in the place of a sample's.
        tasks[task] = {key: line[key] for key in line.keys() - {"code", "completion"}}
    return tasks


def _task_of(line: Any) -> str | int:
    task = line.get("task_id") if isinstance(line, dict) else None
    if not isinstance(task, str | int):
        raise InputError("the line needs a `task_id` that is a string or an integer")
    return task


def _lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    data = Path(path).read_bytes()
    try:
        data = gzip.decompress(data) if data.startswith(_GZIP) else data
        text = data.decode(json.detect_encoding(data))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}") from None
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        problem = f"this is not {error.encoding}; save it as UTF-8"
        raise InputError(f"{path}:{number}: {problem}") from None
    # Only a newline ends a line: `splitlines` would also cut at U+2028 inside a string.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        # Files that were joined have a byte-order mark wherever one of them began.
        if (line := line.removeprefix("\ufeff")).strip():
            try:
                yield number, loads_trusted(line)
            except json.JSONDecodeError as error:
                problem = f"{error.msg}; each line must be one JSON object"
                raise InputError(f"{path}:{number}:{error.colno}: {problem}") from None
            except RecursionError as error:
                raise InputError(f"{path}:{number}: {error}") from None
