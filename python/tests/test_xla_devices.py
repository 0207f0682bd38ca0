"""Jitted calls on several devices, and on other hosts."""

import re
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import ShapeDtypeStruct, lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import alongside

pytestmark = pytest.mark.skipif(jax.device_count() < 4, reason="needs four of JAX's devices")

ROWS = np.arange(32, dtype=np.float32).reshape(8, 4)
KINDS = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])


@pytest.fixture(autouse=True)
def forget_failures():
    """JAX keeps each device's last program, and raises its error again at a barrier or at exit."""
    yield
    jax._src.dispatch.runtime_tokens.clear()


@pytest.fixture(params=["local", "beside", "remote", "remote beside"])
def four(request, start_host):
    """Four devices, in each way that a cluster can have them."""
    paired = jax.devices()[:4] if "beside" in request.param else None
    if "remote" in request.param:
        addresses = [start_host("--devices", 2).address for _ in range(2)]
        made = alongside.Cluster.connect(addresses, beside=paired)
    else:
        made = alongside.Cluster.beside(paired) if paired else alongside.Cluster.local(devices=4)
    with made:
        yield made


def mesh_of(kind=AxisType.Auto, **axes):
    sizes = tuple(axes.values())
    devices = np.reshape(jax.devices()[: np.prod(sizes)], sizes)
    return Mesh(devices, tuple(axes), axis_types=(kind,) * len(axes))


def on_a_mesh(handle, count=4):
    """Makes a program of scalars run on several of JAX's devices."""
    return jax.device_put(handle, NamedSharding(mesh_of(x=count), P()))


def collectives(function, *args):
    text = jax.jit(function).lower(*args).compile().as_text()
    return re.findall(r"all-gather|all-reduce|all-to-all|collective-permute", text)


@pytest.mark.parametrize("placed", [jnp.asarray, on_a_mesh], ids=["unplaced", "on a mesh"])
def test_a_scan_of_a_thousand_steps_gives_the_right_sequence_on_four(four, placed):
    starts = np.array([0, 10, 20, 30])
    counter = four.load("example:counter").Counter(alongside.per_device(starts)).on(four.devices)
    fns = counter.xla()
    _, totals = lax.scan(fns.add, placed(fns.handle), jnp.arange(1000))
    np.testing.assert_array_equal(totals, starts + np.cumsum(np.arange(1000))[:, None])
    assert counter.add(0) == totals[-1].tolist()


def test_guests_see_their_index_and_count_and_a_list_gives_a_leading_axis(four, guest):
    obj = four.load(guest("probe")).Probe("facts")
    for ids in ([3, 0, 2], [1]):
        fns = obj.on([four.devices[it] for it in ids]).xla()
        _, facts = jax.jit(fns.facts)(fns.handle)
        assert [it.tolist() for it in facts] == [ids, list(range(len(ids))), [len(ids)] * len(ids)]


def test_per_device_gives_each_its_own_traced_value(four):
    fns = four.load("example:counter").Counter(0).on(four.devices).xla()

    @jax.jit
    def program(handle):
        handle, totals = fns.add(handle, alongside.per_device([1, 2, 3, 4]))
        return fns.add(handle, alongside.per_device(totals[::-1] * 10))

    assert program(fns.handle)[1].tolist() == [41, 32, 23, 14]


@pytest.mark.parametrize("rows", [8, 7])
def test_a_tensor_is_split_along_its_first_axis(four, guest, rows):
    places = ShapeDtypeStruct((4, 2), np.uint32)
    mirror = four.load(guest("mirror")).Mirror().on(four.devices)
    fns = mirror.xla(stamp=lambda x: x, place=(places, places))
    handle, (whole, offset, _) = jax.jit(fns.place)(fns.handle, ROWS[:rows])
    assert (whole.tolist(), offset[:, 0].tolist()) == ([[rows, 4]] * 4, [0, 2, 4, 6])
    stamps = jax.jit(fns.stamp)(handle, ROWS[:rows])[1]
    assert stamps[:, 0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3][:rows]


@KINDS
def test_sharded_operands_are_used_where_they_lie_in_a_scan(beside, guest, kind):
    mesh = mesh_of(kind, x=4)
    x = jax.device_put(ROWS, NamedSharding(mesh, P("x")))
    fns = beside.load(guest("mirror")).Mirror().on(mesh).xla(stamp=lambda x: x)

    def program(handle, x):
        def step(carry, _):
            handle, stamps = fns.stamp(*carry)
            return (handle, carry[1] + stamps), None

        return lax.scan(step, (handle, x), length=3)[0]

    handle, y = jax.jit(program)(fns.handle, x)
    assert y.sharding.is_equivalent_to(x.sharding, 2)
    np.testing.assert_array_equal(y, ROWS + 3 * np.repeat(np.arange(4), 2)[:, None])
    assert collectives(program, handle, x) == []


