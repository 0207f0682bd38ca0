"""The peers' side of grading.py, which runs this in their Python. It prints one figure, as JSON.

Each function imports what it needs, so that a process that forks is no larger than it must be.
"""

import gc
import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

THREE_LINES = "numbers = [3, 1, 2]\nnumbers.sort()\nresult = sum(n * n for n in numbers)"
RESULT = 14
SECONDS = 1.0


def median_seconds(once: Callable[[], None]) -> float:
    for _ in range(3):
        once()
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (began := time.perf_counter()) < end or len(times) < 9:
        once()
        times.append(time.perf_counter() - began)
    return sorted(times)[len(times) // 2]


def in_a_child(work: Callable[[], int]) -> int:
    """The exit status is the result, which is the least that a child can send."""
    if (child := os.fork()) == 0:
        status = 255
        try:
            status = work()
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def run(code: str) -> int:
    scope: dict[str, Any] = {}
    exec(code, scope)
    return int(scope.get("result", 0))


def fresh_fork() -> float:
    def once() -> None:
        assert in_a_child(lambda: run(THREE_LINES)) == RESULT

    run(THREE_LINES)
    gc.freeze()
    return median_seconds(once)


def fresh_eryx() -> float:
    eryx = importlib.import_module("eryx")

    def once() -> None:
        assert eryx.Sandbox().execute(THREE_LINES).result == RESULT

    return median_seconds(once)


def fresh_monty() -> float:
    with importlib.import_module("pydantic_monty").Monty() as pool:

        def once() -> None:
            with pool.checkout() as session:
                assert session.feed_run(THREE_LINES + "\nresult") == RESULT

        return median_seconds(once)


def fork(size: str) -> float:
    def once() -> None:
        assert in_a_child(lambda: len(data) == int(size)) == 1

    data = bytearray(b"x") * int(size)
    gc.freeze()
    return median_seconds(once)


def humaneval_tasks() -> list[dict[str, str]]:
    import gzip
    from importlib.util import find_spec

    spec: Any = find_spec("human_eval")
    with gzip.open(f"{spec.submodule_search_locations[0]}/data/HumanEval.jsonl.gz") as file:
        return [json.loads(line) for line in file]


def humaneval(cores: str) -> float:
    """A server for each core takes the next task's number from a pipe, and forks to run it."""
    form = "{prompt}{canonical_solution}\n{test}\ncheck({entry_point})"
    programs = [form.format_map(task) for task in humaneval_tasks()]
    # What the tasks import, which a sandbox has imported already too.
    for name in ("collections", "copy", "hashlib", "math", "random", "re", "string", "typing"):
        importlib.import_module(name)
    run(THREE_LINES)
    gc.freeze()
    numbers, to_servers = os.pipe()
    servers = []
    for _ in range(int(cores)):
        if (server := os.fork()) == 0:
            os.close(to_servers)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            failures = 0
            while number := os.read(numbers, 1):
                failures += in_a_child(lambda: run(programs[number[0]])) != 0
            os._exit(failures)
        servers.append(server)
    began = time.perf_counter()
    os.write(to_servers, bytes(range(len(programs))))
    os.close(to_servers)
    assert [os.waitpid(server, 0)[1] for server in servers] == [0] * len(servers)
    return time.perf_counter() - began


def version() -> str:
    return f"CPython {sys.version.split()[0]}"


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])))
