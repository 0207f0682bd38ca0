"""Ten times the work, against the same work once."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np

from peers import ROOT
from peers.rows import AtMost, Measure, Peer, Row
from peers.services import cluster_over
from peers.timing import Timed
from peers.work.bulk import guest_trip

FACTOR = 10


@contextmanager
def objects(count: int) -> Iterator[Measure]:
    with cluster_over("embedded") as cluster:
        counter_class, (device,) = cluster.load("example:counter").Counter, cluster.devices

        def live() -> list[Any]:
            counters = [counter_class(start).on(device) for start in range(count)]
            totals = [counter.add(1) for counter in counters]
            for counter in counters:
                counter.close()
            return totals

        expected = list(range(1, count + 1))
        yield Timed(live, lambda totals, _: totals == expected and not cluster.instances())


@contextmanager
def devices(count: int) -> Iterator[Measure]:
    with cluster_over("embedded", count) as cluster:
        counter = cluster.load("example:counter").Counter(0).on(cluster.devices)
        yield Timed(lambda: counter.add(1), lambda totals, calls: totals == [calls] * count)


@contextmanager
def arguments(count: int) -> Iterator[Measure]:
    with cluster_over("embedded") as cluster:
        sum_all = cluster.load(ROOT / "tests/fixtures/probe.wasm").sum_all.on(cluster.devices[0])
        parts = [np.ones(16, np.float32) for _ in range(count)]
        batch = {"name": "", "parts": parts, "extra": None}
        yield Timed(lambda: sum_all(batch), lambda total, _: total == 16 * count)


def mebibytes(count: int) -> AbstractContextManager[Measure]:
    return guest_trip("embedded", count << 20)


def tenfold(
    name: str, work: Callable[[int], AbstractContextManager[Measure]], base: int, of: str, how: str
) -> Row:
    once = Peer(f"{base:,} {of}", AtMost(FACTOR), {"": partial(work, base)}, same_work=False)
    return Row(name, f"{base * FACTOR:,} {of}", how, partial(work, base * FACTOR), (once,))


ROWS = [
    tenfold("more-objects", objects, 100, "objects", "All are created and called, then closed."),
    tenfold(
        "more-devices",
        devices,
        4,
        "devices",
        "One blocking `counter.add` on all. A call on just one device wakes no worker at all.",
    ),
    tenfold(
        "more-arguments",
        arguments,
        100,
        "tensor arguments",
        "One call that sums a list of NumPy arrays, of 16 floats each.",
    ),
    tenfold("more-bytes", mebibytes, 16, "MiB", "As `copy`."),
]
