"""Jitted calls on one device."""

import dataclasses
import gc
import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ShapeDtypeStruct, lax

import alongside


@pytest.fixture
def counter(cluster):
    return cluster.load("example:counter").Counter(5).on(cluster.devices[0])


@pytest.fixture
def mirror(cluster, guest):
    return cluster.load(guest("mirror")).Mirror().on(cluster.devices[0])


def test_a_scan_of_a_thousand_steps_gives_the_right_sequence(counter):
    fns = counter.xla()
    _, totals = lax.scan(fns.add, fns.handle, jnp.arange(1000))
    np.testing.assert_array_equal(totals, 5 + np.cumsum(np.arange(1000)))


def test_the_tuple_has_the_handle_and_then_the_methods(counter):
    handle, add = fns = counter.xla()
    assert fns._fields == ("handle", "add")
    assert str(inspect.signature(add)) == "(handle, /, amount)"
    after, total = jax.jit(add)(handle, amount=1)
    assert (total.shape, total.dtype, total) == ((), np.int32, 6)
    np.testing.assert_array_equal(after, handle)


def test_a_function_also_works_without_jit(counter):
    handle, add = counter.xla()
    assert add(handle, 1)[1] == 6
    with jax.disable_jit():
        assert add(handle, 1)[1] == 7


def test_calls_in_loops_and_branches_keep_their_order(probe, cluster):
    obj = probe.Probe("order").on(cluster.devices[1])
    fns = obj.xla()

    def push(handle, entry):
        return fns.push(handle, entry)[0]

    @jax.jit
    def program(handle, taken):
        handle = lax.fori_loop(0, 3, lambda i, handle: push(handle, i), handle)
        handle = lax.cond(taken, lambda it: push(it, 10), lambda it: push(it, 20), handle)
        handle = lax.cond(~taken, lambda it: push(it, 30), lambda it: it, handle)
        start = fns.push(handle, 40)
        return lax.while_loop(lambda it: it[1] < 7, lambda it: fns.push(it[0], it[1]), start)[0]

    program(fns.handle, True).block_until_ready()
    obj.push(99)
    assert obj.log() == [0, 1, 2, 10, 40, 5, 6, 99]


def test_a_call_is_made_even_if_nothing_uses_its_result(counter):
    fns = counter.xla()
    jax.jit(lambda handle: fns.add(handle, 1) and None)(fns.handle)
    jax.effects_barrier()
    assert counter.add(0) == 6


def test_a_second_object_of_the_class_needs_no_recompilation(cluster, counter):
    first = counter.xla()
    jax.jit(first.add)(first.handle, 1)
    compiled = []

    def listen(event, *_, **__):
        compiled.extend([event] if "mlir" in event or "backend_compile" in event else [])

    with alongside.Cluster.local(devices=3) as other:
        second = other.load("example:counter").Counter(100).on(other.devices[2]).xla()
        assert second.add is first.add
        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            total = jax.jit(second.add)(second.handle, 1)[1].item()
            assert (total, compiled) == (101, [])
            jax.jit(second.add)(second.handle, np.int8(1))[0].block_until_ready()
            assert compiled
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)
        assert [it.device.id for it in other.instances()] == [2]
    assert counter.add(0) == 6


def test_every_scalar_type_comes_back_as_it_went_with_x64(mirror):
    fns = mirror.xla()
    value = {
        "flag": True,
        "unsigned": (255, 65535, 2**32 - 1, np.uint64(2**64 - 1)),
        "signed": (-128, -32768, -(2**31), -(2**63)),
        "single": 0.5,
        "double": 1e300,
    }
    with jax.enable_x64():
        _, back = jax.jit(fns.scalars)(fns.handle, value)
        assert jax.tree.map(lambda it: it.item(), back) == mirror.scalars(value)
    assert [it.dtype.name for it in jax.tree.leaves(back)] == [
        "bool",
        *(f"{kind}{bits}" for kind in ("uint", "int") for bits in (8, 16, 32, 64)),
        "float32",
        "float64",
    ]


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "float16", "bfloat16", "float32", "complex64"]
)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5), (300, 200)])
def test_a_tensor_comes_back_as_it_went(mirror, dtype, shape):
    x = (np.arange(np.prod(shape)) % 7).reshape(shape).astype(jnp.dtype(dtype))
    fns = mirror.xla(tensor=lambda x: x)
    _, y = jax.jit(lambda handle, x: fns.tensor(handle, x.T))(fns.handle, x)
    np.testing.assert_array_equal(y, x.T, strict=True)


def test_a_record_takes_its_specs_by_field(mirror):
    rows, key = jnp.ones((2, 3)), jax.random.key(7)
    fns = mirror.xla(batch={"labels": ShapeDtypeStruct((2,), np.uint32), "rows": rows})
    _, back = jax.jit(fns.batch)(fns.handle, {"rows": rows, "step_count": 4, "labels": key})
    assert back._fields == ("rows", "step_count", "labels")
    assert (back.rows.shape, back.step_count, back.labels.tolist()) == ((2, 3), 4, [0, 7])
    assert jax.jit(fns.batch)(fns.handle, back)[1].step_count == 4


