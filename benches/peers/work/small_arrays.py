"""A small `jax.Array`, through a guest or a colocated Python function and back to JAX."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

import alongside
from peers.rows import Contender, Faster, Measure, Peer, Row
from peers.timing import Timed

VALUES = np.arange(64, dtype=np.float32)


def small_array(devices: int) -> Any:
    import jax

    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    where = jax.NamedSharding(mesh, jax.P("x")) if devices > 1 else jax.devices()[0]
    return jax.device_put(VALUES, where)


def timed_trip(there_and_back: Callable[[Any], Any], array: Any) -> Measure:
    return Timed(
        lambda: there_and_back(array).block_until_ready(),
        lambda back, _: back.sharding == array.sharding and np.array_equal(back, VALUES),
    )


@contextmanager
def guest_trip(devices: int) -> Iterator[Measure]:
    import jax

    array = small_array(devices)
    with alongside.Cluster.beside(jax.devices()) as cluster:
        copy = cluster.load("example:copy").copy
        yield timed_trip(lambda array: copy(array).to_jax(), array)


@contextmanager
def colocated_trip(devices: int, jitted: bool) -> Iterator[Measure]:
    import jax
    from jax.experimental import colocated_python

    array = small_array(devices)

    def in_numpy(array: Any) -> Any:
        copied = np.array(array)
        return jax.make_array_from_callback(array.shape, array.sharding, copied.__getitem__)

    copy = jax.jit(lambda array: array.copy()) if jitted else in_numpy
    function = colocated_python.colocated_python(lambda array: copy(array))
    spec = jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=array.sharding)
    specialized = function.specialize(in_specs=((spec,), {}), out_specs_fn=lambda array: array)
    yield timed_trip(specialized, array)


def row(name: str, where: str, devices: int, method: str) -> Row:
    settings: dict[str, Contender] = {
        "copying in NumPy": partial(colocated_trip, devices, False),
        "copying in `jax.jit`": partial(colocated_trip, devices, True),
    }
    return Row(
        name,
        f"a small `jax.Array` through `copy` and back, on {where}",
        method,
        partial(guest_trip, devices),
        (Peer("JAX's colocated Python", Faster(2), settings),),
    )


ROWS = [
    row(
        "jax-small",
        "1 device",
        1,
        f"`copy(x).to_jax()` of {VALUES.size} `float32`. JAX's function is specialized, and its "
        "dispatch is synchronous.",
    ),
    row("jax-small-4", "4 devices", 4, "The same, with the array split over four CPU devices."),
]
