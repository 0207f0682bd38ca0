"""A large array, from NumPy or JAX to a guest or an actor and back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import alongside
from peers.rows import AtMost, Faster, Measure, Peer, Row
from peers.services import Link, cluster_over, ray_actor, ray_graph
from peers.timing import Timed

SIZE_BYTES = 16 << 20

Floats = NDArray[np.float32]


def timed_trip(there_and_back: Callable[[Floats], Any], size_bytes: int = SIZE_BYTES) -> Measure:
    array = np.random.default_rng(0).random(size_bytes // 4, np.float32)

    def trip() -> Any:
        # No answer that was kept from an earlier call is right.
        array[0] += 1
        return there_and_back(array)

    return Timed(trip, lambda back, _: np.array_equal(back, array))


@contextmanager
def guest_trip(link: Link, size_bytes: int = SIZE_BYTES) -> Iterator[Measure]:
    with cluster_over(link) as cluster:
        copy = cluster.load("example:copy").copy.on(cluster.devices[0])
        yield timed_trip(lambda array: np.asarray(copy(array)), size_bytes)


@contextmanager
def jax_trip() -> Iterator[Measure]:
    import jax

    array = jax.random.uniform(jax.random.key(0), (SIZE_BYTES // 4,))
    with alongside.Cluster.beside(jax.devices()[:1]) as cluster:
        copy = cluster.load("example:copy").copy
        yield Timed(
            lambda: copy(array).to_jax().block_until_ready(),
            lambda back, _: np.array_equal(back, array),
        )


@contextmanager
def plain_copy() -> Iterator[Measure]:
    warm = np.ones(SIZE_BYTES // 4, np.float32)

    def copy(array: Floats) -> Floats:
        np.copyto(warm, array)
        return warm

    yield timed_trip(copy)


class Mirror:
    def __init__(self) -> None:
        self._warm = np.ones(SIZE_BYTES // 4, np.float32)

    def reflect(self, array: Floats) -> Floats:
        np.copyto(self._warm, array)
        return self._warm


@contextmanager
def actor_trip() -> Iterator[Measure]:
    import ray

    with ray_actor(Mirror) as mirror:
        yield timed_trip(lambda array: ray.get(mirror.reflect.remote(array)))


@contextmanager
def graph_trip() -> Iterator[Measure]:
    options = {"_max_inflight_executions": 2, "_buffer_size_bytes": SIZE_BYTES + 4096}
    with ray_actor(Mirror) as mirror, ray_graph(mirror.reflect, **options) as graph:
        yield timed_trip(lambda array: graph.execute(array).get())


ROWS = [
    Row(
        "copy",
        "16 MiB through `copy` and back, embedded",
        "`np.asarray(copy(x))`, where `x` is a NumPy array of `float32`.",
        partial(guest_trip, "embedded"),
        (Peer("a warm `np.copyto`", AtMost(2.5), {"": plain_copy}),),
    ),
    Row(
        "jax-copy",
        "16 MiB from and to a `jax.Array`, embedded",
        "`copy(x).to_jax()`, where `x` is on JAX's CPU device.",
        jax_trip,
        (Peer("a warm `np.copyto`", AtMost(2.5), {"": plain_copy}),),
    ),
    Row(
        "host-copy",
        "16 MiB through a host process",
        "As `copy`, over a Unix socket. Ray's actor copies its argument into a warm array, as the "
        "guest does, and returns that.",
        partial(guest_trip, "unix"),
        (
            Peer("a warm `np.copyto`", AtMost(4), {"": plain_copy}),
            Peer("Ray's actors", Faster(1), {"": actor_trip}),
            Peer("Ray's compiled graph", Faster(1), {"": graph_trip}),
        ),
    ),
]
