"""CartPole's batch without the Python around it, against the same Rust outside the sandbox."""

import ctypes
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from peers import native
from peers.rows import AtMost, Measure, Peer, Row
from peers.services import cluster_over
from peers.timing import Timed
from peers.work.cartpole import STEPS, is_cartpole

# So many that the call itself costs next to nothing.
COUNT = 8192
# As in wit/environments.wit.
FRAME = np.dtype(
    [
        ("rewards", np.float32, (COUNT,)),
        ("steps", np.int32, (COUNT,)),
        ("observations", np.float32, (COUNT, 4)),
        ("terminated", np.bool_, (COUNT,)),
        ("truncated", np.bool_, (COUNT,)),
    ]
)


def timed_steps(step: Callable[[bytes], object], observe: Callable[[], bytes]) -> Measure:
    actions = np.random.default_rng(0).integers(2, size=(STEPS, COUNT), dtype=np.int32)
    upcoming = itertools.cycle([it.tobytes() for it in actions])

    def frame_after(action: bytes) -> bytes:
        step(action)
        return observe()

    def goes_on_rightly(*_: object) -> bool:
        frames = np.frombuffer(b"".join(frame_after(it.tobytes()) for it in actions), FRAME)
        return is_cartpole(actions, frames["observations"], frames["rewards"], frames["terminated"])

    return Timed(lambda: step(next(upcoming)), goes_on_rightly)


@contextmanager
def sandboxed() -> Iterator[Measure]:
    with cluster_over("embedded") as cluster:
        batch_class = cluster.load("example:cartpole").Batch
        batch = batch_class(COUNT, "next-step", []).on(cluster.devices[0])
        yield timed_steps(batch.step, batch.observe)


@contextmanager
def unsandboxed() -> Iterator[Measure]:
    library = native.library()
    batch = library.cartpole_new(COUNT)

    def observe() -> bytes:
        frame = ctypes.create_string_buffer(FRAME.itemsize)
        library.cartpole_observe(batch, frame, len(frame))
        return frame.raw

    yield timed_steps(lambda actions: library.cartpole_step(batch, actions, len(actions)), observe)


ROWS = [
    Row(
        "kernel-cartpole",
        "the CartPole kernel",
        f"The guest's own `step` of {COUNT:,} CartPoles, from bytes to bytes. Only Alongside's "
        "time includes handing the result to Python.",
        sandboxed,
        (Peer("the same Rust, native", AtMost(1.3), {"": unsandboxed}),),
    ),
]
