"""Calls inside `shard_map`, under `grad`, and eager ones while JAX traces."""

import contextlib
import re
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

import alongside


def square_mesh(kind=AxisType.Auto):
    return jax.make_mesh((2, 2), ("x", "y"), (kind, kind), devices=jax.devices()[:4])


def refused(text):
    return pytest.raises(alongside.InvalidArgumentError, match=re.escape(text))


@pytest.mark.parametrize("check_vma", [True, False])
@pytest.mark.parametrize("compiled", [jax.jit, lambda f: f], ids=["jit", "eager"])
def test_inside_shard_map_each_device_calls_its_own_instance(cluster, check_vma, compiled):
    counter = cluster.load("example:counter").Counter(10).on(cluster.devices)
    fns = counter.xla()

    def body(handle, amount):
        handle, _ = fns.add(handle, amount[0])
        handle, total = fns.add(handle, alongside.per_device([100, 200, 300, 400]))
        return handle, total[None], lax.psum(total, ("x", "y"))

    specs = {"in_specs": (P(), P(("x", "y"))), "out_specs": (P(), P(("x", "y")), P())}
    mapped = jax.shard_map(body, mesh=square_mesh(), check_vma=check_vma, **specs)
    _, totals, everything = compiled(mapped)(fns.handle, jnp.arange(4))
    assert totals.tolist() == counter.add(0) == [110, 211, 312, 413]
    assert everything == 1046


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_inside_shard_map_arrays_are_each_devices_own(beside, guest, kind):
    mesh, split = square_mesh(kind), P("y", "x")
    x = jax.device_put(jnp.arange(24.0).reshape(4, 6), jax.NamedSharding(mesh, split))
    trees = beside.load(guest("trees")).Trees().on(mesh).xla(scale=lambda tree: tree)
    # A spec with a sharding serves inside and outside.
    mirror = beside.load(guest("mirror")).Mirror().on(mesh).xla(tensor=x)

    def factor():
        return lax.axis_index(("x", "y")).astype(np.float32)

    def through_guests(part):
        def step(carry, _):
            return trees.scale(*carry, factor()), None

        (_, tree), _ = lax.scan(step, (trees.handle, {"a": part, "b": part[0]}), length=2)
        return mirror.tensor(mirror.handle, tree["a"] + tree["b"])[1]

    def in_jax(part):
        return (part + part[0]) * factor() ** 2

    got, wanted = (
        jax.jit(jax.shard_map(body, mesh=mesh, in_specs=split, out_specs=split))(x)
        for body in (through_guests, in_jax)
    )
    np.testing.assert_array_equal(got, wanted)


def test_inside_pmap_each_device_calls_its_own_instance(cluster):
    counter = cluster.load("example:counter").Counter(10).on(cluster.devices)
    fns = counter.xla()
    totals = jax.pmap(lambda amount: fns.add(fns.handle, amount)[1])(jnp.arange(4))
    assert totals.tolist() == counter.add(0) == [10, 11, 12, 13]


def test_a_mesh_of_one_device_takes_an_object_on_one(cluster):
    counter = cluster.load("example:counter").Counter(0)
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("x",))
    for total, where in enumerate([cluster.devices[0], cluster.devices[:1]], 1):
        fns = counter.on(where).xla()
        body = jax.shard_map(
            lambda x, fns=fns: x * fns.add(fns.handle, 1)[1],
            mesh=mesh,
            in_specs=P("x"),
            out_specs=P("x"),
        )
        assert jax.jit(body)(jnp.ones(2)).tolist() == [total, total]


def test_a_shard_map_that_does_not_suit_the_object_is_refused(cluster):
    def call(where, **options):
        fns = cluster.load("example:counter").Counter(0).on(where).xla()
        body = jax.shard_map(
            lambda: fns.add(fns.handle, 1)[1],
            mesh=square_mesh(),
            in_specs=(),
            out_specs=P(),
            **options,
        )
        jax.eval_shape(body)

    with refused("each of the mesh's 4 devices calls its own instance, but the object is on 1"):
        call(cluster.devices[0])
    with refused("all axes of the mesh must be manual"):
        call(cluster.devices, axis_names={"x"})
    with pytest.raises(ValueError, match="replication"):  # JAX knows that results may differ.
        call(cluster.devices)


