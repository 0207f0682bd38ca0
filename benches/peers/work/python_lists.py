"""Long lists through a Python guest and back, against pickling them."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import python_kernels
from peers.rows import AtMost, Measure, Peer, Row
from peers.services import cluster_over
from peers.timing import Timed

COUNT = 100_000


def round_trips(echo: Callable[[list[int], list[str]], Any]) -> Measure:
    lists = list(range(COUNT)), [f"word {nth}" for nth in range(COUNT)]
    return Timed(lambda: echo(*lists), lambda result, _: result == lists)


@contextmanager
def sandboxed(method: str) -> Iterator[Measure]:
    with cluster_over("embedded") as cluster:
        guest = cluster.load(python_kernels.Echo)().on(cluster.devices[0])
        yield round_trips(getattr(guest, method))


@contextmanager
def pickled() -> Iterator[Measure]:
    def one_way(value: Any) -> Any:
        return pickle.loads(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))

    yield round_trips(lambda *lists: one_way(one_way(lists)))


def row(method: str, how: str) -> Row:
    return Row(
        f"lists-{method}",
        f"{COUNT:,} integers and {COUNT:,} strings through a Python guest, {method}",
        how,
        partial(sandboxed, method),
        (Peer("pickling them there and back", AtMost(4), {"": pickled}),),
    )


ROWS = [
    row(
        "annotated",
        "An embedded method returns its `list[int]` and its `list[str]`. The other side pickles "
        "and unpickles both lists twice, once for each way, in one process.",
    ),
    row("unannotated", "The same, with no annotations."),
]
