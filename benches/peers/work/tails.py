"""The slowest of the small calls to a host process that has other work from the same program."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

import alongside
from peers.rows import AtMost, Measure, Peer, Row
from peers.services import cluster_over
from peers.timing import require
from peers.work.bulk import SIZE_BYTES
from peers.work.remote import PIPELINED

Load = Callable[[alongside.Cluster], Callable[[], Any]]
"""Gives a function that submits some work to the second device, and returns its last future."""


def bulk(cluster: alongside.Cluster) -> Callable[[], Any]:
    copy = cluster.load("example:copy").copy.on(cluster.devices[1])
    return partial(copy.submit, np.ones(SIZE_BYTES // 4, np.float32))


def pipelined(cluster: alongside.Cluster) -> Callable[[], Any]:
    add = cluster.load("example:counter").Counter(0).on(cluster.devices[1]).add
    return lambda: [add.submit(0) for _ in range(PIPELINED)][-1]


@contextmanager
def tail(load: Load | None) -> Iterator[Measure]:
    with cluster_over("unix", 2) as cluster:
        add = cluster.load("example:counter").Counter(0).on(cluster.devices[0]).add
        submit = load(cluster) if load else None

        def measure(seconds: float) -> float:
            times: list[float] = []
            before, other = add(0), None
            deadline = time.perf_counter() + 3 * seconds
            while time.perf_counter() < deadline or len(times) < 100:
                if submit and (other is None or other.done()):
                    other = submit()
                began = time.perf_counter()
                total = add(1)
                times.append(time.perf_counter() - began)
            require(total == before + len(times), "every call to be counted")
            require(other is None or other.exception() is None, "the other work to succeed")
            return statistics.quantiles(times, n=100)[-1]

        yield measure


IDLE = (Peer("the same when idle", AtMost(5), {"": partial(tail, None)}, same_work=False),)

ROWS = [
    Row(
        "tail-bulk",
        "a small call's 99th percentile, beside a bulk transfer",
        "Blocking calls of `counter.add` over a Unix socket. On another device a `copy` of 16 MiB "
        "is submitted again whenever it has ended.",
        partial(tail, bulk),
        IDLE,
    ),
    Row(
        "tail-pipeline",
        "a small call's 99th percentile, beside pipelined calls",
        f"The same, but the other work is {PIPELINED:,} calls that are submitted at once.",
        partial(tail, pipelined),
        IDLE,
    ),
]