def scan(step):
    return lambda w: lax.scan(lambda s, i: (step(w, s, i), None), w, jnp.arange(4))[0]


LOOPS = {
    "same at each step": lambda add: scan(lambda w, s, i: s + w * add(1)),
    "result unused": lambda add: scan(lambda w, s, i: (add(i), s * w)[1]),
    "same and unused": lambda add: scan(lambda w, s, i: (add(1), s * w)[1]),
    "in a jit": lambda add: scan(lambda w, s, i: s + w * jax.jit(add)(1)),
    "in a cond": lambda add: scan(
        lambda w, s, i: s + w * lax.cond(True, lambda: add(1), lambda: 0)
    ),
    "nested": lambda add: scan(lambda w, s, i: s + scan(lambda w, s, i: s + w * add(1))(w)),
    "fori_loop": lambda add: lambda w: lax.fori_loop(0, 4, lambda i, s: s + w * add(1), w),
    "map": lambda add: lambda w: lax.map(lambda i: w * add(1), jnp.arange(4)).sum(),
}
TRANSFORMS = {
    "jit of grad": lambda f: jax.jit(jax.value_and_grad(f)),
    "grad of jit": lambda f: jax.value_and_grad(jax.jit(f)),
    "second order": lambda f: jax.value_and_grad(jax.grad(f)),
    "linearize": lambda f: lambda w: (lambda y, line: (y, line(1.0)))(*jax.linearize(f, w)),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_differentiated_loop_makes_every_call_once(cluster, loop, transform):
    counter = cluster.load("example:counter").Counter(0).on(cluster.devices[0])
    fns = counter.xla()
    got = jax.block_until_ready(transform(loop(lambda amount: fns.add(fns.handle, amount)[1]))(1.5))
    jax.effects_barrier()

    totals = [0]

    def in_python(amount):
        totals.append(totals[-1] + int(amount))
        return totals[-1]

    with jax.disable_jit():
        wanted = transform(loop(in_python))(1.5)
    assert (got, counter.add(0)) == (wanted, totals[-1])


def test_a_while_loop_is_refused_where_jax_would_run_its_calls_twice(cluster):
    counter = cluster.load("example:counter").Counter(0).on(cluster.devices[0])
    fns = counter.xla()

    def loop(w, add=lambda: fns.add(fns.handle, 1)[1]):
        return lax.while_loop(lambda s: s[0] < 4, lambda s: (s[0] + 1, s[1] + w * add()), (0, w))[1]

    with refused("counter.add: JAX would make this call again to linearize its `while_loop`"):
        jax.linearize(loop, 1.0)
    assert jax.jvp(loop, (1.0,), (1.0,)) == (11, 11)
    assert jax.grad(lambda w: w * loop(lax.stop_gradient(w)))(1.0) == 1 + 5 + 6 + 7 + 8
    assert counter.add(0) == 8
    assert jax.linearize(lambda w: loop(w, lambda: 2), 1.0)[1](1.0) == 9


@contextlib.contextmanager
def no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


def test_an_eager_call_while_tracing_warns_that_it_runs_once(cluster):
    counter = cluster.load("example:counter").Counter(0).on(cluster.devices[0])
    envs = alongside.gym.VectorEnv("example:cartpole", num_envs=2)
    for name, traced in [
        ("counter.add", lambda: jax.jit(lambda: counter.add(1))()),
        ("counter.add", lambda: jax.jit(lambda: counter.add.submit(1).result())()),
        ("counter.add", lambda: jax.jit(jax.grad(lambda w: w * counter.add(1)))(1.0)),
        ("counter.add", lambda: lax.fori_loop(0, 3, lambda _, s: s + counter.add(1), 0)),
        ("batch.reset", lambda: jax.jit(lambda: envs.reset()[0])()),
    ]:
        with pytest.warns(UserWarning, match="was called while JAX was tracing") as caught:
            traced()
        assert (str(caught[0].message).split()[0], caught[0].filename) == (name, __file__)
    envs.close()

    def on_purpose():
        with jax.ensure_compile_time_eval():
            return counter.add(1)

    with no_warning():
        assert jax.jit(on_purpose)() == 5
        assert jax.grad(lambda w: w * counter.add(1))(1.0) == 6
        assert counter.add(0) == 6
