"""`counter.add`, as Alongside calls it and as the peers' Python does it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from peers.rows import Measure
from peers.services import Link, cluster_over
from peers.timing import Timed


class Counter:
    def __init__(self) -> None:
        self.total = 0

    def add(self, amount: int) -> int:
        self.total += amount
        return self.total


def counts(total: Any, calls: int) -> bool:
    return int(total) == calls


@contextmanager
def guest_counter(link: Link) -> Iterator[Any]:
    with cluster_over(link) as cluster:
        yield cluster.load("example:counter").Counter(0).on(cluster.devices[0])


@contextmanager
def guest_call(link: Link) -> Iterator[Measure]:
    with guest_counter(link) as counter:
        yield Timed(lambda: counter.add(1), counts)


@contextmanager
def guest_life(link: Link) -> Iterator[Measure]:
    with cluster_over(link) as cluster:
        counter_class, (device,) = cluster.load("example:counter").Counter, cluster.devices

        def live() -> Any:
            with counter_class(0).on(device) as counter:
                return counter.add(1)

        yield Timed(live, lambda total, _: total == 1 and not cluster.instances())
