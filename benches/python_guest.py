"""What a Python guest costs, once its interpreter has been built.

    python benches/python_guest.py [PART ...] [--eryx PYTHON]

It needs a release build of the package, NumPy for guests, and Linux.

| Part | Measures |
|---|---|
| objects | the time to create and call one more object, and the memory that it holds |
| edit | a whole script, from an edit to its first result, beside Eryx's whole script |
| memory | the memory in use over 100,000 calls that return bytes, tensors and snapshots |
| call | the time of a call that takes and returns a number |

A sandbox shares most of its pages with its image, so memory is the growth of the process's
proportional set size and page tables. `--eryx` names a Python that has `pyeryx`.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import alongside

OBJECTS, EDITS, CALLS = 200, 15, 100_000

OURS = """\
import alongside
{above}
class Counter:
    def add(self, amount: int) -> int:
        return {total}
with alongside.Cluster.local() as cluster:
    print(cluster.load(Counter)().on(cluster.devices[0]).add(1))
"""

SCRIPTS = {
    "plain": OURS.format(above="", total="amount + EDIT"),
    "with NumPy": OURS.format(above="import numpy as np", total="int(np.add(amount, EDIT))"),
    "Eryx": "import eryx\nprint(eryx.Sandbox().execute('print(1 + EDIT)').stdout_text.strip())",
}


@alongside.colocated
class Counter:
    def __init__(self, start: int) -> None:
        self.total = start

    def add(self, amount: int) -> int:
        self.total += amount
        return self.total

    def data(self) -> tuple[bytes, alongside.Tensor]:
        return bytes(1000), alongside.Tensor(bytes(1000), "uint8")


@alongside.colocated
class NumPyCounter(Counter):
    def add(self, amount: int) -> int:
        return int(np.add(self.total, amount))


def held_mib() -> float:
    report = Path("/proc/self/smaps_rollup").read_text() + Path("/proc/self/status").read_text()
    return sum(map(int, re.findall(r"^(?:Pss|VmPTE):\s*(\d+)", report, re.MULTILINE))) / 1024


def objects(cls: type) -> None:
    with alongside.Cluster.local() as cluster:
        loaded: Any = cluster.load(cls)
        (device,) = cluster.devices
        # The first also prepares the image that the others share.
        made = [loaded(0).on(device)]
        made[0].add(0)

        before, times_ms = held_mib(), []
        for start in range(OBJECTS):
            began = time.perf_counter()
            made.append(loaded(start).on(device))
            total = made[-1].add(1)
            times_ms.append((time.perf_counter() - began) * 1e3)
            assert total == start + 1
        each_mib = (held_mib() - before) / OBJECTS
        counted_mib = cluster.instances()[0].memory_bytes / 2**20
    print(
        f"a new {cls.__name__}: {statistics.median(times_ms):.2f} ms and {each_mib:.2f} MiB "
        f"({counted_mib:.0f} MiB count towards its limit)"
    )


def edit(eryx: str | None) -> None:
    pythons = {"plain": sys.executable, "with NumPy": sys.executable, "Eryx": eryx}
    times: dict[str, list[float]] = {name: [] for name, python in pythons.items() if python}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        for nth in range(EDITS + 1):
            for name, taken in times.items():
                script.write_text(SCRIPTS[name].replace("EDIT", str(nth)))
                began = time.perf_counter()
                printed = subprocess.check_output([str(pythons[name]), script], text=True)
                taken.append(time.perf_counter() - began)
                assert printed == f"{nth + 1}\n"
    medians = {name: statistics.median(taken[1:]) for name, taken in times.items()}
    for name, median in medians.items():
        ratio = f", {median / medians['Eryx']:.1f} times Eryx's" if eryx else ""
        print(f"from an edit to its result, {name}: {median:.3f} s{ratio}")


def memory() -> None:
    with alongside.Cluster.local() as cluster:
        counter: Any = cluster.load(Counter)(0).on(cluster.devices[0])
        for done in range(1, CALLS + 1):
            counter.data()
            counter.snapshot()
            if done in (1000, CALLS // 2, CALLS):
                guest_mib = cluster.instances()[0].memory_bytes / 2**20
                print(f"after {done} calls: guest {guest_mib:.2f} MiB, all {held_mib():.1f} MiB")


def call() -> None:
    with alongside.Cluster.local() as cluster:
        add = cluster.load(Counter)(0).on(cluster.devices[0]).add
        print(f"a call: {min(timeit.repeat(lambda: add(1), number=1000)) * 1e3:.1f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=["objects", "edit", "memory", "call"])
    parser.add_argument("--eryx", metavar="PYTHON")
    arguments = parser.parse_args()
    if "objects" in arguments.parts:
        objects(Counter)
        objects(NumPyCounter)
    if "edit" in arguments.parts:
        edit(arguments.eryx)
    if "memory" in arguments.parts:
        memory()
    if "call" in arguments.parts:
        call()


if __name__ == "__main__":
    main()
