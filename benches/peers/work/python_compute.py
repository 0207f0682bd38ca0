"""Python and NumPy in a guest, against the same class in a native interpreter."""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy_kernels
import python_kernels
from alongside._packages import changes, toolchain
from peers.rows import AtMost, Measure, Peer, Row
from peers.services import cluster_over
from peers.timing import Timed

# Calls the method for each line that it reads.
_SERVER = """
import importlib, sys
method = getattr(importlib.import_module(sys.argv[1]).Kernels(), sys.argv[2])
for _ in sys.stdin:
    print(method(), flush=True)
"""


def checked(call: Callable[[], float], kernels: type, name: str) -> Measure:
    expected = getattr(kernels(), name)()
    return Timed(call, lambda result, _: math.isclose(result, expected, rel_tol=1e-12))


@contextmanager
def sandboxed(kernels: type, name: str) -> Iterator[Measure]:
    with cluster_over("embedded") as cluster:
        guest = cluster.load(kernels)().on(cluster.devices[0])
        yield checked(getattr(guest, name), kernels, name)


@contextmanager
def unsandboxed(python: Callable[[], Path], kernels: type, name: str) -> Iterator[Measure]:
    with subprocess.Popen(
        [python(), "-c", _SERVER, kernels.__module__, name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    ) as process:

        def call() -> float:
            assert process.stdin is not None
            assert process.stdout is not None
            os.write(process.stdin.fileno(), b"\n")
            return float(process.stdout.readline())

        yield checked(call, kernels, name)


def guests_version() -> Path:
    """conda-forge's CPython 3.14, which `alongside packages add` has installed."""
    return toolchain.fetch(changes.home()).python


def this_python() -> Path:
    return Path(sys.executable)


def python_row(name: str, method: str) -> Row:
    native = partial(unsandboxed, guests_version, python_kernels.Kernels, name)
    return Row(
        f"python-{name}",
        f"pure Python: {name}",
        method,
        partial(sandboxed, python_kernels.Kernels, name),
        (Peer("native CPython 3.14", AtMost(2.5), {"": native}),),
    )


def numpy_row(name: str, work: str, method: str, target: AtMost | None) -> Row:
    native = partial(unsandboxed, this_python, numpy_kernels.Kernels, name)
    return Row(
        f"numpy-{name}",
        f"{work}, in a guest",
        method,
        partial(sandboxed, numpy_kernels.Kernels, name),
        (Peer("native NumPy on one thread", target, {"": native}),),
    )


ROWS = [
    python_row(
        "loops",
        "200,000 turns of integer arithmetic. The native side is conda-forge's build, and is "
        "called through a pipe.",
    ),
    python_row("calls", "The 24th Fibonacci number, by recursion."),
    python_row("dicts", "100,000 counts into a dict of 1,000 integers."),
    python_row("floats", "200,000 turns of floating-point arithmetic."),
    python_row("text", "50,000 numbers are formatted, joined, edited, split and sorted."),
    numpy_row(
        "matmul",
        "a product of 256 by 256 matrices",
        "`float64`. The native side is NumPy's wheel, with its OpenBLAS.",
        AtMost(10),
    ),
    numpy_row("sort", "sorting 262,144 numbers", "`np.sort` of random `float64`.", AtMost(10)),
    numpy_row("add", "adding 262,144 numbers", "Two arrays of `float64`.", None),
    numpy_row("exp", "`exp` of 262,144 numbers", "An array of `float64`.", None),
]