@KINDS
@pytest.mark.parametrize("spec", [P("x", "y"), P(None, "y"), P(("y", "x")), P()])
def test_on_a_mesh_guests_see_the_places_that_eager_calls_show(beside, guest, kind, spec):
    x = jax.device_put(ROWS, NamedSharding(mesh_of(kind, x=2, y=2), spec))
    mirror = beside.load(guest("mirror")).Mirror().on(x.sharding)
    fns = mirror.xla(tensor=lambda x: x, place=[ShapeDtypeStruct((4, 2), np.uint32)] * 2)
    place, tensor = fns.place, fns.tensor
    if kind == AxisType.Auto:
        place, tensor = (it.specialize(in_specs=[x]) for it in (place, tensor))
    handle, places = jax.jit(place)(fns.handle, x)
    assert list(zip(*(it.tolist() for it in places), strict=True)) == mirror.place(x)
    y = jax.jit(tensor)(handle, x)[1]
    np.testing.assert_array_equal(y, ROWS)
    assert y.sharding.is_equivalent_to(x.sharding, 2)
    assert collectives(tensor, handle, x) == []


def test_a_cluster_may_have_more_devices_than_jax(guest):
    with alongside.Cluster.local(devices=12) as cluster:
        mesh = alongside.Mesh(np.array(cluster.devices).reshape(3, 4), ("x", "y"))
        sharding = alongside.NamedSharding(mesh, alongside.P("x", "y"))
        spec = alongside.ShapeDtypeStruct((3, 4), np.float32, sharding)
        fns = cluster.load(guest("mirror")).Mirror().on(mesh).xla(stamp=spec)
        _, stamps = jax.jit(fns.stamp.specialize(in_specs=spec))(fns.handle, jnp.zeros((3, 4)))
        np.testing.assert_array_equal(stamps, np.arange(12).reshape(3, 4))


@KINDS
def test_a_program_on_several_devices_calls_a_single_instance_once(cluster, kind):
    x = jax.device_put(ROWS, NamedSharding(mesh_of(kind, x=4), P("x")))
    counter = cluster.load("example:counter").Counter(0).on(cluster.devices[0])
    moments = cluster.load("example:moments").Moments().on(cluster.devices[0])
    add, update = counter.xla(), moments.xla()

    @jax.jit
    def program(adding, updating, x):
        return update.update(updating, x)[0], x + add.add(adding, 1)[1]

    _, y = jax.block_until_ready(program(add.handle, update.handle, x))
    np.testing.assert_array_equal(y, ROWS + 1)
    assert (counter.add(0), moments.count()) == (1, 8)


@KINDS
def test_scalar_results_mix_with_arrays_on_the_programs_own_mesh(beside, kind):
    x = jax.device_put(ROWS, NamedSharding(mesh_of(kind, x=2, y=2), P("x")))
    fns = beside.load("example:counter").Counter(0).on(x.sharding).xla()
    y = jax.jit(lambda handle, x: x + fns.add(handle, 1)[1])(fns.handle, x)
    np.testing.assert_array_equal(y, ROWS + 1)


def test_a_failure_on_one_device_fails_all_before_their_next_collective(four):
    cls = four.load("example:counter").Counter
    fns = cls(alongside.per_device([0, 0, 2**31 - 3, 0])).on(four.devices).xla()

    @jax.jit
    def program(handle):
        def step(handle, _):
            handle, totals = fns.add(handle, 1)
            return handle, totals.max()

        return lax.scan(step, handle, length=5)[1]

    with pytest.raises(jax.errors.JaxRuntimeError, match=r"trap: counter\.add on device 2"):
        program(on_a_mesh(fns.handle)).block_until_ready()
    assert program(on_a_mesh(cls(0).on(four.devices).xla().handle)).tolist() == [1, 2, 3, 4, 5]


def test_wrong_shards_and_replicas_that_differ_are_errors(four, guest):
    mirror = four.load(guest("mirror")).Mirror().on(four.devices)
    fns = mirror.xla(tensor=ShapeDtypeStruct((4, 8), np.float32), stamp=lambda x: x)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"invalid-result: .*float32\[2, 4\]"):
        jax.block_until_ready(fns.tensor(fns.handle, jnp.asarray(ROWS)))
    with pytest.raises(jax.errors.JaxRuntimeError, match="hold replicas, which differ"):
        jax.block_until_ready(fns.stamp(fns.handle, 1.0))


def test_a_spec_on_other_devices_is_refused(beside, guest):
    spec = ShapeDtypeStruct((8,), np.float32, sharding=NamedSharding(mesh_of(x=4), P("x")))
    with pytest.raises(alongside.InvalidArgumentError, match=r"\[0, 1, 2, 3\], but the call's has"):
        beside.load(guest("mirror")).Mirror().on(jax.devices()[3::-1]).xla(stamp=spec)