def test_lists_of_numbers_are_vectors_and_no_result_is_none(cluster, mirror):
    fns = mirror.xla(bytes=ShapeDtypeStruct((3,), np.uint8))
    for given in (jnp.array([1, 2, 255]), np.uint8([1, 2, 255]), [1, 2, 255], b"\x01\x02\xff"):
        assert fns.bytes(fns.handle, given)[1].tolist() == [1, 2, 255]
    moments = cluster.load("example:moments").Moments().on(cluster.devices[0])
    fns = moments.xla(mean=ShapeDtypeStruct((2,), np.float64))
    handle, nothing = jax.jit(fns.update)(fns.handle, jnp.array([[1.0, 10.0], [3.0, 20.0]]))
    assert nothing is None
    assert jax.jit(fns.mean)(handle)[1].tolist() == [2, 15]


def test_without_x64_wide_numbers_are_converted_and_constants_stay_exact(mirror):
    fns = mirror.xla()
    _, shifted = jax.jit(fns.shifted)(fns.handle, 1, 31)
    assert (shifted.dtype, shifted.item()) == (np.uint32, 2**31)
    _, root = jax.jit(lambda handle: fns.power(handle, 1 + 1e-9, 10**9))(fns.handle)
    assert (root.dtype, root.item()) == (np.float32, pytest.approx(np.e))


def test_a_guest_keeps_the_subnormal_numbers_that_xla_flushes(mirror):
    fns = mirror.xla()
    eager = mirror.product(2.0**-100, 2.0**-40)
    assert eager == 2.0**-140
    assert np.asarray(jax.jit(fns.product)(fns.handle, 2.0**-100, 2.0**-40)[1]).item() == eager


def test_an_object_given_to_xla_lives_until_it_is_closed(cluster):
    fns = cluster.load("example:counter").Counter(5).on(cluster.devices[0]).xla()
    assert [fns.add(fns.handle, 1)[1] for _ in range(2)] == [6, 7]
    assert len(cluster.instances()) == 1


def test_a_call_that_needs_no_gradient_can_be_in_a_differentiated_function(counter):
    fns = counter.xla()

    def loss(x):
        return x * fns.add(fns.handle, jnp.int32(lax.stop_gradient(x)))[1]

    assert jax.grad(loss)(2.0) == 7
    assert counter.add(0) == 7


def test_closing_an_object_leaves_nothing_of_it_behind(cluster, eventually):
    before = cluster.usage().objects
    with cluster.load("example:counter").Counter(0).on(cluster.devices[0]) as counter:
        fns = counter.xla()
        assert fns.add(fns.handle, 1)[1] == 1
    del counter
    gc.collect()
    eventually(lambda: cluster.usage().objects == before and not cluster.usage().components)


def test_the_whole_tuple_can_be_an_argument_and_is_traced_once_for_a_class(cluster, counter):
    traces = []

    @jax.jit
    def program(fns):
        traces.append(fns)
        return fns.add(fns.handle, 1)[1]

    objects = [type(counter)(start).on(cluster.devices[0]) for start in (10, 20)]
    assert [program(it.xla()) for it in objects] == [11, 21]
    assert len(traces) == 1


def test_a_constant_may_have_any_byte_order(mirror):
    fns = mirror.xla(tensor=lambda x: x)
    assert fns.tensor(fns.handle, np.array([1, 2], ">f4"))[1].tolist() == [1, 2]


def test_a_random_key_serves_as_a_spec_for_its_data(mirror):
    key = jax.random.key(7)
    fns = mirror.xla(tensor=key)
    _, data = jax.jit(fns.tensor.specialize(in_specs=key))(fns.handle, key)
    np.testing.assert_array_equal(data, jax.random.key_data(key))


@dataclasses.dataclass
class Batch:
    labels: object
    stepCount: object
    rows: object


@pytest.mark.parametrize("form", [vars, lambda batch: batch], ids=["dict", "dataclass"])
def test_names_and_records_follow_the_rules_of_an_eager_call(mirror, form):
    rows, labels = jnp.ones((2, 3)), jnp.arange(2)
    fns = mirror.xla(batch={"Labels": labels, "Rows": rows})

    @jax.jit
    def program(handle, rows, step):
        return fns.batch(handle, Value=form(Batch(labels, step, rows)))[1]

    eager = mirror.batch(Value=form(Batch(labels, 4, rows)))
    for jitted, expected in zip(program(fns.handle, rows, 4), eager, strict=True):
        np.testing.assert_array_equal(jitted, expected)


def test_bytes_serve_as_a_tuple_of_numbers_as_in_an_eager_call(mirror):
    value = {"flag": True, "unsigned": b"1234", "signed": (5, 6, 7, 8), "single": 0.5, "double": 2}
    fns = mirror.xla()
    assert fns.scalars(fns.handle, value)[1] == mirror.scalars(value)


def test_per_device_records_may_list_their_fields_in_different_orders(cluster, guest):
    mirror = cluster.load(guest("mirror")).Mirror().on(cluster.devices[:2])
    first = {
        "flag": True,
        "unsigned": (1, 2, 3, 4),
        "signed": (5, 6, 7, 8),
        "single": 0.5,
        "double": 2.0,
    }
    second = dict(
        reversed({**first, "flag": False, "single": 1.5, "signed": (-1, -2, -3, -4)}.items())
    )
    fns, value = mirror.xla(), alongside.per_device([first, second])
    stacked = fns.scalars(fns.handle, value)[1]
    for index, eager in enumerate(mirror.scalars(value)):
        assert [leaf[index] for leaf in jax.tree.leaves(stacked)] == jax.tree.leaves(eager)
