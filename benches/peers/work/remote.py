"""Small calls to another process on this machine."""

import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from peers.rows import AtMost, Faster, Measure, Peer, Row
from peers.services import ray_actor, ray_graph
from peers.timing import Timed
from peers.work.counter import Counter, counts, guest_call, guest_counter, guest_life

PIPELINED = 1000
MESSAGE = bytes(range(32))


@contextmanager
def actor_call() -> Iterator[Measure]:
    import ray

    with ray_actor(Counter) as counter:
        add = counter.add
        yield Timed(lambda: ray.get(add.remote(1)), counts)


@contextmanager
def graph_call() -> Iterator[Measure]:
    with ray_actor(Counter) as counter, ray_graph(counter.add) as graph:
        yield Timed(lambda: graph.execute(1).get(), counts)


def echo(listener: socket.socket) -> None:
    client, _ = listener.accept()
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    while message := client.recv(256):
        client.send(message)


@contextmanager
def echo_call() -> Iterator[Measure]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("spawn").Process(target=echo, args=(listener,))
        server.start()
        with socket.create_connection(listener.getsockname()) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

            def call() -> bytes:
                client.send(MESSAGE)
                return client.recv(256)

            yield Timed(call, lambda answer, _: answer == MESSAGE)
        server.join()


def all_count(totals: list[Any], batches: int) -> bool:
    return totals == list(range((batches - 1) * PIPELINED + 1, batches * PIPELINED + 1))


@contextmanager
def guest_pipeline() -> Iterator[Measure]:
    with guest_counter("unix") as counter:

        def calls() -> list[Any]:
            futures = [counter.add.submit(1) for _ in range(PIPELINED)]
            return [future.result() for future in futures]

        yield Timed(calls, all_count)


@contextmanager
def actor_pipeline() -> Iterator[Measure]:
    import ray

    with ray_actor(Counter) as counter:
        add = counter.add
        yield Timed(lambda: ray.get([add.remote(1) for _ in range(PIPELINED)]), all_count)


@contextmanager
def graph_pipeline() -> Iterator[Measure]:
    options = {"_max_inflight_executions": PIPELINED, "_buffer_size_bytes": 1024}
    with ray_actor(Counter) as counter, ray_graph(counter.add, **options) as graph:

        def calls() -> list[Any]:
            references = [graph.execute(1) for _ in range(PIPELINED)]
            return [reference.get() for reference in references]

        yield Timed(calls, all_count)


ROWS = [
    Row(
        "host-call",
        "a call to a host process",
        "A blocking `counter.add` over a Unix socket. Here and below, Ray runs without task "
        "events, metrics, the dashboard or the forwarding of logs.",
        partial(guest_call, "unix"),
        (
            Peer("Ray's actors", Faster(25), {"": actor_call}),
            Peer("Ray's compiled graph", Faster(4), {"": graph_call}),
        ),
    ),
    Row(
        "host-create",
        "create, call and remove on a host process",
        "As `create`, over a Unix socket.",
        partial(guest_life, "unix"),
        (Peer("one call there", AtMost(6), {"": partial(guest_call, "unix")}, same_work=False),),
    ),
    Row(
        "tcp-call",
        "a call over loopback TCP",
        f"A blocking `counter.add`. The echo sends {len(MESSAGE)} bytes between two processes, on "
        "blocking sockets with `TCP_NODELAY`.",
        partial(guest_call, "tcp"),
        (Peer("a bare Python TCP echo", Faster(1), {"": echo_call}),),
    ),
    Row(
        "host-pipeline",
        f"{PIPELINED:,} pipelined calls to a host process",
        "All are submitted, and then every result is read.",
        guest_pipeline,
        (
            Peer("Ray's actors", Faster(50), {"": actor_pipeline}),
            Peer("Ray's compiled graph", Faster(50), {"": graph_pipeline}),
        ),
    ),
]
