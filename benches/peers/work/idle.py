"""The CPU time that a cluster and a host take once their calls are over."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

import alongside
from peers.rows import Contender, Measure, Row, Unit
from peers.services import cluster_over, connected
from peers.timing import require

DEVICES = 4
# A quiet spell is this many turns long, so that in a whole run it holds a few heartbeats.
TURNS = 20


def idleness(cluster: alongside.Cluster, pid: int) -> Measure:
    """The share of a core that a process takes from the moment that the cluster's calls end."""
    counter_class = cluster.load("example:counter").Counter.options(timeout=60)
    counter = counter_class(0).on(cluster.devices)
    copy = cluster.load("example:copy").copy.on(cluster.devices[0])
    # Linux's `clock_getcpuclockid`, which Python lacks. /proc counts only in ticks of 10 ms.
    clock = ~pid << 3 | 2

    def measure(seconds: float) -> float:
        np.asarray(copy(np.ones(1 << 20)))
        totals = [future.result() for future in [counter.add.submit(1) for _ in range(100)]]
        require(counter.add(-100) == [0] * DEVICES and totals[-1] == [100] * DEVICES, "100 calls")
        require(counter.on(cluster.devices[0]).add(0) == 0, "a total of 0")
        used, began = time.clock_gettime(clock), time.perf_counter()
        time.sleep(seconds * TURNS)
        return (time.clock_gettime(clock) - used) / (time.perf_counter() - began)

    return measure


@contextmanager
def embedded() -> Iterator[Measure]:
    with cluster_over("embedded", DEVICES) as cluster:
        yield idleness(cluster, os.getpid())


@contextmanager
def remote(of_host: bool) -> Iterator[Measure]:
    with connected("unix", DEVICES) as (cluster, host):
        yield idleness(cluster, host if of_host else os.getpid())


def idle(name: str, work: str, method: str, contender: Contender) -> Row:
    return Row(name, work, method, contender, unit=Unit.CORES, under=0.01, max_rounds=2)


ROWS = [
    idle(
        "idle-embedded",
        "an idle embedded cluster",
        f"The process's CPU time in the {TURNS} turns' time that follows blocking, submitted and "
        f"bulk calls on {DEVICES} devices, with the objects still alive. It has two rounds.",
        embedded,
    ),
    idle(
        "idle-connected",
        "an idle connected cluster",
        "The same, with the host behind a Unix socket.",
        partial(remote, False),
    ),
    idle("idle-host", "an idle host", "The same, of that host's process.", partial(remote, True)),
]