def test_a_jitted_call_has_one_place_in_the_order_on_every_device(beside, guest):
    obj = beside.load(guest("probe")).Probe("order").on(beside.devices)
    fns, done = obj.xla(), threading.Event()
    handle = on_a_mesh(fns.handle, len(beside.devices))

    def interleave():
        while not done.is_set():
            obj.push(10**6)

    thread = threading.Thread(target=interleave)
    thread.start()
    try:
        jax.block_until_ready(lax.scan(fns.push, handle, jnp.arange(300)))
    finally:
        done.set()
        thread.join()
    first, *others = obj.log()
    assert [it for it in first if it < 10**6] == list(range(300))
    assert all(other == first for other in others)


def test_independent_objects_and_collectives_share_a_program_on_all_devices(beside):
    cls, count = beside.load("example:counter").Counter, len(beside.devices)
    handles = [on_a_mesh(cls(0).on(beside.devices).xla().handle, count) for _ in range(5)]
    add = cls(0).on(beside.devices).xla().add

    def step(handles, _):
        handles, totals = zip(*(add(it, nth) for nth, it in enumerate(handles)), strict=True)
        return list(handles), [it.sum() for it in totals]

    _, sums = lax.scan(step, handles, length=100)
    np.testing.assert_array_equal(sums, count * np.outer(np.arange(5), np.arange(1, 101)))


def test_a_lost_host_is_named(start_host):
    host = start_host("--devices", 1)
    with alongside.Cluster.connect([host.address]) as cluster:
        fns = cluster.load("example:counter").Counter(5).on(cluster.devices[0]).xla()
        assert jax.jit(fns.add)(fns.handle, 1)[1] == 6
        host.kill()
        host.wait()
        with pytest.raises(jax.errors.JaxRuntimeError, match="host-lost"):
            jax.block_until_ready(jax.jit(fns.add)(fns.handle, 1))


def test_a_numpy_constant_goes_whole_to_every_device_as_in_an_eager_call(four):
    moments = four.load("example:moments").Moments().on(four.devices)
    fns = moments.xla(normalize=lambda rows: rows)

    @jax.jit
    def program(handle):
        return fns.normalize(fns.update(handle, ROWS)[0], ROWS)

    _, normalized = jax.block_until_ready(program(fns.handle))
    assert moments.count() == [len(ROWS)] * 4
    np.testing.assert_array_equal(normalized, moments.normalize(ROWS))


@KINDS
def test_a_numpy_constant_goes_whole_in_a_program_with_a_mesh(beside, kind):
    mesh = mesh_of(kind, x=2, y=2)
    moments = beside.load("example:moments").Moments().on(mesh)
    with jax.set_mesh(mesh):
        fns = moments.xla()
        jax.block_until_ready(jax.jit(lambda handle: fns.update(handle, ROWS))(fns.handle))
    assert moments.count() == [len(ROWS)] * 4


def test_per_device_can_be_an_argument_of_a_jitted_function(four):
    fns = four.load("example:counter").Counter(0).on(four.devices).xla()
    assert jax.jit(fns.add)(fns.handle, alongside.per_device(range(4)))[1].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("placed", [jnp.asarray, on_a_mesh], ids=["unplaced", "on a mesh"])
def test_per_device_constants_stay_exact_without_x64(four, guest, placed):
    obj = four.load(guest("probe")).Probe("seeds").on(four.devices)
    fns, seeds = obj.xla(), [1, 2**40, 2**63 + 1, 2**64 - 1]
    push = jax.jit(lambda handle: fns.push(handle, alongside.per_device(seeds)))
    jax.block_until_ready(push(placed(fns.handle)))
    assert obj.log() == [[seed] for seed in seeds]


def test_per_device_never_wraps_a_number_to_make_dtypes_agree(cluster):
    fns = cluster.load("example:counter").Counter(0).on(cluster.devices[:2]).xla()
    with pytest.raises(alongside.InvalidArgumentError, match="one dtype for all devices"):
        fns.add(fns.handle, alongside.per_device([np.uint32(2**32 - 1), np.int32(1)]))


@pytest.mark.parametrize("split", [list, alongside.SplitSharding])
def test_a_spec_that_is_split_in_another_order_is_refused(cluster, guest, split):
    mirror = cluster.load(guest("mirror")).Mirror().on(cluster.devices)
    mirror.xla(stamp=alongside.ShapeDtypeStruct((8,), np.float32, split(cluster.devices)))
    with pytest.raises(alongside.InvalidArgumentError, match=r"is split over \[Device\(3\)"):
        mirror.xla(stamp=alongside.ShapeDtypeStruct((8,), np.float32, split(cluster.devices[::-1])))
