"""Computing in the sandbox, against the same Rust outside it: on one core, and on two."""

import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import alongside
from peers import native
from peers.rows import AtLeast, AtMost, Measure, Peer, Row, Unit
from peers.services import cluster_over
from peers.timing import Timed, require

SHAPE = (16384, 64)
CALL_SECONDS = 0.05

Table = NDArray[np.float32]


class Updater(NamedTuple):
    """Some workers, each with statistics of its own, and a table that is with them already."""

    update: Callable[[], object]
    """Has every worker take in the whole table, and waits for all."""
    states: Callable[[], list[tuple[int, list[float]]]]
    """Each worker's count and variances."""


Side = Callable[[Table, int], AbstractContextManager[Updater]]


@contextmanager
def sandboxed(table: Table, workers: int) -> Iterator[Updater]:
    with cluster_over("embedded", workers) as cluster:
        moments = cluster.load("example:moments").Moments().on(cluster.devices)
        mesh = alongside.Mesh(np.array(cluster.devices), ("workers",))
        rows = cluster.put(table, alongside.NamedSharding(mesh, alongside.P()))
        yield Updater(
            lambda: moments.update(rows),
            lambda: list(zip(moments.count(), moments.variance(), strict=True)),
        )


@contextmanager
def unsandboxed(table: Table, workers: int) -> Iterator[Updater]:
    library = native.library()
    rows = library.table_new(table.ctypes.data, *table.shape)
    first, *others = everyone = [library.moments_new() for _ in range(workers)]

    def update() -> None:
        futures = [pool.submit(library.moments_update, moments, rows) for moments in others]
        library.moments_update(first, rows)
        for future in futures:
            future.result()

    def state(moments: Any) -> tuple[int, list[float]]:
        variances = [library.moments_variance(moments, it) for it in range(table.shape[1])]
        return library.moments_count(moments), variances

    with ThreadPoolExecutor(workers) as pool:
        yield Updater(update, lambda: [state(moments) for moments in everyone])


def random_table() -> Table:
    return np.random.default_rng(0).random(SHAPE, np.float32)


def has_seen(updater: Updater, table: Table, times: int) -> bool:
    variances = table.var(axis=0, dtype=np.float64)
    return all(
        count == len(table) * times and np.allclose(found, variances)
        for count, found in updater.states()
    )


@contextmanager
def kernel(side: Side) -> Iterator[Measure]:
    table = random_table()
    with side(table, 1) as updater:
        yield Timed(updater.update, lambda _, calls: has_seen(updater, table, calls))


@contextmanager
def speed_up(side: Side) -> Iterator[Measure]:
    table = random_table()
    with side(table, 1) as trial:
        repeats = max(
            1, round(CALL_SECONDS / min(timeit.repeat(trial.update, number=1, repeat=20)))
        )
    long = np.tile(table, (repeats, 1))

    with side(long, 1) as one, side(long, 2) as two:
        calls = 0

        def measure(seconds: float) -> float:
            nonlocal calls
            alone = together = 0.0
            # An ordinary turn would hold just two calls.
            deadline = time.perf_counter() + 15 * seconds
            while time.perf_counter() < deadline:
                alone += timeit.timeit(one.update, number=1)
                together += timeit.timeit(two.update, number=1)
                calls += 1
            require(
                all(has_seen(it, table, calls * repeats) for it in (one, two)), "NumPy's moments"
            )
            return 2 * alone / together

        yield measure


ROWS = [
    Row(
        "kernel-moments",
        "the `moments` kernel",
        f"`update` with {SHAPE[0]:,} by {SHAPE[1]} `float32` that are on the device already. The "
        "native side is the guest's own source, built for the default CPU target.",
        partial(kernel, sandboxed),
        (Peer("the same Rust, native", AtMost(1.3), {"": partial(kernel, unsandboxed)}),),
    ),
    Row(
        "two-devices",
        "the speed-up of 50 ms calls from 1 device to 2",
        "`moments.update` with a table that takes each side about 50 ms. Every device or thread "
        "takes in all of it, and the speed-up is twice the time of one over the time of two.",
        partial(speed_up, sandboxed),
        (Peer("two native threads", AtLeast(0.9), {"": partial(speed_up, unsandboxed)}),),
        Unit.SPEED_UP,
    ),
]
