"""What a clean sandbox, a grade and a fork cost, beside `os.fork`, Eryx and Monty.

    python3.14 -m venv peers
    peers/bin/pip install --no-deps human-eval
    peers/bin/pip install pyeryx pydantic-monty
    python benches/grading.py [PART ...] --peers peers/bin/python

It needs a release build of the package, and Linux.

| Part | Measures |
|---|---|
| fresh | a clean sandbox that runs three lines, and gives their result |
| humaneval | HumanEval's canonical solutions on all cores, beside a fork server for each core |
| fork | a fork of a session that has written some memory, one call to it, and its end |

The contenders take turns, and each figure is the median of its rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import alongside
import grading_peers
from alongside.grading import Grader, Solution
from grading_peers import THREE_LINES, median_seconds

ROUNDS = 5
WRITTEN_MIB = (1, 5, 20, 80)


@alongside.colocated
def run(code: str) -> int:
    scope: dict[str, Any] = {}
    exec(code, scope)
    return int(scope["result"])


@alongside.colocated
class Session:
    def __init__(self, size: int) -> None:
        self.data = bytearray(b"x") * size

    def size(self) -> int:
        return len(self.data)


def peer(python: str, *arguments: object) -> Any:
    command = [python, grading_peers.__file__, *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def contest(title: str, contenders: dict[str, Callable[[], float]]) -> None:
    """The first is ours."""
    rounds = [[measure() for measure in contenders.values()] for _ in range(ROUNDS)]
    times = list(zip(*rounds, strict=True))
    print(title)
    for name, each in zip(contenders, times, strict=True):
        median = statistics.median(each)
        spread = f"{min(each) * 1e3:.3f} to {max(each) * 1e3:.3f}"
        ratio = median / statistics.median(times[0])
        print(f"  {name:<24} {median * 1e3:9.3f} ms ({spread}), {ratio:.2f} times ours", flush=True)


def fresh(python: str) -> None:
    with alongside.Cluster.local() as cluster:
        sandbox = cluster.load(run).options(fresh=True, timeout=10).on(cluster.devices[0])

        def once() -> None:
            assert sandbox(THREE_LINES) == grading_peers.RESULT

        contest(
            "a clean sandbox that runs three lines",
            {
                "Alongside": lambda: median_seconds(once),
                "os.fork": lambda: peer(python, "fresh-fork"),
                "Eryx": lambda: peer(python, "fresh-eryx"),
                "Monty": lambda: peer(python, "fresh-monty"),
            },
        )


def humaneval(python: str) -> None:
    cores = len(os.sched_getaffinity(0))
    tasks = peer(python, "humaneval-tasks")
    solutions = [Solution.of(task | {"completion": task["canonical_solution"]}) for task in tasks]
    with alongside.Cluster.local(cores) as cluster:
        grader = Grader(cluster, timeout=30)

        def ours() -> float:
            began = time.perf_counter()
            assert [grade.score for grade in grader.grade(solutions)] == [1] * len(tasks)
            return time.perf_counter() - began

        ours()
        contest(
            f"HumanEval's {len(tasks)} solutions on {cores} cores",
            {"Alongside": ours, "a fork server": lambda: peer(python, "humaneval", cores)},
        )


def fork(python: str) -> None:
    with alongside.Cluster.local() as cluster:
        loaded: Any = cluster.load(Session)
        for mib in WRITTEN_MIB:
            with loaded(mib << 20).on(cluster.devices[0]) as session:
                fork_one(python, session, mib)


def fork_one(python: str, session: Any, mib: int) -> None:
    def once() -> None:
        with alongside.fork(session) as twin:
            assert twin.size() == mib << 20

    assert session.size() == mib << 20
    contest(
        f"a fork of a session that has written {mib} MiB",
        {
            "Alongside": lambda: median_seconds(once),
            "os.fork": lambda: peer(python, "fork", mib << 20),
        },
    )


def main() -> None:
    parts = {"fresh": fresh, "humaneval": humaneval, "fork": fork}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--peers", metavar="PYTHON", type=Path, required=True)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    print(f"the peers run on {peer(arguments.peers, 'version')}")
    for name in arguments.parts or parts:
        parts[name](arguments.peers)


if __name__ == "__main__":
    main()
