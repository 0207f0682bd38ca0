"""Grades untrusted Python solutions, each in a sandbox of its own."""

from __future__ import annotations

import argparse
import dataclasses
import io
import json
import logging
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from alongside._cluster.cluster import Cluster
from alongside._errors import Error
from alongside.grading._grader import Grader
from alongside.grading._reading import read_solutions
from alongside.grading._report import Report, note
from alongside.grading._solutions import InputError, Solution
from alongside.grading._unsandboxed import in_subprocesses


def main(trusted_samples: Sequence[Path] = (), hostile_samples: Sequence[Path] = ()) -> None:
    """Runs the command `python -m alongside.grading`.

    With samples, it grades those if it is given no file, and times the trusted ones.
    """
    arguments = _parse(has_samples=bool(trusted_samples))
    # What escapes to the real streams is the solutions' own text, and has no place among grades.
    logging.getLogger("alongside.guest").disabled = True
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        paths = arguments.files or [*trusted_samples, *hostile_samples]
        solutions = [each for path in paths for each in read_solutions(path, arguments.problems)]
        with _connect(arguments) as cluster:
            grader = Grader(
                cluster,
                timeout=arguments.timeout,
                memory_limit=arguments.memory_limit << 20,
                scratch=arguments.scratch << 20,
                packages=arguments.package,
            )
            _grade(grader, solutions, len(cluster.devices), arguments)
            # A solution that behaves in a sandbox may not outside one, so no grade earns it trust.
            if not arguments.files:
                solutions = [each for path in trusted_samples for each in read_solutions(path)]
            if arguments.trusted or not arguments.files:
                _compare(grader, solutions * arguments.repeat, len(cluster.devices), arguments)
    except BrokenPipeError:  # As under `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, OSError, Error) as error:
        note(f"error: {error}")
        sys.exit(2 if isinstance(error, ValueError | OSError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)


def _parse(has_samples: bool) -> argparse.Namespace:
    name = None if has_samples else "python -m alongside.grading"
    parser = argparse.ArgumentParser(name, description=__doc__)
    add, count = parser.add_argument, _positive(int)
    files = "JSON Lines, plain or gzipped" + "; by default, the samples" * has_samples
    add("files", nargs="*" if has_samples else "+", type=Path, help=files)
    add("--problems", type=Path, metavar="FILE", help="the prompt and tests of each `task_id`")
    add("--timeout", type=_positive(float), default=2.0, help="seconds for each sandbox (2)")
    add("--memory-limit", type=count, default=256, help="MiB for each sandbox (256)")
    add("--scratch", type=_size, default=64, help="MiB for its files, or 0 for none (64)")
    add("--package", action="append", default=[], help="one more to import; can be repeated")
    add("--json", action="store_true", help="print each grade as a line of JSON")
    add("--k", type=_counts, metavar="K,...", help="which pass@k to report (1,10,100)")
    add("--trusted", action="store_true", help="also time the files' code with NO sandbox")
    add("--repeat", type=count, default=10, help="runs of each solution when timing (10)")
    where = parser.add_mutually_exclusive_group().add_argument
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    where("--devices", type=count, default=cores, help="in this process (one for each core)")
    where("--host", action="append", help="an address of `alongside host`; can be repeated")
    arguments = parser.parse_intermixed_args()
    if arguments.trusted and not arguments.files:
        parser.error("--trusted needs files: half of the samples are hostile")
    return arguments


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def _size(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of MiB")
    return int(text)


def _counts(text: str) -> list[int]:
    if not all(part.strip().isdecimal() and int(part) for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text} is not a list of positive integers, as 1,10 is")
    return [int(part) for part in text.split(",")]


def _connect(arguments: argparse.Namespace) -> Cluster:
    if arguments.host:
        return Cluster.connect(arguments.host)
    # Room for every device's limit at once, so that no solution can take another's memory. The
    # rest lets the host keep each interpreter between its calls.
    room = arguments.devices * (2 * arguments.memory_limit + 4096) << 20
    return Cluster.local(arguments.devices, max_guest_memory=room)


def _grade(
    grader: Grader, solutions: list[Solution], devices: int, arguments: argparse.Namespace
) -> None:
    report = Report(len(solutions))
    try:
        for solution, grade in zip(solutions, grader.grade(solutions), strict=True):
            line = json.dumps(dataclasses.asdict(grade)) if arguments.json else str(grade)
            report.add(solution, grade, line)
    finally:
        report.clear()
    report.end(devices, arguments.k)


def _compare(
    grader: Grader, trusted: list[Solution], workers: int, arguments: argparse.Namespace
) -> None:
    ways = {
        "a sandbox each": grader.grade(trusted),
        "a subprocess each": in_subprocesses(
            trusted, workers, arguments.timeout, arguments.package
        ),
    }
    for way, grades in ways.items():
        started = time.perf_counter()
        passed = sum(grade.score == 1 for grade in grades)
        rate = len(trusted) / (time.perf_counter() - started)
        note(f"{way:>17}: {rate:6.1f} solutions/s ({passed} of {len(trusted)} passed)")
