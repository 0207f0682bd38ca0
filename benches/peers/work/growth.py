"""Ten times the work, against the same work once."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np

from peers import ROOT
from peers.rows import AtMost, Measure, Peer, Row
from peers.services import Link, cluster_over
from peers.timing import Timed
from peers.work.bulk import guest_trip

FACTOR = 10


@contextmanager
def objects(link: Link, count: int) -> Iterator[Measure]:
    with cluster_over(link) as cluster:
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
def devices(link: Link, count: int) -> Iterator[Measure]:
    with cluster_over(link, count) as cluster:
        counter = cluster.load("example:counter").Counter(0).on(cluster.devices)
        yield Timed(lambda: counter.add(1), lambda totals, calls: totals == [calls] * count)


@contextmanager
def arguments(link: Link, count: int) -> Iterator[Measure]:
    with cluster_over(link) as cluster:
        sum_all = cluster.load(ROOT / "tests/fixtures/probe.wasm").sum_all.on(cluster.devices[0])
        parts = [np.ones(16, np.float32) for _ in range(count)]
        batch = {"name": "", "parts": parts, "extra": None}
        yield Timed(lambda: sum_all(batch), lambda total, _: total == 16 * count)


def mebibytes(link: Link, count: int) -> AbstractContextManager[Measure]:
    return guest_trip(link, count << 20)


Work = Callable[[Link, int], AbstractContextManager[Measure]]

KINDS: list[tuple[str, Work, int, str, str]] = [
    ("objects", objects, 100, "objects", "All are created and called, then closed."),
    ("devices", devices, 4, "devices", "One blocking `counter.add` on all."),
    ("arguments", arguments, 100, "tensor arguments", "A sum of NumPy arrays of 16 floats each."),
    ("bytes", mebibytes, 16, "MiB", "As `copy`."),
]


def tenfold(link: Link, kind: str, work: Work, base: int, of: str, how: str) -> Row:
    name, where = f"more-{kind}", ""
    if link != "embedded":
        name, where, how = f"host-{name}", " on a host process", f"As `{name}`, over a Unix socket."
    less, more = (partial(work, link, count) for count in (base, base * FACTOR))
    once = Peer(f"{base:,} {of}", AtMost(FACTOR), {"": less}, same_work=False)
    return Row(name, f"{base * FACTOR:,} {of}{where}", how, more, (once,))


LINKS: list[Link] = ["embedded", "unix"]
ROWS = [tenfold(link, *kind) for link in LINKS for kind in KINDS]
