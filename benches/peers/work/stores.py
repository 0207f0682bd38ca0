"""A large object, from an S3 server on loopback. Each contender has a server of its own."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

from peers.rows import AtMost, Measure, Peer, Row
from peers.timing import Timed

SIZE_BYTES = 256 << 20
BLOCK_BYTES = 8 << 20
BUCKET, KEY = "bench", "large"

Summary = tuple[int, bytes]
"""How many bytes were read, and the last eight."""


@contextmanager
def served() -> Iterator[Callable[[Callable[[], Summary]], Measure]]:
    import s3_server

    contents = np.random.default_rng(0).bytes(SIZE_BYTES)
    expected = SIZE_BYTES, contents[-8:]
    with s3_server.serve(BUCKET) as server:
        server.put(f"{BUCKET}/{KEY}", contents)
        os.environ.update(server.environment())
        yield lambda read: Timed(read, lambda found, _: tuple(found) == expected)


@contextmanager
def guest() -> Iterator[Measure]:
    import alongside
    from file_reader import read_file

    with served() as timed, alongside.Cluster.local(devices=1) as cluster:
        read = cluster.load(read_file).options(read_dirs={"/data": f"s3://{BUCKET}"})
        yield timed(partial(read.on(cluster.devices[0]), f"/data/{KEY}"))


@contextmanager
def library(at_once: int) -> Iterator[Measure]:
    from obstore.store import S3Store  # type: ignore[import-not-found]

    with served() as timed, ThreadPoolExecutor(at_once) as pool:
        endpoint = os.environ["AWS_ENDPOINT_URL"]
        store = S3Store(BUCKET, endpoint=endpoint, client_options={"allow_http": True})

        def read(start: int, end: int) -> Summary:
            total, last = 0, b""
            for piece in store.get(KEY, options={"range": (start, end)}).stream(1 << 20):
                total, last = total + len(piece), (last + bytes(memoryview(piece)[-8:]))[-8:]
            return total, last

        def read_all() -> Summary:
            step = BLOCK_BYTES if at_once > 1 else SIZE_BYTES
            parts = list(pool.map(lambda at: read(at, at + step), range(0, SIZE_BYTES, step)))
            return sum(total for total, _ in parts), parts[-1][1]

        yield timed(read_all)


ROWS = [
    Row(
        "store-read",
        "256 MiB from an S3 server",
        "A Python guest reads a file under a URL, 1 MiB at a time. The peer is the same crate "
        "through its binding `obstore`. The server is SeaweedFS, on loopback and the same cores.",
        guest,
        (
            Peer(
                "`object_store` alone",
                AtMost(1.43),
                {"one request": partial(library, 1), "four at once": partial(library, 4)},
            ),
        ),
    )
]
