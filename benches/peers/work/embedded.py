"""Small calls within one process, against JAX's own ways to reach stateful Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from peers.rows import Contender, Faster, Measure, Peer, Row
from peers.timing import Timed
from peers.work.counter import Counter, counts, guest_call, guest_counter, guest_life

STEPS = 1000


def colocated_counter(jitted: bool) -> tuple[Any, Any]:
    """A colocated class, and a 1 on its device: such a class takes and returns only JAX arrays."""
    import jax
    from jax.experimental import colocated_python

    # Small programs then run on the caller's thread.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    (device,) = colocated_python.colocated_cpu_devices(jax.devices()[:1])

    class InPython(Counter):
        def add(self, amount: Any) -> Any:
            return jax.device_put(np.int32(super().add(int(amount))), amount.sharding)

    class InJax:
        def __init__(self) -> None:
            self.total: Any = np.int32(0)

        def add(self, amount: Any) -> Any:
            # `jnp.add` is jitted already, and this skips the wrappers of `+`.
            self.total = jax.numpy.add(self.total, amount)
            return self.total

    wrapped = colocated_python.colocated_python_class(InJax if jitted else InPython)
    return wrapped, jax.device_put(np.int32(1), device)


def specialized_add(counter: Any, one: Any) -> Any:
    import jax

    spec = jax.ShapeDtypeStruct(one.shape, one.dtype, sharding=one.sharding)
    return counter.add.specialize(
        in_specs=((spec,), {}), out_specs_fn=lambda amount: amount, devices=list(one.devices())
    )


@contextmanager
def colocated_call(jitted: bool) -> Iterator[Measure]:
    counter_class, one = colocated_counter(jitted)
    counter = counter_class()
    add = specialized_add(counter, one)
    yield Timed(lambda: add(one).block_until_ready(), counts)


@contextmanager
def colocated_life(jitted: bool, specialized: bool) -> Iterator[Measure]:
    counter_class, one = colocated_counter(jitted)

    def live() -> Any:
        counter = counter_class()
        add = specialized_add(counter, one) if specialized else counter.add
        return add(one).block_until_ready()

    yield Timed(live, lambda total, _: total == 1)


@contextmanager
def guest_scan() -> Iterator[Measure]:
    with guest_counter("embedded") as counter:
        functions = counter.xla()
        yield timed_scan(functions.add, functions.handle)


@contextmanager
def callback_scan(ordered: bool) -> Iterator[Measure]:
    import jax
    from jax.experimental import io_callback

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    counter, spec = Counter(), jax.ShapeDtypeStruct((), np.int32)

    def add(amount: Any) -> np.int32:
        return np.int32(counter.add(int(amount)))

    yield timed_scan(
        lambda _, amount: (None, io_callback(add, spec, amount, ordered=ordered)), None
    )


def timed_scan(step: Any, carry: Any) -> Measure:
    import jax

    ones = jax.numpy.ones(STEPS, np.int32)
    scan = jax.jit(partial(jax.lax.scan, step))

    def is_right(totals: Any, calls: int) -> bool:
        return np.array_equal(totals, np.arange(calls - STEPS, calls) + 1)

    return Timed(lambda: scan(carry, ones)[1].block_until_ready(), is_right, STEPS)


TOTALS = {"total in Python": False, "total in JAX": True}
CALLS: dict[str, Contender] = {name: partial(colocated_call, it) for name, it in TOTALS.items()}
LIVES: dict[str, Contender] = {
    name + ", specialized" * specialized: partial(colocated_life, jitted, specialized)
    for name, jitted in TOTALS.items()
    for specialized in (False, True)
}

ROWS = [
    Row(
        "call",
        "`counter.add`, embedded",
        "A blocking call on one device. JAX's method is specialized with its specs and devices, "
        "its argument is on the device already, and its dispatch is synchronous.",
        partial(guest_call, "embedded"),
        (Peer("JAX's colocated Python", Faster(15), CALLS),),
    ),
    Row(
        "scan",
        "`counter.add` inside `lax.scan`",
        f"One step of a jitted scan of {STEPS:,}, on one CPU device.",
        guest_scan,
        (
            Peer(
                "`io_callback`",
                Faster(15),
                {
                    "ordered": partial(callback_scan, True),
                    "unordered": partial(callback_scan, False),
                },
            ),
        ),
    ),
    Row(
        "create",
        "create, call and remove",
        "A new counter of a class that is loaded already, and one `add`. Alongside waits for the "
        "removal, and JAX's object is only dropped.",
        partial(guest_life, "embedded"),
        (Peer("JAX's colocated Python", Faster(25), LIVES),),
    ),
]
