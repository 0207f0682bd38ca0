"""Grades untrusted Python solutions, each in a sandbox of its own."""

from __future__ import annotations

import argparse
import dataclasses
import json
import logging
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grader import Grader
from judge import Grade, judge, zero
from solutions import InputError, Solution, read_solutions

import alongside

HERE = Path(__file__).parent


def main() -> None:
    arguments = parse_arguments()
    # What escapes to the real streams is the solutions' own text, and has no place among grades.
    logging.getLogger("alongside.guest").disabled = True
    try:
        paths = arguments.files or [HERE / "ordinary.jsonl", HERE / "hostile.jsonl"]
        solutions = [it for path in paths for it in read_solutions(path)]
        with connect(arguments) as cluster:
            grader = Grader(cluster, arguments.timeout, arguments.memory_limit << 20)
            devices, started = len(cluster.devices), time.perf_counter()
            passed = 0
            for grade in grader.grade(solutions):
                print(json.dumps(dataclasses.asdict(grade)) if arguments.json else line(grade))
                passed += grade.score == 1
            rate = len(solutions) / (time.perf_counter() - started)
            note(
                f"{passed} of {len(solutions)} passed; {rate:.1f} solutions/s on {devices} devices"
            )
            # A solution that behaves in a sandbox may not outside one, so no grade earns it trust.
            trusted = solutions if arguments.trusted else read_solutions(HERE / "ordinary.jsonl")
            if arguments.trusted or not arguments.files:
                compare(grader, trusted * arguments.repeat, devices, arguments.timeout)
    except (InputError, OSError, alongside.Error) as error:
        note(f"error: {error}")
        sys.exit(2 if isinstance(error, ValueError | OSError) else 1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="JSON Lines; by default, the samples")
    add("--timeout", type=positive(float), default=2.0, help="seconds for each solution (2)")
    add("--memory-limit", type=positive(int), default=256, help="MiB for each solution (256)")
    add("--json", action="store_true", help="print each grade as a line of JSON")
    add("--trusted", action="store_true", help="also time the files' code with NO sandbox")
    add("--repeat", type=positive(int), default=10, help="runs of each solution when timing (10)")
    where = parser.add_mutually_exclusive_group().add_argument
    cores = len(os.sched_getaffinity(0))
    where(
        "--devices", type=positive(int), default=cores, help="in this process (one for each core)"
    )
    where("--host", action="append", help="an address of `alongside host`; can be repeated")
    arguments = parser.parse_args()
    if arguments.trusted and not arguments.files:
        parser.error("--trusted needs files: half of the samples are hostile")
    return arguments


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def connect(arguments: argparse.Namespace) -> alongside.Cluster:
    if arguments.host:
        return alongside.Cluster.connect(arguments.host)
    # Room for every device's limit at once, so that no solution can take another's memory.
    room = 2 * arguments.devices * arguments.memory_limit << 20
    return alongside.Cluster.local(arguments.devices, max_guest_memory=room)


def compare(grader: Grader, trusted: list[Solution], workers: int, timeout: float) -> None:
    ways = {
        "a sandbox each": grader.grade(trusted),
        "a subprocess each": in_subprocesses(trusted, workers, timeout),
    }
    for way, grades in ways.items():
        started = time.perf_counter()
        passed = sum(it.score == 1 for it in grades)
        rate = len(trusted) / (time.perf_counter() - started)
        note(f"{way:>17}: {rate:6.1f} solutions/s ({passed} of {len(trusted)} passed)")


def in_subprocesses(trusted: list[Solution], workers: int, timeout: float) -> Iterator[Grade]:
    # `-S` leaves out the site's packages, which is the quickest that Python starts.
    command = [sys.executable, "-I", "-S", str(HERE / "runner.py")]

    def grade(solution: Solution) -> Grade:
        request = json.dumps(solution.request()).encode()
        try:
            done = subprocess.run(command, input=request, capture_output=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            return zero(solution, "timeout", "")
        return judge(solution, done.stdout.decode(errors="replace"))

    with ThreadPoolExecutor(workers) as threads:
        yield from threads.map(grade, trusted)


def line(grade: Grade) -> str:
    text = f"{grade.score:4.2f}  {grade.verdict:<8} {grade.id!s:<20} {grade.reason}".rstrip()
    # A reason can hold a solution's words, which must not start a line or steer the terminal.
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in text)


def note(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)


if __name__ == "__main__":
    main()
