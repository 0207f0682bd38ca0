"""The ordinary Rust of benches/kernels in the sandbox, against the same outside it."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from peers import native
from peers.rows import AtMost, Measure, Peer, Row
from peers.services import cluster_over
from peers.timing import Timed

Work = Callable[[], tuple[bytes, float]]
"""Gives a kernel's input, and its right result. It has the kernel's name."""


def hashing() -> tuple[bytes, float]:
    data = np.random.default_rng(0).bytes(1 << 20)
    return data, int.from_bytes(hashlib.sha256(data).digest()[:6], "big")


def parsing() -> tuple[bytes, float]:
    records, total = [], 0.0
    for nth, score in enumerate(np.random.default_rng(0).random(10_000).round(6).tolist()):
        name, tags = f"record number {nth}", ["red", "green", "blue"][: nth % 4]
        records.append({"id": nth, "name": name, "tags": tags, "score": score})
        total += nth + len(name) + sum(map(len, tags)) + score
    return json.dumps(records).encode(), total


def matmul() -> tuple[bytes, float]:
    # Small whole numbers, whose sums are exact.
    matrix = np.random.default_rng(0).integers(10, size=(256, 256))
    return matrix.astype("<f4").tobytes(), float((matrix @ matrix).sum())


def checked(call: Callable[[], float], expected: float) -> Measure:
    return Timed(call, lambda result, _: math.isclose(result, expected, rel_tol=1e-12))


@contextmanager
def sandboxed(work: Work) -> Iterator[Measure]:
    data, expected = work()
    with cluster_over("embedded") as cluster:
        kernels = cluster.load(os.environ["BENCH_KERNELS"]).Kernels(data).on(cluster.devices[0])
        yield checked(getattr(kernels, work.__name__), expected)


@contextmanager
def unsandboxed(work: Work) -> Iterator[Measure]:
    data, expected = work()
    library = native.library()
    kernels = library.kernels_new(data, len(data))
    yield checked(partial(getattr(library, f"kernels_{work.__name__}"), kernels), expected)


def row(work: Work, what: str, method: str) -> Row:
    native_rust = Peer("the same Rust, native", AtMost(1.3), {"": partial(unsandboxed, work)})
    return Row(f"kernel-{work.__name__}", what, method, partial(sandboxed, work), (native_rust,))


ROWS = [
    row(
        hashing,
        "SHA-256 of 1 MiB",
        "The `sha2` crate's portable code on both sides. A native program can also use the "
        "processor's instructions for SHA, and a guest cannot.",
    ),
    row(
        parsing, "parsing 10,000 records of JSON", "`serde_json` makes structs that own their text."
    ),
    row(matmul, "a product of 256 by 256 matrices", "Three plain loops over `f32`."),
]
