"""What one more Python object costs, once its component is compiled.

    python benches/python_guest.py

It needs a release build of the package, and Linux. It fails if an object takes 10 ms to create and
call, or holds 2 MiB. A sandbox shares most of its pages with the component's image, so the memory
is the growth of the process's proportional set size and page tables.
"""

import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import alongside

OBJECTS = 200
GOAL_MS, GOAL_MIB = 10, 2


@alongside.colocated
class Counter:
    def __init__(self, start: int) -> None:
        self.total = start

    def add(self, amount: int) -> int:
        self.total += amount
        return self.total


def held_mib() -> float:
    report = Path("/proc/self/smaps_rollup").read_text() + Path("/proc/self/status").read_text()
    return sum(map(int, re.findall(r"^(?:Pss|VmPTE):\s*(\d+)", report, re.MULTILINE))) / 1024


def main() -> int:
    with alongside.Cluster.local() as cluster:
        loaded: Any = cluster.load(Counter)
        (device,) = cluster.devices
        # The first also prepares the image that the others share.
        objects = [loaded(0).on(device)]
        objects[0].add(0)

        before, times_ms = held_mib(), []
        for start in range(OBJECTS):
            began = time.perf_counter()
            objects.append(loaded(start).on(device))
            total = objects[-1].add(1)
            times_ms.append((time.perf_counter() - began) * 1e3)
            assert total == start + 1
        each_mib = (held_mib() - before) / OBJECTS
        counted_mib = cluster.instances()[0].memory_bytes / 2**20

    median_ms, slow_ms = statistics.median(times_ms), statistics.quantiles(times_ms, n=20)[-1]
    print(f"create and call  {median_ms:.2f} ms (median of {OBJECTS}; 95% within {slow_ms:.2f} ms)")
    print(f"memory           {each_mib:.2f} MiB each ({counted_mib:.0f} MiB count towards limits)")
    return 0 if median_ms < GOAL_MS and each_mib < GOAL_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
